name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Make room for three releases of LibTorch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/hostedtoolcache/CodeQL
      - run: ./dev release dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  test:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # Those of tools/packaging/release.sh.
        python: ["3.11", "3.12", "3.13", "3.14"]
        torch: ["2.11.0", "2.14.1", "2.16.0"]
    env:
      FAUX_TORCH: torch==${{ matrix.torch }}
      FAUX_WHEELS: ${{ github.workspace }}/dist
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Allow the user namespaces that dry runs use
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/install/run.sh released
