# Renders the committed runs and deploys the site to Pages. It also goes to the gh-pages branch:
# Colab opens the copies in colab/ from the repository, and cannot open them from a website.
name: Publish

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

concurrency:
  group: publish

jobs:
  render:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python make.py status
      - run: python make.py build --no-run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - name: Push the branch that Colab reads
        run: |
          export GIT_INDEX_FILE="$RUNNER_TEMP/site-index"
          git --work-tree=_build/html add --all --force
          commit=$(git -c user.name="$GITHUB_ACTOR" -c user.email= \
            commit-tree "$(git write-tree)" -m "Render $GITHUB_SHA")
          git push --force origin "$commit:refs/heads/gh-pages"

  # A push made with GITHUB_TOKEN starts no Pages build.
  deploy:
    needs: render
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
