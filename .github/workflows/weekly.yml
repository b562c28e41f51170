name: Weekly

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  long:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: [advisories, test-install, kernels, faults, cluster, simulate, fuzz]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make "$TARGET_NAME"
        env:
          TARGET_NAME: ${{ matrix.target }}
