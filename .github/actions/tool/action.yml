name: Get rockwright
description: Puts the rockwright that this run compiled on the PATH, and signs in to the store if a role is given.

inputs:
  role:
    description: The AWS role that may use the store
    default: ""
  region:
    description: The store's AWS region
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/download-artifact@v5
      with:
        name: rockwright
        path: ${{ runner.temp }}/tool
    - shell: bash
      run: |
        chmod +x "$RUNNER_TEMP/tool/rockwright"
        echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
    - if: inputs.role != ''
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ inputs.role }}
        aws-region: ${{ inputs.region }}
        role-duration-seconds: 14400
