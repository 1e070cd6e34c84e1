"""The choice of back end."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import pytest

from claude_tmux.errors import StartupError, UsageError
from claude_tmux.terminal import spawn

if TYPE_CHECKING:
    from .conftest import Stage

WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="Windows has one back end")


@pytest.fixture
def backend() -> str:
    return "auto"


@pytest.fixture
def not_built(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "claude_tmux.terminal._pty", None)
    monkeypatch.delitem(sys.modules, "claude_tmux.terminal.native", raising=False)


def test_auto_takes_the_platforms_own(stage: Stage) -> None:
    assert type(stage.start("pass")).__name__ == ("ConptyTerminal" if WINDOWS else "NativeTerminal")


@posix_only
@pytest.mark.usefixtures("not_built")
def test_without_the_extension(stage: Stage) -> None:
    assert type(stage.start("pass")).__name__ == "SupervisedTerminal"
    with pytest.raises(StartupError, match="C compiler"):
        spawn("native", stage.program("pass"))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("screen", "choose from"), ("tmux", "WSL") if WINDOWS else ("conpty", "only on Windows")],
)
def test_a_back_end_that_is_not_here(stage: Stage, name: str, remedy: str) -> None:
    with pytest.raises(UsageError, match=remedy):
        spawn(name, stage.program("pass"))
