#!/bin/sh
# Installs the packages of one list of packages/, whose suffix names the package manager.
set -eu
list=${1:?usage: install-packages.sh LIST}
packages=$(grep -v '^#' "$list")

case $list in
*.apt)
  apt-get update
  echo "$packages" | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends
  rm -rf /var/lib/apt/lists/*
  ;;
*.dnf)
  echo "$packages" | xargs dnf install -y --setopt=install_weak_deps=False
  dnf clean all
  ;;
*)
  echo "error: $list must end in .apt or .dnf" >&2
  exit 2
  ;;
esac
