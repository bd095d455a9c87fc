# Runs the jobs of one wave. Each takes what it needs from the store, builds, and pushes its own artifacts.
name: Wave

on:
  workflow_call:
    inputs:
      matrix:
        description: One of the wave outputs of `rockwright matrix`
        type: string
        required: true

permissions:
  contents: read
  id-token: write

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.stage }} ${{ matrix.family }} ${{ matrix.variant }}
    runs-on: ubuntu-24.04
    timeout-minutes: 220
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(inputs.matrix) }}
    env:
      STORE: ${{ vars.ROCKWRIGHT_STORE }}
      RUN: ${{ github.run_id }}${{ matrix.run_suffix }}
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
      - name: Build
        env:
          ARGS: ${{ toJSON(matrix.args) }}
        run: |
          mapfile -t args < <(jq --raw-output '.[]' <<< "$ARGS")
          # Only what has been merged may fill the cache.
          if [ "$GITHUB_REF" = refs/heads/main ]; then args+=(--remote-cache-write); fi
          rockwright build "${args[@]}" --install-deps --from "$STORE" --run-id "$RUN" --remote-cache "$STORE/cache"
      - run: rockwright push --require-clean --to "$STORE" --run-id "$RUN"
      - if: failure() || cancelled()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.wave }}-${{ strategy.job-index }}-${{ github.run_attempt }}
          path: build/logs
          if-no-files-found: ignore
