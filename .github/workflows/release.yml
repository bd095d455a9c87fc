# Publishes prebuilt rockwright binaries for a tag such as v0.1.0.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    uses: ./.github/workflows/tool.yml

  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --release
      - uses: actions/upload-artifact@v4
        with:
          name: rockwright-windows
          path: target/release/rockwright.exe
          if-no-files-found: error

  publish:
    needs: [linux, windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: target/release
          merge-multiple: true
      - name: Check that the tag is the version, and pack
        working-directory: target/release
        run: |
          chmod +x rockwright
          test "$(./rockwright --version)" = "rockwright ${GITHUB_REF_NAME#v}"
          cp ../../LICENSE .
          tar -czf "rockwright-$GITHUB_REF_NAME-x86_64-linux.tar.gz" rockwright LICENSE
          zip "rockwright-$GITHUB_REF_NAME-x86_64-windows.zip" rockwright.exe LICENSE
          sha256sum rockwright-* > SHA256SUMS
      - working-directory: target/release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes rockwright-* SHA256SUMS
