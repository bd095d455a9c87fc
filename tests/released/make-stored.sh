#!/usr/bin/env bash
# Writes stored/*.tar.gz again with the released program: $1, or else one that is compiled here.
# It works in a private mount on /srv, so that the files name no folder of this machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/released/source.sh
. tests/released/source.sh

if [ "${1-}" != --inside ]; then
  if [ $# = 0 ]; then
    unpack_release target/released
    cargo build --locked --manifest-path target/released/Cargo.toml --target-dir target/released/target
    set -- target/released/target/debug/rockwright
  fi
  exec unshare --map-root-user --mount env -i PATH=/srv/tools:/usr/bin:/bin tests/released/make-stored.sh --inside "$1"
fi

out=$PWD/tests/released/stored
mkdir -p "$out"
mount -t tmpfs none /srv
install -D "$2" /srv/program/rockwright
cd /srv
umask 022
export HOME=/srv/home ROCKWRIGHT_CACHE_DIR=/srv/cache GIT_ALLOW_PROTOCOL=file
rockwright() { /srv/program/rockwright "$@"; }
put() { install -D -m "${2:-644}" /dev/stdin "$1"; }
keep() { tar --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$1.tar.gz" "${@:2}"; }

printf '[user]\nname = Test\nemail = test@example.invalid\n[init]\ntemplateDir =\n' | put home/.gitconfig

# Keys hold digests of the host's tools. These scripts run the real ones, and are the same on every machine.
for tool in cc c++ make pkg-config patchelf; do
  put "tools/$tool" 755 <<'END'
#!/bin/sh
case ${0##*/}$1 in
  cc--version | c++--version) exec echo "a compiler 1.0" ;;
  cc-print-* | c++-print-*) exit 1 ;;
esac
PATH=${PATH#*"${0%/*}":} exec "${0##*/}" "$@"
END
done

# A ROCm base whose one library needs no other, not even libc.
echo 'int base(void);' | put base/include/base/base.h
echo 6.3.3 | put base/.info/version
mkdir base/lib
echo 'int base(void) { return 1; }' |
  cc -xc - -shared -nostdlib -fPIC -s -Wl,-soname,libbase.so.1,-z,noseparate-code -o base/lib/libbase.so.1
ln -s libbase.so.1 base/lib/libbase.so

# Lays out in $1 an autotools source that installs its folder `files`.
source_in() {
  put "$1/configure" 755 <<'END'
#!/bin/sh
for arg; do case $arg in --prefix=*) prefix=${arg#*=} ;; esac; done
printf 'all:\ninstall:\n\tmkdir -p $(DESTDIR)%s\n\tcp -R %s/files/. $(DESTDIR)%s\n' "$prefix" "${0%/*}" "$prefix" >Makefile
END
}
# Gives the source $1 a patch that adds a line to its file $2.
patch_for() {
  printf -- '--- a/%s\n+++ b/%s\n@@ -1 +1,2 @@\n upstream\n+patched\n' "$2" "$2" | put "project/patches/main/$1/1.patch"
}

source_in upstream/notes
echo upstream | put upstream/notes/files/share/notes/text
tar -C upstream -czf upstream/notes.tar.gz notes
patch_for notes files/share/notes/text

source_in upstream/kernels
echo upstream | put upstream/kernels/files/share/kernels/text
git -C upstream/kernels init -q -b main
git -C upstream/kernels add .
git -C upstream/kernels commit -qm Start
patch_for kernels files/share/kernels/text

cd project
source_in parts/tool
printf '#!/bin/sh\necho tool 1\n' | put parts/tool/files/bin/tool 755
ln -s tool parts/tool/files/bin/alias
echo 1 | put parts/tool/files/share/tool/only-in-1
echo both | put parts/tool/files/share/tool/in-both

put features/BUILD_TOPOLOGY.toml <<'END'
[metadata]
dist = "demo"

[artifact_groups.base]

[artifact_groups.tools]
artifact_group_deps = ["base"]

[artifacts.rocm-base]
artifact_group = "base"
recipe = "parts/recipe-rocm-base.toml"

[artifacts.tool]
artifact_group = "tools"
artifact_deps = ["rocm-base"]
recipe = "parts/recipe-tool.toml"

[artifacts.notes]
artifact_group = "tools"
recipe = "parts/recipe-notes.toml"

[artifacts.kernels]
artifact_group = "tools"
type = "target-specific"
recipe = "parts/recipe-kernels.toml"
END
printf 'default = ["gfx90a"]\nfamilies.gfx90a = ["gfx90a"]\n' | put features/gpu-families.toml
put features/sources.toml <<END
default_channel = "main"

[channels.main]
description = "A checkout and a tarball"

[channels.main.repositories.kernels]
url = "file:///srv/upstream/kernels"
commit = "$(git -C ../upstream/kernels rev-parse HEAD)"

[channels.main.sources]
kernels.git = { repository = "kernels" }

[channels.main.sources.notes.tarball]
file = "notes.tar.gz"
sha256 = "$(sha256sum ../upstream/notes.tar.gz | cut -c -64)"
urls = ["file:///srv/upstream/notes.tar.gz"]
END
put parts/recipe-rocm-base.toml <<'END'
builder = "rocm-base"
host = ["patchelf"]
import.libraries = [{ name = "base", header = "base/base.h", cmake_target = "base" }]
END
put parts/recipe-tool.toml <<'END'
source = { path = "tool" }
builder = "autotools"
tests.smoke = [{ name = "speaks", run = ["@prefix@/bin/tool"], says = ["tool"] }]
END
for name in notes kernels; do
  printf 'source = "%s"\nbuilder = "autotools"\n' $name | put parts/recipe-$name.toml
done

# Version 1 goes only into a store. All else is of version 2.
ROCKWRIGHT_CACHE_DIR=/srv/cache-1 rockwright build --rocm-path ../base --build-dir ../build-1
rockwright push --build-dir ../build-1 --to ../store-1
rm -r sources
sed -i 's/tool 1/tool 2/' parts/tool/files/bin/tool
mv parts/tool/files/share/tool/only-in-{1,2}
rockwright build --rocm-path ../base --remote-cache ../remote-cache --remote-cache-write
rockwright push --to ../store-2
cd ..

rockwright install --from store-1 --output-dir prefix
cp -a prefix installed
rockwright install --from store-2 --output-dir prefix

# An upgrade that is killed when it has replaced the program, but before it has ended.
for rename in $(seq 100); do
  rm -rf killed-prefix
  cp -a installed killed-prefix
  ! strace -o /dev/null --inject="/^rename:signal=KILL:when=$rename" \
    program/rockwright install --from store-2 --output-dir killed-prefix 2>/dev/null || exit 1
  ! grep -qs 'tool 2' killed-prefix/bin/tool || break
done
[ -e killed-prefix/.rockwright/work/journal ]

exec 3< <(exec python3 -u -m http.server --bind 127.0.0.1 --directory store-2 0 2>/dev/null)
server=$!
trap 'kill $server' EXIT
read -r _ _ _ _ _ port _ <&3
rockwright install --from "http://127.0.0.1:$port" --output-dir downloaded

keep project --exclude project/build --exclude project/sources project base tools
keep sources project/sources
keep build project/build
keep cache cache/stages-v1 cache/durations
keep remote-cache remote-cache
keep downloads cache/downloads-v1 cache/tarballs
keep stores store-1 store-2
keep prefix prefix
keep killed-prefix killed-prefix
