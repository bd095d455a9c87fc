#!/bin/sh
# Usage: gpu-targets.sh PREFIX TARGET...
# Prints each GPU target for which the rocgdb in PREFIX disassembles an instruction, and then what else it lacks.
set -eu
debugger=$1/bin/rocgdb-pynone
[ -x "$debugger" ] || debugger=$1/bin/rocgdb
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export ASAN_OPTIONS=detect_leaks=0

# `s_nop 0`, which every generation encodes alike.
printf '\0\0\200\277\0\0\200\277\0\0\200\277\0\0\200\277\0\0\200\277\0\0\200\277' >code
# An error ends the command, so a target that is refused is never served by the one before it.
cat >commands <<'END'
set gnutarget binary
exec-file code
define try
  echo \ntrying $arg0\n
  set architecture amdgcn:$arg0
  x/i 0
end
END

# amd-dbgapi may end the debugger on a target that comgr refuses, so the rest get another one.
left=$*
while [ -n "$left" ]; do
  set --
  for target in $left; do set -- "$@" -ex "try $target"; done
  "$debugger" -nx -batch -ex 'help info agents' -x commands "$@" >said 2>errors || :
  last=$(sed -n 's/^trying //p' said | tail -n 1)
  [ -n "$last" ] || { cat errors >&2 && exit 1; }
  awk '$1 == "trying" { target = $2 } /s_nop 0/ { print target }' said
  left=" $left "
  left=${left#* "$last" }
  left=${left% }
done

if grep -q 'Undefined info command' errors; then
  echo "this is upstream GDB, not AMD's fork: it has no \`info agents\`, \`queues\`, \`dispatches\` or \`lanes\`"
fi
