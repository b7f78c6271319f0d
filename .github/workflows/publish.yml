# Renders the committed runs and pushes the site to the gh-pages branch. It has to be a branch:
# Colab opens the copies in colab/ from the repository, and cannot open them from a website.
name: Publish

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: write

concurrency:
  group: publish

jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python make.py status --allow-shared
      - run: python make.py build --no-run
      - name: Push the site
        run: |
          export GIT_INDEX_FILE="$RUNNER_TEMP/site-index"
          git --work-tree=_build/html add --all --force
          commit=$(git -c user.name="$GITHUB_ACTOR" -c user.email= \
            commit-tree "$(git write-tree)" -m "Render $GITHUB_SHA")
          git push --force origin "$commit:refs/heads/gh-pages"
