name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm }
          - { platform: macos-arm64, runner: macos-15 }
          - { platform: windows-x86_64, runner: windows-2025 }
    defaults:
      run:
        shell: bash
    env:
      PYTHONPATH: tests
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        id: newest
        with:
          python-version: "3.x"
      - uses: actions/setup-python@v6
        id: oldest
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --strip --out dist
          manylinux: "2014"
      - name: Run the README's example from the wheel alone
        env:
          OLDEST: ${{ steps.oldest.outputs.python-path }}
          NEWEST: ${{ steps.newest.outputs.python-path }}
        run: python -m programs.install_check --source wheel --python "$OLDEST" "$NEWEST"
      - name: Install OpenMP for LightGBM and XGBoost
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Test the wheel
        run: |
          python -m pip install "$(echo dist/*.whl)[cli,test]"
          python -m pytest tests/kernels tests/laws tests/drop_in tests/test_docs.py \
            tests/test_directory.py tests/test_watch.py
          python -m programs.sklearn_suite
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform }}
          path: dist/*.whl

  free-threaded:
    name: free-threaded Python
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        id: free
        with:
          python-version: "3.14t"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - env:
          FREE_PYTHON: ${{ steps.free.outputs.python-path }}
        run: make free-threaded ARGS="--numprocesses auto"

  checks:
    name: every check, and the sdist
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # pip clones this checkout
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
