name: ARM

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      model:
        description: The model to measure. A gated one, such as google/functiongemma-270m-it, needs the secret HF_TOKEN.
        default: HuggingFaceTB/SmolLM2-360M-Instruct

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make test

  bench:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        precision: [int8, int4]
    env:
      MODEL: ${{ inputs.model || 'HuggingFaceTB/SmolLM2-360M-Instruct' }}
      PRECISION: ${{ matrix.precision }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: pip install '.[export]'
      - name: Export
        run: edgecall export "$MODEL" -o bundle --precision "$PRECISION"
        env:
          HF_TOKEN: ${{ inputs.model && secrets.HF_TOKEN || '' }}
      - name: Measure
        shell: bash # with pipefail
        run: |
          { edgecall bench bundle --json > bench.json; } 2>&1 | tee bench.txt
          { echo '```'; cat bench.txt; echo '```'; } >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: bench-${{ matrix.precision }}
          path: bench.*
