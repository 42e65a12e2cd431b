name: APK

on:
  push:
    branches: [main]
    paths: [android_demo/**, edgecall/**, pyproject.toml, .github/workflows/apk.yml]
  pull_request:
    paths: [android_demo/**, .github/workflows/apk.yml]
  workflow_dispatch:
    inputs:
      model:
        description: >-
          The model to build in; with none, the app imports one on the phone.
          A gated one, such as google/functiongemma-270m-it, needs the secret HF_TOKEN.

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event_name }}
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install the Flet that the app pins
        run: pip install "$(grep -o 'flet==[0-9.]*' android_demo/pyproject.toml)" flet-cli
      - name: Export and stage the model
        if: inputs.model
        run: |
          pip install '.[export]'
          edgecall export "$MODEL" -o "$RUNNER_TEMP/bundle"
          python android_demo/stage.py "$RUNNER_TEMP/bundle"
        env:
          MODEL: ${{ inputs.model }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      - name: Build
        run: flet build apk android_demo --yes --verbose
        env:
          FLET_CLI_LOG_FORMAT: github
      - name: Check that the APK cannot use the network
        run: |
          aapt2=$(find "$ANDROID_HOME/build-tools" -name aapt2 | sort -V | tail -1)
          "$aapt2" dump permissions android_demo/build/apk/*.apk > permissions.txt
          cat permissions.txt
          if grep -q android.permission.INTERNET permissions.txt; then exit 1; fi
      - uses: actions/upload-artifact@v7
        with:
          name: apk
          path: android_demo/build/apk/*.apk
          if-no-files-found: error
