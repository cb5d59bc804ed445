name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # The oldest that is supported, and the images' own.
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements/dev.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/scoped-vpa
          key: programs-${{ runner.arch }}-${{ hashFiles('lab/vpa_lab/programs.py') }}
      - run: make lint
      - run: make test

  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements/dev.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/scoped-vpa
          key: older-programs-${{ runner.arch }}-${{ hashFiles('lab/vpa_lab/programs.py') }}
      - run: make test-versions

  simulation:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/dev.txt
      - run: make simulate-fixed

  ship:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make images ENGINE=docker
      - run: .ci/apt-install prometheus victoria-metrics
      - run: make check-alerts
      - run: make test-victoria-metrics
      - name: make test-browser, with the runner's own Chrome
        run: make test-browser
      - run: make check-package
      - name: make e2e, if the runner meets its needs
        run: .ci/e2e
