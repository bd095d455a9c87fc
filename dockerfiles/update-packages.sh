#!/bin/sh
# Writes each list of packages/ anew, with the command in its first line.
set -eu
cd "$(dirname "$0")/packages"
for list in *; do
  command=$(sed -n '1s/^# //p' "$list")
  packages=$(sh -c "$command")
  printf '# %s\n%s\n' "$command" "$packages" > "$list"
done
