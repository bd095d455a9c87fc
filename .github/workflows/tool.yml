# Compiles rockwright once for a run, in the build image, so that it runs wherever there is glibc 2.28.
name: Tool

on:
  workflow_call:
    outputs:
      images:
        description: The name that this repository's images start with
        value: ${{ jobs.name.outputs.images }}

permissions:
  contents: read
  packages: read

jobs:
  name:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      images: ${{ steps.name.outputs.images }}
    steps:
      # An image's name must be in lower case, which no expression can make.
      - id: name
        run: echo "images=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  compile:
    needs: name
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      image: ${{ needs.name.outputs.images }}/build-manylinux:main
      credentials:
        username: ${{ github.actor }}
        password: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo build --locked --release
      - uses: actions/upload-artifact@v4
        with:
          name: rockwright
          path: target/release/rockwright
          if-no-files-found: error
          overwrite: true
