#!/bin/sh
# Fills fuzz/corpus with valid inputs, which a fuzzer would take long to invent.
set -eu
cd "$(dirname "$0")"
mkdir -p corpus/archive corpus/elf corpus/manifest
tree=$(mktemp -d)
trap 'rm -r "$tree"' EXIT

printf 'a/stage\r\n\r\n./b/stage/\n' > corpus/manifest/crlf

echo 'int puts(const char *); int f(void) { return puts(""); }' |
    cc -x c - -shared -fPIC -s -Wl,-soname,libf.so,-rpath,/lib,-z,noseparate-code -o corpus/elf/library

echo data | dd of="$tree/holes" bs=4k seek=4 status=none
ln "$tree/holes" "$tree/$(printf %0120d 0)"
ln -s holes "$tree/link"
tar -b 1 --sparse --format=gnu -cf corpus/archive/gnu -C "$tree" .
for version in 0.0 0.1 1.0; do
    tar -b 1 --format=pax --sparse-version=$version -cf corpus/archive/pax-$version -C "$tree" .
done
