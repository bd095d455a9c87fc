# Red Hat's Universal Base Image 10 without ROCm or a compiler.
#   docker build --file dockerfiles/test-ubi10.Dockerfile dockerfiles
FROM registry.access.redhat.com/ubi10/ubi:10.0 AS plain
COPY add-tester.sh install-packages.sh packages/test.dnf /setup/
RUN /setup/install-packages.sh /setup/test.dnf && /setup/add-tester.sh
USER tester
WORKDIR /home/tester
