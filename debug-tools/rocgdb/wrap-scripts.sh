#!/bin/sh
# Usage, in the installed tree: wrap-scripts.sh WRAPPER VARIANT
# Puts WRAPPER into bin/ for each of GDB's scripts in libexec/rocgdb/.
set -eu

for script in libexec/rocgdb/* "rocgcore-$2"; do
  install -m 755 "$1" "bin/${script##*/}"
done
# gcore looks for the debugger beside itself.
ln -s ../../bin/rocgdb libexec/rocgdb/rocgdb
