#!/bin/sh
# Starts the best rocgdb variant that works here: the one for the user's python3, else the newest whose Python
# starts, else the one without Python.
#   ROCGDB_VARIANT=py3.12    takes that variant, unprobed and silently
#   ROCGDB_WRAPPER_DEBUG=1   explains the choice and starts nothing
# In a wheel, the Python of its environment takes the place of the user's python3.

rocgdb_python=${ROCKWRIGHT_WHEEL_PYTHON:-}
unset ROCKWRIGHT_WHEEL_PYTHON

# Run by a wheel's Python, this starts its variant on the same libpython, standard library and packages. The variables
# that tell it so are gone again before GDB runs anything.
rocgdb_embed='
import sys
sys.path = [folder for folder in sys.path if folder]
import os, signal, sysconfig
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
with open("/proc/self/environ", "rb") as file:
    first = dict(os.fsdecode(entry).split("=", 1) for entry in file.read().split(b"\0") if b"=" in entry)
changed = {"PYTHONHOME": sys.base_prefix + ":" + sys.base_exec_prefix}
name = "libpython%d.%d%s.so.1.0" % (*sys.version_info[:2], sys.abiflags)
library = os.path.join(sys.base_exec_prefix, "lib", name)
if os.path.exists(library) and not set(library) & set(" :"):
    changed["LD_PRELOAD"] = ":".join(filter(None, [library, first.get("LD_PRELOAD")]))
code = ["import os, site, sys", "sys.executable, sys.prefix, sys.exec_prefix = %a" % ((sys.executable, sys.prefix, sys.exec_prefix),)]
for name in changed:
    if name in first:
        code += ["os.environ[%a] = %a" % (name, first[name]), "gdb.execute(%a)" % ("set environment %s=%s" % (name, first[name]))]
    else:
        code += ["del os.environ[%a]" % name, "gdb.execute(%a)" % ("unset environment " + name)]
code += ["sys.path[1:] = %a" % sys.path, "site.addsitedir(%a)" % sysconfig.get_path("purelib")]
os.execve(sys.argv[1], [sys.argv[1], "-iex", "python " + "; ".join(code), *sys.argv[2:]], {**first, **changed})
'

# Its first argument is the variant's path, after a line with the folder of its libpython if the loader needs to be told.
# Unlike LD_LIBRARY_PATH, the loader's option does not reach the debugged program.
start() {
  rocgdb_choice=$1 rocgdb_newline='
'
  shift
  case $rocgdb_choice in
  wheel:*) exec "$rocgdb_python" -c "$rocgdb_embed" "${rocgdb_choice#wheel:}" "$@" ;;
  *"$rocgdb_newline"*)
    exec /lib64/ld-linux-x86-64.so.2 \
      --library-path "${rocgdb_choice%%"$rocgdb_newline"*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
      "${rocgdb_choice#*"$rocgdb_newline"}" "$@"
    ;;
  *) exec "$rocgdb_choice" "$@" ;;
  esac
}

# Runs in a subshell, so that none of its variables reaches the debugged program.
choose() (
  say() { printf 'rocgdb: %s\n' "$*" >&2; }
  trace() { [ "${ROCGDB_WRAPPER_DEBUG:-}" != 1 ] || say "$@"; }

  users_variant() {
    "${rocgdb_python:-python3}" -c 'import sys; print("py%d.%d%s" % (*sys.version_info[:2], sys.abiflags))' 2>/dev/null </dev/null
  }

  # A sealed variant takes any libpython of its version: that of a Python on the PATH, else the system's.
  way_to() {
    if [ -n "$rocgdb_python" ] && [ "$1" = "$(users_variant)" ]; then
      printf wheel:
    elif [ -e "$bin/../lib/rocgdb/$1/any-libpython" ]; then
      for python in python3 "python${1#py}"; do
        "$python" -c 'import os, sys
lib = os.path.join(sys.base_exec_prefix, "lib")
name = "libpython%d.%d.so.1.0" % sys.version_info[:2]
if name != "libpython%s.so.1.0" % sys.argv[1]: sys.exit(1)
if lib != "/usr/lib" and os.path.exists(os.path.join(lib, name)): print(lib)' "${1#py}" 2>/dev/null </dev/null && break
      done
    fi
    printf '%s' "$bin/rocgdb-$1"
  }

  # --version succeeds even when Python cannot start or GDB's own modules are missing.
  works() {
    if [ "$1" = pynone ]; then probe='echo'; else probe='python import gdb.printing'; fi
    way=$(way_to "$1")
    export ASAN_OPTIONS="${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0"
    if said=$(start "$way" -nx -batch -ex "$probe" 2>&1 </dev/null); then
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
    way_to "$ROCGDB_VARIANT"
    exit
  fi

  why=
  users=$(users_variant)
  trace "${rocgdb_python:-python3 on the PATH} asks for ${users:-no variant}"
  [ -z "$users" ] || [ -e "$bin/rocgdb-$users" ] || why="no $users variant is installed"
  others=$(for path in "$bin"/rocgdb-py[0-9]*; do
    [ "$path" = "$bin/rocgdb-$users" ] || echo "${path##*/rocgdb-}"
  done | command -p sort -t. -k1,1r -k2,2nr)

  for variant in $users $others pynone; do
    if [ -e "$bin/rocgdb-$variant" ] && works "$variant"; then
      [ -z "$why" ] || say "using $variant, because $why (ROCGDB_WRAPPER_DEBUG=1 says more)"
      printf '%s' "$way"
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
start "$@"
