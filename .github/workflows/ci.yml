name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        debian: ["12", "13"]
    container:
      image: debian:${{ matrix.debian }}
      # The tests run gdb on programs that they link.
      options: --cap-add=SYS_PTRACE
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
