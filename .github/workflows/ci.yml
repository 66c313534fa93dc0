name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        script: [run, packages]
    steps:
      - uses: actions/checkout@v4
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt --no-self-update
          rustup default 1.95
      - run: .ci/${{ matrix.script }}

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
        with:
          working-directory: testdata/cluster
          args: upgrade.yml
