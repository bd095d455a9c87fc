#!/usr/bin/env bash
# Packs an artifact on Linux, populates and packs it on Windows, populates it on Linux, and compares.
# Arguments: a new folder, the Linux program, and the command that runs the Windows program.
set -euo pipefail
linux=$2 windows=("${@:3}")
mkdir -p "$1"
cd "$1"

stage=start/tools/demo/stage
long=$stage/share/$(printf '%0100d/%0100d/%0100d' 1 2 3)
mkdir -p $stage/{bin,lib,empty,'share/données 倉庫'} "$long"
echo tools/demo/stage >start/artifact_manifest.txt
cp "$BASH" $stage/bin/tool
ln $stage/bin/tool $stage/bin/alias
head -c 9000000 /dev/urandom >$stage/lib/libdemo.so.1.0
ln -s libdemo.so.1.0 $stage/lib/libdemo.so.1
ln -s libdemo.so.1 $stage/lib/libdemo.so
ln -s lib $stage/a-lib
printf 'one\r\ntwo\n\032three' >"$stage/share/données 倉庫/line ends.txt"
: >"$long/nothing"

"$linux" artifact pack start -o linux.tar.zst
"${windows[@]}" artifact populate linux.tar.zst -o on-windows
cp start/artifact_manifest.txt on-windows
"${windows[@]}" artifact pack on-windows -o windows.tar.zst
"$linux" artifact populate windows.tar.zst -o end

# diff follows symlinks, for which copies may stand in.
diff -r start/tools end/tools
echo "round trip: $(find -L end -type f | wc -l) files have the same names and content"
