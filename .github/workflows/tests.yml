name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      REPROBOOK_CHROMIUM: /usr/bin/google-chrome # the runner's chromium has no usable sandbox
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/reprobook
            ~/.cache/huggingface
          key: data-${{ hashFiles('data/README.md', 'src/reprobook/data/*.py') }}
          restore-keys: data-
      - run: bash .ci/run
