#!/usr/bin/env bash
# Writes api.rs again from the released library's source.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/released/source.sh
. tests/released/source.sh

dir=target/released
unpack_release "$dir"
RUSTC_BOOTSTRAP=build_tools cargo rustdoc --locked --manifest-path "$dir/build_tools/Cargo.toml" --lib \
  --target-dir "$dir/target" -- -Z unstable-options --output-format json
python3 tests/released/write_api.py "$dir/target/doc/build_tools.json" >"$dir/api.rs"
mv "$dir/api.rs" tests/released/api.rs
