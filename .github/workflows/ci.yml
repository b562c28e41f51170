name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: 0

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          key: test-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'scripts/**') }}
          restore-keys: test-${{ runner.arch }}-
          path: |
            ~/.cache/runprint
            ~/.cargo/registry
      - run: .ci/run
