name: Newest Claude Code

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  qualify:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
      # The tests shut themselves off from the network, in a namespace that Ubuntu would refuse.
      - run: |
          sudo apt-get update && sudo apt-get install --yes tmux bubblewrap socat
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          python3 -m venv .venv && .venv/bin/pip install -e ".[dev]"
      - run: .ci/qualify latest | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
