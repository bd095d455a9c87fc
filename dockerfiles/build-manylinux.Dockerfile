# Builds trees that run wherever there is glibc 2.28, with a debugger for each of five Pythons.
#   docker build --file dockerfiles/build-manylinux.Dockerfile dockerfiles
FROM rust:1.95.0-slim AS rust
FROM mambaorg/micromamba:2.3.2 AS micromamba

# The base of TheRock's build image.
FROM quay.io/pypa/manylinux_2_28_x86_64@sha256:d632b5e68ab39e59e128dcf0e59e438b26f122d7f2d45f3eea69ffd2877ab017 AS build

COPY install-packages.sh packages/build.dnf /setup/
# texinfo is in PowerTools, and patchelf in EPEL.
RUN dnf install -y dnf-plugins-core epel-release \
    && dnf config-manager --set-enabled powertools \
    && /setup/install-packages.sh /setup/build.dnf

# micromamba stays, because --install-deps takes LLVM with it.
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY install-pythons.sh /setup/
RUN /setup/install-pythons.sh /opt/python-shared 3.10 3.11 3.12 3.13 3.14
ENV THEROCK_SHARED_PYTHON_EXECUTABLES="\
/opt/python-shared/cp310-cp310/bin/python3;\
/opt/python-shared/cp311-cp311/bin/python3;\
/opt/python-shared/cp312-cp312/bin/python3;\
/opt/python-shared/cp313-cp313/bin/python3;\
/opt/python-shared/cp314-cp314/bin/python3"

COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup PATH="/usr/local/cargo/bin:$PATH"

# A mounted checkout belongs to another user.
RUN git config --system --add safe.directory '*'
