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

env:
  # The C terminal is optional to the build, which hides its errors: the import steps find them.
  CFLAGS: -O2 -Wall -Werror

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run lint types csrc macos wheel replay

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.10", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # The tests shut themselves off from the network, in a namespace that Ubuntu would refuse.
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes tmux strace jq
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          bash .ci/run csrc tests
      - if: runner.os == 'macOS'
        run: brew install tmux
      - if: runner.os != 'Linux'
        run: pip install -e ".[dev]"
      - if: runner.os == 'macOS'
        run: python -c "import claude_tmux.terminal.native"
      - if: runner.os != 'Linux'
        run: pytest -n auto && pytest -n auto --slow

  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # One abi3 wheel serves every Python from 3.10 on.
      - if: runner.os != 'Windows'
        run: pipx run cibuildwheel --output-dir dist
        env:
          CIBW_BUILD: cp310-*
          CIBW_ARCHS_MACOS: arm64 x86_64
          CIBW_ENVIRONMENT_PASS_LINUX: CFLAGS
          CIBW_TEST_COMMAND: python -c "import claude_tmux.terminal.native"
      # Nothing is compiled here. The tag keeps other systems from choosing this wheel.
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          pip wheel --no-deps --wheel-dir dist .
          pipx run wheel tags --remove --platform-tag win_amd64.win_arm64 dist/*.whl
          pip install dist/*.whl
          python -I -c "import claude_tmux.terminal.conpty"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ runner.os }}
          path: dist/*.whl
          if-no-files-found: error
