# shellcheck shell=bash
# Sourced, in the repository's top folder, by the scripts that need the released source.

release=d18d3d4

# Makes $1 a folder with the released source.
unpack_release() {
  git cat-file -e "$release^{commit}" 2>/dev/null || {
    echo "error: this clone lacks the released commit $release; run \`git fetch --unshallow\`" >&2
    return 1
  }
  rm -rf "$1"
  mkdir -p "$1"
  git archive "$release" | tar -x -C "$1"
}
