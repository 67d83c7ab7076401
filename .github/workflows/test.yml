name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  DVC_NO_ANALYTICS: "1"

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # One test runs the released code.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make test

  # What a newcomer does, in each system's own shell and without make. Much of the suite needs bash and signals.
  newcomer:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - if: runner.os == 'macOS'
        run: brew install libomp
      - run: pip install -c constraints.txt -e .
      - run: dvc repro
      - name: Fit with torch and LightGBM in one sweep
        run: dartboard run -m -j 1 dataset=direction validation=holdout "model=lstm,lightgbm"
      - run: dartboard report
      - run: pip install -c constraints.txt -e ".[dev]"
      - run: pytest -q tests/test_portability.py tests/tracking/test_outages.py tests/metrics tests/validation
