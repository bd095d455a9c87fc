#!/bin/sh
# shellcheck disable=SC2046,SC2086 # Each of these holds several words.
set -eu
mkdir -p "$DESTDIR$PREFIX/bin"
out=$DESTDIR$PREFIX/bin/rocgdb-$1
if [ -e "$2" ]; then set -- "-DHOME=\"$("$2" --exec-prefix)\"" $("$2" --includes --ldflags); else set --; fi
$CC $CFLAGS main.c -o "$out" "$@" $LDFLAGS
