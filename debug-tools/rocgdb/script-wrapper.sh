#!/bin/sh
# Runs the GDB script of this name with our debugger and binutils, where it would look for the host's.
# A name such as rocgcore-py3.12 also fixes the variant.

self=$(command -p readlink -f -- "$0") || exit
bin=${self%/*}
name=${self##*/}
case $name in
  *-py*) export ROCGDB_VARIANT="${name##*-}" && name=${name%-*} ;;
esac

# The scripts split these variables at spaces, so they hold plain names and the PATH does the rest.
export PATH="$bin:${PATH:-/usr/bin:/bin}" GDB="${GDB:-rocgdb}"
[ ! -x "$bin/rocobjcopy" ] || export OBJCOPY="${OBJCOPY:-rocobjcopy}"
[ ! -x "$bin/rocreadelf" ] || export READELF="${READELF:-rocreadelf}"
exec "$bin/../libexec/rocgdb/$name" "$@"
