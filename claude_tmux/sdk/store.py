"""Copying a conversation into a store of the caller's, as Claude Code saves it."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any, Protocol

from claude_tmux.codec import Json


class SessionStore(Protocol):
    """The part of the official SDK's that we use. We never write a conversation back to disk."""

    async def append(self, key: Any, entries: Any) -> None: ...


def key_of(path: str) -> Json:
    """For `<project>/<session>.jsonl`, or `<project>/<session>/subagents/…/<agent>.jsonl`."""
    parts = PurePath(path).with_suffix("").parts
    end = max((n for n, part in enumerate(parts) if part == "subagents"), default=len(parts))
    key = {"project_key": parts[end - 2], "session_id": parts[end - 1]}
    return key | ({"subpath": "/".join(parts[end:])} if parts[end:] else {})
