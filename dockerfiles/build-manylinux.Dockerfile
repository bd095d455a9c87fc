# Compiles Rockwright itself so that it runs wherever there is glibc 2.28. Sealed builds need no image.
#   docker build --file dockerfiles/build-manylinux.Dockerfile dockerfiles
FROM rust:1.95.0-slim AS rust

FROM quay.io/pypa/manylinux_2_28_x86_64@sha256:d632b5e68ab39e59e128dcf0e59e438b26f122d7f2d45f3eea69ffd2877ab017 AS build
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup PATH="/usr/local/cargo/bin:$PATH"
