#!/usr/bin/env bash
# Usage: use.sh PREFIX NAME
# Uses one installed package as its user would, and fails if it does not work. It writes into the current folder.
set -euo pipefail
prefix=$(realpath "$1") name=$2
bin=$prefix/bin consumers=$(dirname "$(realpath "$0")")/consumers
export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
unset PKG_CONFIG_PATH LD_LIBRARY_PATH MAGIC LUA_PATH LUA_CPATH DEJAGNULIBS

# Succeeds if the command after $1 does, and prints something that matches $1.
prints() {
  "${@:2}" >output 2>&1 || { cat output && return 1; }
  grep -E -- "$1" output || { cat output && return 1; }
}

# The machine has many of these libraries too, and its copies would hide a fault of ours.
loads_ours() {
  ldd "$1" >libraries
  while read -r library _ path _; do
    case $library in
    linux-vdso.* | /*/ld-linux* | lib[cm].so.* | libdl.so.* | librt.so.* | libpthread.so.* | libstdc++.* | libgcc_s.*) ;;
    *) [ "$path" -ef "$prefix/lib/$library" ] ;;
    esac
  done <libraries
}

# Compiles the package's consumer with the given flags, and runs it.
consume() {
  local source=("$consumers/$name".c*) compiler=cc
  [[ ${source[0]} = *.c ]] || compiler=c++
  "$compiler" -MD -o consumer "${source[0]}" "$@" -Wl,-rpath,"$prefix/lib"
  grep -qF "$prefix/" consumer.d
  loads_ours consumer
  ./consumer
}

# The same, with the flags that a command prints.
consume_by() {
  local text flags
  text=$("$@")
  read -ra flags <<<"${text//$'\n'/ }"
  consume "${flags[@]}"
}

consume_by_pkg_config() { consume_by pkg-config --cflags --libs "$@"; }

# The same, through find_package($1) and the target $2.
consume_by_cmake() {
  local source=("$consumers/$name".c*)
  cmake -S "$consumers" -B build -DCMAKE_PREFIX_PATH="$prefix" -DPACKAGE="$1" -DTARGET="$2" -DSOURCE="${source[0]}"
  grep -F "$1_DIR:PATH=$prefix/" build/CMakeCache.txt
  cmake --build build
  loads_ours build/consumer
  build/consumer
}

# Compresses with the program $1, and expands again.
round_trip() {
  seq 10000 >plain
  "$1" -c plain >packed
  [ "$(wc -c <packed)" -lt "$(wc -c <plain)" ]
  "$1" -dc <packed | cmp - plain
}

# A PNG of one red pixel.
write_png() {
  base64 -d >pixel.png <<<iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC
}

case $name in
attr)
  loads_ours "$bin/getfattr"
  prints 'getfattr 2\.5\.1' "$bin/getfattr" --version
  consume_by_pkg_config libattr
  ;;
bzip2)
  round_trip "$bin/bzip2"
  [ "$bin/bzegrep" -ef "$bin/bzgrep" ]
  ;;
cjson) consume_by_cmake cJSON cjson ;;
dejagnu)
  mkdir -p demo.tests
  echo 'pass "it runs"' >demo.tests/one.exp
  prints 'expected passes\s+1' "$bin/runtest" -v --tool demo
  grep -F "$prefix/share/dejagnu" output
  ;;
file)
  write_png
  loads_ours "$bin/file"
  prints 'PNG image data, 1 x 1' "$bin/file" pixel.png
  prints "magic file from /*$prefix/share/misc/magic" "$bin/file" --version
  ;;
fmt) consume_by_cmake fmt fmt::fmt ;;
freetype) consume_by_pkg_config freetype2 ;;
gperf) prints in_word_set "$bin/gperf" <<<$'one\ntwo' ;;
inih) consume_by_pkg_config inih ;;
json-c) consume_by_cmake json-c json-c::json-c ;;
libbsd) consume_by_pkg_config libbsd ;;
libdeflate) round_trip "$bin/libdeflate-gzip" ;;
libdrm)
  consume_by_pkg_config libdrm
  # Only a GPU makes the library open this file.
  grep -aqF "$prefix/share/libdrm/amdgpu.ids" "$prefix/lib/libdrm_amdgpu.so"
  [ -s "$prefix/share/libdrm/amdgpu.ids" ]
  ;;
libedit) consume_by_pkg_config libedit <<<hello ;;
libevent) consume_by_cmake Libevent libevent::core ;;
libffi) consume_by_pkg_config libffi ;;
libjpeg-turbo)
  loads_ours "$bin/cjpeg"
  echo 'P2 2 1 255 128 128' | "$bin/cjpeg" >grey.jpg
  "$bin/djpeg" grey.jpg | cmp - <(printf 'P5\n2 1\n255\n\200\200')
  ;;
libmd) consume_by_pkg_config libmd ;;
libpng)
  write_png
  [ "$("$bin/libpng-config" --prefix)" -ef "$prefix" ]
  [ "$("$bin/libpng-config" --libdir)" -ef "$prefix/lib" ]
  consume_by "$bin/libpng-config" --cflags --ldflags
  ;;
libseccomp)
  loads_ours "$bin/scmp_sys_resolver"
  prints '^257$' "$bin/scmp_sys_resolver" -a x86_64 openat
  ;;
liburing) consume_by_pkg_config liburing ;;
libyaml) consume_by_pkg_config yaml-0.1 ;;
lua)
  mkdir -p "$prefix/share/lua/5.4"
  echo 'return 6 * 7' >"$prefix/share/lua/5.4/answer.lua"
  prints '^42\s' "$bin/lua" -e 'print(require "answer")'
  rm "$prefix/share/lua/5.4/answer.lua"
  ;;
lz4)
  loads_ours "$bin/lz4"
  round_trip "$bin/lz4"
  ;;
ncurses) consume_by "$bin/ncurses6-config" --cflags --libs ;;
numactl) consume_by_pkg_config numa ;;
pcre2)
  [ "$("$bin/pcre2-config" --prefix)" -ef "$prefix" ]
  consume_by "$bin/pcre2-config" --cflags --libs8
  ;;
pngnq)
  write_png
  loads_ours "$bin/pngnq"
  "$bin/pngnq" pixel.png
  grep -aq PLTE pixel-nq8.png
  ;;
qrencode)
  loads_ours "$bin/qrencode"
  "$bin/qrencode" -o code.png hello
  grep -aq IDAT code.png
  ;;
uthash) consume -I"$prefix/include" ;;
zlib) consume_by_pkg_config zlib ;;
*)
  echo "error: $0 does not know how to use $name; add a case for it" >&2
  exit 1
  ;;
esac
