name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.torch }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # The releases of docs/installing.md.
        torch: ["torch==2.11.0", "torch==2.14.1", "torch==2.16.0"]
    env:
      FAUX_TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Make room for LibTorch and its CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Allow the user namespaces that the tests of dry runs use
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/faux/build
            ~/.cache/faux/lint
          key: ${{ matrix.torch }}-${{ github.sha }}
          restore-keys: ${{ matrix.torch }}-
      - run: .ci/run
