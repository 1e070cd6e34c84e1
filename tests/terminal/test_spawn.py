"""The choice of back end."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import pytest

from claude_tmux.errors import StartupError, UsageError
from claude_tmux.terminal import Watch, spawn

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
def test_watching_takes_tmux(stage: Stage) -> None:
    assert type(stage.start("pass", watch=Watch("run", ""))).__name__ == "TmuxTerminal"


@posix_only
@pytest.mark.usefixtures("not_built")
def test_without_the_extension(stage: Stage, monkeypatch: pytest.MonkeyPatch) -> None:
    assert type(stage.start("pass")).__name__ == "TmuxTerminal"
    with pytest.raises(StartupError, match="C compiler"):
        spawn("native", stage.program("pass"))
    monkeypatch.setenv("PATH", str(stage.folder))
    with pytest.raises(StartupError, match="install tmux, or install a C compiler"):
        stage.start("pass")
    with pytest.raises(StartupError, match="tmux is not on PATH"):
        spawn("tmux", stage.program("pass"))


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("screen", "choose from"), ("tmux", "WSL") if WINDOWS else ("conpty", "only on Windows")],
)
def test_a_back_end_that_is_not_here(stage: Stage, name: str, remedy: str) -> None:
    with pytest.raises(UsageError, match=remedy):
        spawn(name, stage.program("pass"))
