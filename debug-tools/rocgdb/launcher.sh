#!/bin/sh
# Starts the best rocgdb variant that works here: the one for the user's python3, else the newest whose Python
# starts, else the one without Python.
#   ROCGDB_VARIANT=py3.12    takes that variant, unprobed and silently
#   ROCGDB_WRAPPER_DEBUG=1   explains the choice and starts nothing

# Runs in a subshell, so that none of its variables reaches the debugged program.
choose() (
  say() { printf 'rocgdb: %s\n' "$*" >&2; }
  trace() { [ "${ROCGDB_WRAPPER_DEBUG:-}" != 1 ] || say "$@"; }

  # --version succeeds even when Python cannot start or GDB's own modules are missing.
  works() {
    if [ "$1" = pynone ]; then probe='echo'; else probe='python import gdb.printing'; fi
    if said=$(ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0" \
      "$bin/rocgdb-$1" -nx -batch -ex "$probe" 2>&1 </dev/null); then
      trace "$1 works"
    else
      trace "$1 does not start: $said"
      why="${why:+$why and }$1 does not start"
      return 1
    fi
  }

  self=$(command -p readlink -f -- "$0") || exit
  bin=${self%/*}
  if [ -n "${ROCGDB_VARIANT:-}" ]; then
    [ -x "$bin/rocgdb-$ROCGDB_VARIANT" ] || { say "ROCGDB_VARIANT is set, but $bin has no rocgdb-$ROCGDB_VARIANT"; exit; }
    trace "ROCGDB_VARIANT names $ROCGDB_VARIANT"
    printf '%s' "$bin/rocgdb-$ROCGDB_VARIANT"
    exit
  fi

  why=
  users=$(python3 -c 'import sys; print("py%d.%d%s" % (*sys.version_info[:2], sys.abiflags))' 2>/dev/null </dev/null)
  trace "python3 on the PATH asks for ${users:-no variant}"
  [ -z "$users" ] || [ -e "$bin/rocgdb-$users" ] || why="no $users variant is installed"
  others=$(for path in "$bin"/rocgdb-py[0-9]*; do
    [ "$path" = "$bin/rocgdb-$users" ] || echo "${path##*/rocgdb-}"
  done | command -p sort -t. -k1,1r -k2,2nr)

  for variant in $users $others pynone; do
    if [ -e "$bin/rocgdb-$variant" ] && works "$variant"; then
      [ -z "$why" ] || say "using $variant, because $why (ROCGDB_WRAPPER_DEBUG=1 says more)"
      printf '%s' "$bin/rocgdb-$variant"
      exit
    fi
  done
  say "no variant in $bin starts; run with ROCGDB_WRAPPER_DEBUG=1 to see why"
)

set -- "$(choose)" "$@"
[ -n "$1" ] || exit 127
if [ "${ROCGDB_WRAPPER_DEBUG:-}" = 1 ]; then
  printf 'rocgdb: would start %s\n' "$1" >&2
  exit 0
fi
exec "$@"
