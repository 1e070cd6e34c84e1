"""pytest fixtures. Put `pytest_plugins = ["claude_tmux.testing.fixtures"]` in `conftest.py`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import pytest

from claude_tmux.argv import parse
from claude_tmux.claude.program import find_claude
from claude_tmux.testing import Command, Home, StandIn


@pytest.fixture(scope="session")
def claude_path() -> str:
    """The Claude Code that a run would find."""
    return find_claude(parse([], dict(os.environ), os.getcwd()))


@pytest.fixture
def api() -> Iterator[StandIn]:
    """The stand-in API. Give it a script with `api.script(...)`."""
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def home(api: StandIn, claude_path: str) -> Iterator[Home]:
    """A throwaway home, logged in to the stand-in."""
    with Home(api.url) as throwaway:
        throwaway.env["CLAUDE_TMUX_CLAUDE_PATH"] = claude_path
        yield throwaway


@pytest.fixture
def claude_tmux(home: Home) -> Command:
    """Runs our command in that home."""
    return Command(home, sys.executable, "-m", "claude_tmux")


@pytest.fixture
def claude_p(home: Home, claude_path: str) -> Command:
    """Runs `claude -p` in that home."""
    return Command(home, claude_path, "-p")
