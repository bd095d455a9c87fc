# Plans the jobs, builds them wave by wave into the store, and tests the result on images without ROCm.
# docs/ci.md lists the repository variables that it needs.
name: Build

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      tier:
        description: The GPU families to build for
        type: choice
        options: [presubmit, postsubmit, nightly]

permissions:
  actions: read
  contents: read
  id-token: write
  packages: read

concurrency:
  group: build-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  STORE: ${{ vars.ROCKWRIGHT_STORE }}

jobs:
  tool:
    # A fork's pull request gets no credentials for the store.
    if: vars.ROCKWRIGHT_STORE != '' && !github.event.pull_request.head.repo.fork
    uses: ./.github/workflows/tool.yml

  plan:
    needs: tool
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      images: ${{ needs.tool.outputs.images }}
      earlier-run: ${{ steps.earlier.outputs.run }}
      copy: ${{ steps.matrix.outputs.copy }}
      wave1: ${{ steps.matrix.outputs.wave1 }}
      wave2: ${{ steps.matrix.outputs.wave2 }}
      wave3: ${{ steps.matrix.outputs.wave3 }}
      wave4: ${{ steps.matrix.outputs.wave4 }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/tool
      - name: Find the run of the commit that the pull request is merged onto
        id: earlier
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow build.yml --event push --status success --commit "$(git rev-parse HEAD^1)" \
            --json databaseId --jq '.[0].databaseId // empty')
          echo "run=$run" >> "$GITHUB_OUTPUT"
      - id: matrix
        env:
          CHANNEL: ${{ vars.ROCKWRIGHT_CHANNEL || 'debian' }}
          EARLIER_RUN: ${{ steps.earlier.outputs.run }}
          TIER: >-
            ${{ inputs.tier || github.event_name == 'schedule' && 'nightly' ||
            github.event_name == 'push' && 'postsubmit' || 'presubmit' }}
        run: |
          if [ -n "$EARLIER_RUN" ]; then
            rockwright matrix --debug-tools --sealed --sources "$CHANNEL" --tier "$TIER" --max-waves 4 \
              --changed-since HEAD^1 --allow-empty
          else
            rockwright matrix --debug-tools --sealed --sources "$CHANNEL" --tier "$TIER" --max-waves 4
          fi

  copy:
    needs: plan
    if: needs.plan.outputs.copy != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix: ${{ fromJSON(needs.plan.outputs.copy) }}
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/tool
        with:
          role: ${{ vars.ROCKWRIGHT_AWS_ROLE }}
          region: ${{ vars.ROCKWRIGHT_AWS_REGION }}
      - env:
          COMPONENTS: ${{ join(matrix.components, ',') }}
          EARLIER_RUN: ${{ needs.plan.outputs.earlier-run }}${{ matrix.run_suffix }}
          RUN: ${{ github.run_id }}${{ matrix.run_suffix }}
        run: rockwright copy "$COMPONENTS" --from "$STORE" --from-run-id "$EARLIER_RUN" --to "$STORE" --run-id "$RUN" --require-clean

  wave1:
    needs: [plan, copy]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.wave1 != '' }}
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ needs.plan.outputs.wave1 }}

  wave2:
    needs: [plan, wave1]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.wave2 != '' }}
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ needs.plan.outputs.wave2 }}

  wave3:
    needs: [plan, wave2]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.wave3 != '' }}
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ needs.plan.outputs.wave3 }}

  wave4:
    needs: [plan, wave3]
    if: ${{ !cancelled() && !failure() && needs.plan.outputs.wave4 != '' }}
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ needs.plan.outputs.wave4 }}

  test:
    needs: [plan, wave4]
    if: ${{ !cancelled() && !failure() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        image: [test-ubuntu24.04, test-ubuntu24.04-gdb, test-ubi10]
    container:
      image: ${{ needs.plan.outputs.images }}/${{ matrix.image }}:main
      credentials:
        username: ${{ github.actor }}
        password: ${{ github.token }}
      options: --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    env:
      PREFIX: /tmp/rocm
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/tool
        with:
          role: ${{ vars.ROCKWRIGHT_AWS_ROLE }}
          region: ${{ vars.ROCKWRIGHT_AWS_REGION }}
      - run: rockwright install --debug-tools --tests --from "$STORE" --run-id "$GITHUB_RUN_ID" --output-dir "$PREFIX" --require-clean
      - run: rockwright verify "$PREFIX"
      - run: rockwright test --prefix "$PREFIX" --require ptrace --logs "$RUNNER_TEMP/logs"
      - if: endsWith(matrix.image, '-gdb')
        run: |
          rockwright test rocgdb --prefix "$PREFIX" --exp dw2-basic.exp,dw2-ranges-base.exp,gdb-add-index.exp \
            --retries 2 --logs "$RUNNER_TEMP/logs"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.image }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/logs
          if-no-files-found: ignore
