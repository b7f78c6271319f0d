# Every week, with no caches: does the book still install and download, and give its effects again?
name: Cold rerun

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      chapters: ${{ steps.list.outputs.chapters }}
    steps:
      - uses: actions/checkout@v7
      - id: list
        run: echo "chapters=$(jq -cn '[inputs.chapter]' data/results/*.json)" >> "$GITHUB_OUTPUT"

  # One job for each chapter, since the whole book could pass a job's limit of six hours.
  chapter:
    needs: list
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      max-parallel: 10
      matrix:
        chapter: ${{ fromJSON(needs.list.outputs.chapters) }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: python make.py verify "$CHAPTER" --same-seeds
        env:
          CHAPTER: ${{ matrix.chapter }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: cold-rerun-${{ matrix.chapter }}
          path: |
            _build/verify
            _build/failed

  colab-and-installed-use:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      REPROBOOK_CHROMIUM: /usr/bin/google-chrome # the runner's chromium has no usable sandbox
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: python make.py test --full
