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

  # The end-to-end tests need a Unix shell and Linux tools, so this job runs what is portable.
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
      - run: cargo test --locked --workspace --lib --bins
      - name: The debug tools are skipped, and that is no failure
        run: |
          cargo xtask build --debug-tools --json | jq --exit-status '.components == [] and .skipped != []'
          cargo xtask matrix --debug-tools --allow-empty --json | jq --exit-status '.include == []'
