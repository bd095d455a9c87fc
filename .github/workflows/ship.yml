# Builds one version of the debug tools, pushes it signed, and makes its packages, source and bill of materials.
name: Ship

on:
  workflow_dispatch:
    inputs:
      version:
        description: The version, such as 7.1.0
        type: string
        required: true

permissions:
  contents: read
  packages: read

defaults:
  run:
    shell: bash

jobs:
  tool:
    uses: ./.github/workflows/tool.yml

  ship:
    needs: tool
    runs-on: ubuntu-24.04
    timeout-minutes: 220
    permissions:
      contents: read
      id-token: write
    env:
      VERSION: ${{ inputs.version }}
      STORE: ${{ vars.ROCKWRIGHT_STORE }}/releases
      CHANNEL: ${{ vars.ROCKWRIGHT_CHANNEL || 'debian' }}
      OUT: build/shipped
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tool
        with:
          role: ${{ vars.ROCKWRIGHT_AWS_ROLE }}
          region: ${{ vars.ROCKWRIGHT_AWS_REGION }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow each build a root of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build and test
        run: |
          rockwright build --debug-tools --sources "$CHANNEL" --sealed --install-deps --release "$VERSION"
          rockwright test
      - name: Make the packages
        run: |
          rockwright package --debug-tools --require-clean --version "$VERSION" --format deb -o "$OUT/deb"
          rockwright package --debug-tools --require-clean --version "$VERSION" --format rpm -o "$OUT/rpm"
          rockwright package --debug-tools --require-clean --version "$VERSION" --format wheel -o "$OUT"
          rockwright package --debug-tools --require-clean --version "$VERSION" --format source -o "$OUT"
          rockwright sbom --debug-tools --version "$VERSION" > "$OUT/rocm-$VERSION.cdx.json"
          cp build/rocm-linux-* "$OUT"
      # The key is written only after the last code of the sources has run.
      - name: Sign and push
        env:
          KEY: ${{ secrets.ROCKWRIGHT_SIGNING_KEY }}
        run: |
          umask 077
          printenv KEY > "$RUNNER_TEMP/key"
          rockwright push --require-clean --sign-key "$RUNNER_TEMP/key" --to "$STORE/$VERSION"
          cd "$OUT"
          find . -type f -print0 | sort -z | xargs -0 sha256sum > "$RUNNER_TEMP/SHA256SUMS"
          mv "$RUNNER_TEMP/SHA256SUMS" .
          ssh-keygen -Y sign -f "$RUNNER_TEMP/key" -n file SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: ${{ env.OUT }}
          if-no-files-found: error
