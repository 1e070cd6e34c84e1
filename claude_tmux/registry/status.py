"""What a run tells `--list`, `--attach` and `--stop` about itself."""

from __future__ import annotations

import contextlib

import msgspec

from claude_tmux.registry.folder import root, statuses


class RunStatus(msgspec.Struct):
    name: str
    state: str  # starting, running, waiting, idle or kept; in the daemon, warming, spare or live
    started: float
    folder: str
    session_id: str
    pid: int = 0  # Claude Code's
    prompt: str = ""  # the start of the latest one
    watchable: bool = False


def live(env: dict[str, str]) -> list[RunStatus]:
    """This user's runs, oldest first."""
    found = []
    for text in statuses(root(env)):
        with contextlib.suppress(msgspec.DecodeError):  # on Windows, one may be half written
            found.append(msgspec.json.decode(text, type=RunStatus))
    return sorted(found, key=lambda status: status.started)
