name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  ubuntu:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
      - run: .ci/compat
      - run: .ci/lint-python
      - run: .ci/lint-workflows
      - name: Allow the user namespaces in which two tests make mounts
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/run --locked

  # The tests that `.ci/windows` runs under Wine, here with MSVC and the runner's CMake and Ninja.
  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Fetch the S3 server
        run: gh release download 4.18 --repo seaweedfs/seaweedfs --pattern windows_amd64.zip && 7z x -otarget windows_amd64.zip
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Unit tests and tests/windows
        run: |
          # shellcheck source=/dev/null
          . tests/windows/s3.sh
          trap 'stop_s3 || :' EXIT
          start_s3 "$PWD/target/weed.exe" target/s3
          cargo test --locked --no-fail-fast --workspace --lib --bins --test windows
