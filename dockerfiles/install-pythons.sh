#!/bin/sh
# Installs Pythons that have a shared library into DIR/cp3NN-cp3NN. manylinux's own have none, so GDB cannot embed them.
set -eu
dir=${1:?usage: install-pythons.sh DIR VERSION...}
shift
MAMBA_ROOT_PREFIX=$(mktemp -d)
export MAMBA_ROOT_PREFIX
trap 'rm -rf "$MAMBA_ROOT_PREFIX"' EXIT

for version; do
  tag=cp$(echo "$version" | tr -d .)
  # Naming the ABI rules out a free-threaded build.
  micromamba create --yes --quiet --prefix "$dir/$tag-$tag" --override-channels --channel conda-forge \
    "python=$version" "python_abi=$version=*_$tag"
  test -e "$dir/$tag-$tag/lib/libpython$version.so.1.0"
done
