"""Claude Code's `.claude.json`, which all of a user's Claude Codes share."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import msgspec

from claude_tmux.claude.program import state_file
from claude_tmux.claude.settings import main_checkout, read_text
from claude_tmux.codec import decode
from claude_tmux.config import Config

_ATTEMPTS = 400  # after which the lock is taken for a dead process's
_BETWEEN_ATTEMPTS = 0.005  # seconds; a lock that is a folder has no queue to wait in


class Project(msgspec.Struct, rename="camel"):
    mcp_servers: Any = None
    enabled_mcp_servers: Any = None
    disabled_mcp_servers: Any = None
    disabled_mcpjson_servers: Any = None
    allowed_tools: Any = None
    has_trust_dialog_accepted: Any = None
    has_claude_md_external_includes_approved: Any = None


class Account(msgspec.Struct, rename="camel"):
    account_uuid: Any = None
    organization_uuid: Any = None


class State(msgspec.Struct, rename="camel"):
    """The fields that shape a request. No other is decoded."""

    mcp_servers: Any = None
    oauth_account: Account | None = None
    projects: dict[str, Project] = {}

    def around(self, config: Config) -> list[Project]:
        folders = (*lineage(config.cwd), main_checkout(config.cwd))
        return [self.projects.get(Path(folder).as_posix(), Project()) for folder in folders]


def lineage(folder: str) -> list[str]:
    return [folder, *map(str, Path(folder).parents)]


async def until_saved(config: Config, answer: str) -> None:
    """Wait for a field of `Project`. A save that queues for the lock is lost at an exit."""
    from claude_tmux.claude.watcher import Watcher

    with Watcher() as watcher:
        watcher.watch(os.path.dirname(path := state_file(config)))
        while True:
            await watcher.changed()
            with contextlib.suppress(OSError, msgspec.DecodeError):
                state = decode(read_text(path), msgspec.json.Decoder(State))
                if any(getattr(project, answer) for project in state.around(config)):
                    return


@contextlib.asynccontextmanager
async def locked(config: Config) -> AsyncIterator[None]:
    """Hold the file's lock, so that no Claude Code is in the middle of saving it."""
    lock = state_file(config) + ".lock"
    with contextlib.ExitStack() as held:
        for _ in range(_ATTEMPTS):
            try:
                os.mkdir(lock)
            except FileExistsError:
                await asyncio.sleep(_BETWEEN_ATTEMPTS)
                continue
            except OSError:
                break  # nor can Claude Code take it
            held.callback(os.rmdir, lock)
            break
        yield
