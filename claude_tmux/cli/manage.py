"""`--list`, `--attach` and `--stop`."""

from __future__ import annotations

import sys
import time

from claude_tmux.cli import stdio
from claude_tmux.codec import encode
from claude_tmux.config import Config
from claude_tmux.errors import UsageError
from claude_tmux.registry import GRACE
from claude_tmux.registry.status import RunStatus, live
from claude_tmux.terminal import NO_TMUX_ON_WINDOWS

_PROMPT_WIDTH = 50


def manage(config: Config, command: str, name: str) -> int:
    statuses = live(config.env)
    if command == "attach":
        if sys.platform == "win32":
            raise UsageError(NO_TMUX_ON_WINDOWS)
        return _attach(statuses, name)
    if command == "stop":
        from claude_tmux.host.discovery import end
        from claude_tmux.registry.processes import stop

        named = None if name == "all" else [_named(statuses, name)]
        end(config.env, name)  # a daemon knows best how to end what is waiting in it
        stop(named or live(config.env), GRACE)
    elif config.output_format == "text":
        stdio.out(_table(statuses).encode())
    else:
        stdio.out(encode([_entry(status) for status in statuses]) + b"\n")
    return 0


def _attach(statuses: list[RunStatus], name: str) -> int:
    watchable = [status for status in statuses if status.watchable]
    if name and _named(statuses, name) not in watchable:
        raise UsageError(f"{name} is not in tmux: start a run with --watch to look in on it")
    if not watchable:
        raise UsageError("there is no run to attach to: start one with --watch")
    from claude_tmux.terminal.tmux import attach

    # A spare is newer than the run that it follows, but there is nothing to see in it.
    newest = max(
        watchable, key=lambda status: (status.state not in ("warming", "spare"), status.started)
    )
    return attach(name or newest.name)


def _named(statuses: list[RunStatus], name: str) -> RunStatus:
    for status in statuses:
        if status.name == name:
            return status
    raise UsageError(f"no live run is named {name!r}: see --list")


def _entry(status: RunStatus) -> dict[str, object]:
    fields = ("name", "state", "folder", "prompt", "session_id", "pid", "watchable")
    return {field: getattr(status, field) for field in fields} | {"age": _age(status)}


def _age(status: RunStatus) -> int:
    return max(0, int(time.time() - status.started))


def _table(statuses: list[RunStatus]) -> str:
    rows = [("NAME", "STATE", "AGE", "FOLDER", "PROMPT")]
    for status in statuses:
        age = "{}:{:02}".format(*divmod(_age(status), 60))
        prompt = _harmless(" ".join(status.prompt.split()))[:_PROMPT_WIDTH]
        rows.append((status.name, status.state, age, _harmless(status.folder), prompt))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _harmless(text: str) -> str:
    """Text that cannot give orders to the terminal that shows it."""
    return "".join(character if character.isprintable() else "?" for character in text)
