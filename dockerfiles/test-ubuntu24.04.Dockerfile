# Ubuntu without ROCm, Python or a compiler (target `plain`), and with the tools of GDB's suite (target `gdb`).
#   docker build --file dockerfiles/test-ubuntu24.04.Dockerfile --target plain dockerfiles
FROM ubuntu:24.04 AS plain
COPY add-tester.sh install-packages.sh packages/test.apt /setup/
RUN /setup/install-packages.sh /setup/test.apt && /setup/add-tester.sh
USER tester
WORKDIR /home/tester

FROM plain AS gdb
USER root
COPY packages/test-gdb.apt /setup/
RUN /setup/install-packages.sh /setup/test-gdb.apt
USER tester
