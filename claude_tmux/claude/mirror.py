"""`--session-mirror`: what Claude Code saves goes to the client too."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from claude_tmux.claude import history
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.transcript import Follower
from claude_tmux.claude.watcher import Watcher
from claude_tmux.codec import Json, decode
from claude_tmux.waiting import in_thread

# Copies of whole requests, which print mode keeps to this machine (2.1.358).
_NOT_MIRRORED = ("api-request", "api-request-blob", "api-request-shape")


class Mirror:
    def __init__(self, launch: Launch, emit: Callable[[Json], None]) -> None:
        self._config, self._emit = launch.config, emit
        self.sessions = {launch.session_id}  # `/clear` begins another
        self._followers = {path: Follower(path, size) for path, size in launch.mirrored.items()}

    async def follow(self) -> None:
        with Watcher() as watcher:
            while True:
                watcher.watch(history.project_folder(self._config))
                for path in self._followers:
                    watcher.watch(os.path.dirname(path))
                await self.flush()
                await watcher.changed()

    async def flush(self) -> None:
        for session in list(self.sessions):
            for path in await in_thread(partial(history.sizes, self._config, session)):
                follower = self._followers.setdefault(path, Follower(path))
                saved = map(decode, follower.lines())
                if entries := [entry for entry in saved if entry.get("type") not in _NOT_MIRRORED]:
                    self._emit({"type": "transcript_mirror", "filePath": path, "entries": entries})
