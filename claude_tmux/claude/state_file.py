"""Claude Code's `.claude.json`, which all of a user's Claude Codes share."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator

from claude_tmux.claude.program import home
from claude_tmux.config import Config

_ATTEMPTS = 400  # after which the lock is taken for a dead process's
_BETWEEN_ATTEMPTS = 0.005  # seconds; a lock that is a folder has no queue to wait in


def state_file(config: Config) -> str:
    folder = config.env.get("CLAUDE_CONFIG_DIR") or home(config)
    return config.path(os.path.join(folder, ".claude.json"))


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
