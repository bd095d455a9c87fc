#!/bin/sh
# Usage: sysdeps.sh FOLDER. Loads the bundled libraries of FOLDER in place of stubs that have TheRock's SONAMEs and
# symbol versions, and the other way round. Then the same, one way, with the names that our earlier builds had.
set -eu
ours=$(realpath "$1") private=AMDROCM_SYSDEPS_1.0
mkdir stubs

# stub NAME SONAME SYMBOL@VERSION...: makes the library, and `use.c`, which needs each symbol when it is loaded.
stub() {
  name=$1 soname=librocm_sysdeps_$2
  shift 2
  printf '%s\n' "$@" | awk -F@ '
    { print "void " $1 "(void) {}" > "stub.c"; in_version[$2] = in_version[$2] $1 ";"
      print "void " $1 "(void); void (*use_" $1 ")(void) = " $1 ";" > "use.c" }
    END { for (version in in_version) print version " { " in_version[version] " };" > "stub.map"
          print "int main(void) { return 0; }" > "use.c" }'
  rm -f stubs/*
  cc -shared -fPIC stub.c -o "stubs/$soname" -Wl,-soname,"$soname" -Wl,--version-script=stub.map
}

ours_serves() {
  stub "$@"
  cc use.c -o use "stubs/$soname"
  LD_LIBRARY_PATH=$ours ./use
}

interchangeable() {
  ours_serves "$@"
  cc use.c -o use "$ours/lib$name.so" -Wl,-rpath-link,"$ours"
  LD_LIBRARY_PATH=stubs ./use
}

# TheRock prefixes the project's own versions, and the host's copy tells what those are.
versioned() {
  nm -D --defined-only "$(cc -print-file-name="lib$1.so")" | sed -n "s/.* T \([a-z][A-Za-z0-9_]*\)@@/\1@${private}_/p"
}

for library in elf dw numa; do
  # shellcheck disable=SC2046 # A word for each symbol.
  interchangeable $library $library.so.1 $(versioned $library)
done
interchangeable lzma liblzma.so.5 lzma_code@$private
interchangeable bz2 bz2.so BZ2_bzCompress@$private
interchangeable z z.so.1 inflate@$private crc32_z@$private
interchangeable zstd zstd.so.1 ZSTD_compress@$private
interchangeable drm drm.so.2 drmIoctl@$private
interchangeable drm_amdgpu drm_amdgpu.so.1 amdgpu_bo_alloc@$private
interchangeable expat expat.so.1 XML_Parse@$private
interchangeable gmp gmp.so.10 __gmpz_init@$private
interchangeable mpfr mpfr.so.6 mpfr_init@$private
interchangeable ncursesw ncursesw.so.6 initscr@$private

for library in elf dw; do
  # shellcheck disable=SC2046
  ours_serves $library $library.so.1 $(versioned $library | sed "s/@.*/@$private/")
done
ours_serves lzma lzma.so.5 lzma_code@$private
ours_serves bz2 bz2.so.1 BZ2_bzCompress@$private
