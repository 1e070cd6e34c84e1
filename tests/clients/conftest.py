"""Other people's programs, each on Claude Code itself and on us. `.ci/clients` installs them."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def installed():
    if not (folder := os.environ.get("CLAUDE_TMUX_TEST_CLIENTS")):
        pytest.fail("run this suite with .ci/clients", pytrace=False)
    return Path(folder)


@pytest.fixture(params=["claude", "claude-tmux"])
def executable(request, claude_path):
    ours = shutil.which("claude-tmux", path=sysconfig.get_path("scripts"))
    return claude_path if request.param == "claude" else ours
