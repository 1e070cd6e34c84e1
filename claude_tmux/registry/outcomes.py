"""The outcomes of detached calls, which are all that we store.

Format 1 is a file of JSON lines: a `Header`, and then an `Entry` for each thing that the call
printed, the last being its exit. It is written when the call begins, with no entries, and replaced
whole when it ends. So one with no exit, whose run is gone, was killed.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable

import msgspec

from claude_tmux.codec import Json, decode, encode
from claude_tmux.registry.folder import status_at
from claude_tmux.registry.status import RunStatus, decoded

FORMAT = 1
KEPT_FOR = 30 * 24 * 3600  # seconds
ROOM = 1024**3  # bytes, for all of them
_SUFFIX = ".jsonl"


class Header(msgspec.Struct):
    format: int
    run: RunStatus
    output_format: str
    verbose: bool
    max_turns: int
    max_budget_usd: float
    transcript: str | None  # which has the conversation before this call
    file: str | None = None  # if it is to be removed once it is collected


class Entry(msgspec.Struct, omit_defaults=True):
    """One of these is set."""

    prompt: str | None = None
    message: Json | None = None
    notice: str | None = None
    hint: str | None = None  # a notice that is of no use once the call is over
    exit: tuple[int, tuple[str, str, int] | None] | None = None  # as in the frame of that name


HEADER, ENTRY = msgspec.json.Decoder(Header), msgspec.json.Decoder(Entry)


def folder(env: dict[str, str]) -> str:
    home = env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")
    state = env.get("XDG_STATE_HOME", "")
    state = state if os.path.isabs(state) else os.path.join(home, ".local", "state")
    return os.path.join(state, "claude-tmux")


def path_of(env: dict[str, str], run: RunStatus) -> str:
    """An id may come round again within the time that we keep these, but not with its session."""
    return os.path.join(folder(env), f"{run.id}-{run.session_id}{_SUFFIX}")


def save(path: str, header: Header, entries: Iterable[bytes] = ()) -> None:
    """A crash leaves the old file or the new one."""
    os.makedirs(parent := os.path.dirname(path), 0o700, exist_ok=True)
    try:
        with open(path + "~", "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
            file.write(encode(header) + b"\n")
            file.writelines(entries)
            file.flush()
            os.fsync(file.fileno())
        os.replace(path + "~", path)
    finally:
        remove(path + "~")
    if sys.platform != "win32":
        descriptor = os.open(parent, os.O_RDONLY)
        with contextlib.suppress(OSError):  # not every file system can
            os.fsync(descriptor)
        os.close(descriptor)
    _prune(parent)


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def stored(env: dict[str, str]) -> dict[str, RunStatus]:
    """By their paths, oldest first. A run that is alive gives its own status."""
    paths = [path for path in _prune(folder(env)) if path.endswith(_SUFFIX)]
    return {path: run for path in reversed(paths) if (run := _status(path))}


def _status(path: str) -> RunStatus | None:
    if (run := _recorded(path)) and run.exit_code is None:
        if alive := decoded(status_at(run.path)):
            return alive
        if (run := _recorded(path)) and run.exit_code is None:  # unless it has just ended
            run.state, run.exit_code, run.ended = "killed", 1, run.began
    return run and msgspec.structs.replace(run, path=path)


def _recorded(path: str) -> RunStatus | None:
    with contextlib.suppress(OSError, msgspec.DecodeError), open(path, "rb") as file:
        header = decode(file.readline(), HEADER)
        return header.run if header.format == FORMAT else None
    return None


def _prune(parent: str) -> list[str]:
    """Remove the old, and the oldest that there is no room for. Returns the rest, newest first."""
    found, kept, size = [], list[str](), 0
    with contextlib.suppress(OSError):
        for entry in os.scandir(parent):
            with contextlib.suppress(OSError):
                if entry.name.removesuffix("~").endswith(_SUFFIX):
                    found.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    for changed, length, path in sorted(found, reverse=True):
        size += length
        if changed < time.time() - KEPT_FOR or (size > ROOM and kept):
            remove(path)
        else:
            kept.append(path)
    return kept
