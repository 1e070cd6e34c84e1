import json
import os
import shutil
import sysconfig
from unittest import mock

import pytest
from support.marks import quick

# What Claude Code would write if a change were saved, and not just for the run.
SAVED_CHOICES = ("model", "permissionMode", "disabledMcpServers", "allowedTools", "mcpServers")


@pytest.fixture
def home(home, monkeypatch):
    """Libraries inherit our environment and folder. And no test may write the user's settings."""
    monkeypatch.chdir(home.project)
    with mock.patch.dict(os.environ, home.env, clear=True):
        yield home
    assert not [*home.path.glob(".claude/settings*"), *home.project.glob(".claude/settings*")]
    config = json.loads(home.config.read_bytes())
    for scope in (config, *config["projects"].values()):
        assert not {key: scope[key] for key in SAVED_CHOICES if scope.get(key)}


@pytest.fixture(scope="session")
def our_path():
    return shutil.which("claude-tmux", path=sysconfig.get_path("scripts"))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=quick("claude_tmux", others=["claude_p"]))
def either(request):
    """What a test expects of us is thus print mode's behaviour."""
    return request.getfixturevalue(request.param)
