name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: prefix-dev/setup-pixi@v0.9.0
        with: {pixi-version: v0.69.0, run-install: false}
      - run: .ci/run

  main-jobs:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-latest, platform: osx-arm64}
          - {os: windows-latest, platform: win-64}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: prefix-dev/setup-pixi@v0.9.0
        with: {pixi-version: v0.69.0, run-install: false}
      # The lock has linux-64 alone, so this platform is solved here.
      - run: ./pixiw workspace platform add --no-install ${{ matrix.platform }}
      - if: runner.os == 'Windows' # pixi runs no shell script on entering an environment there
        run: for name in default cpu r; do ./pixiw run -e "$name" python .ci/develop.py; done
      - run: ./pixiw run test-classic-solver
      - run: ./pixiw run test-libmamba-solver
      - run: ./pixiw run quick-torch
      - run: ./pixiw run quick-r
