# Shows which commits and patches a pull request brings into the sources.
name: Manifest diff

on:
  pull_request:

permissions:
  contents: read

jobs:
  diff:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      # HEAD is the pull request merged onto its base, which is the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask manifest diff HEAD^1 HEAD >> "$GITHUB_STEP_SUMMARY"
