"""The link for where plugins cannot load: the prompt is Claude Code's standard input, and the
events come from following its transcript. `fallback` refuses what cannot be done this way.
"""

from __future__ import annotations

import os

import msgspec

from claude_tmux.claude import history
from claude_tmux.claude import transcript as records
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Link, OnEvent, OnFault, Prompt
from claude_tmux.claude.program import config_folder
from claude_tmux.claude.settings import read_text
from claude_tmux.claude.translator import Translator
from claude_tmux.claude.watcher import Watcher
from claude_tmux.codec import decode
from claude_tmux.rules import events as ev
from claude_tmux.waiting import Background


class TranscriptLink(Link):
    def __init__(self, launch: Launch, on_event: OnEvent, on_fault: OnFault) -> None:
        self._launch = launch
        self._on_event = on_event
        self._tasks = Background(on_fault)
        self._translator = Translator(launch.mode)
        self._state = ev.State("idle")
        path = history.transcript_path(launch.options, launch.session_id)
        self._follower = records.Follower(path, os.path.getsize(path)) if path else None

    @property
    def started(self) -> bool:
        return self._translator.began

    async def deliver(self, prompt: Prompt) -> None:
        assert self._launch.terminal, "it was started with the prompt"
        self._tasks.start(self._follow(self._follower, self._launch.terminal.pid))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _follow(self, follower: records.Follower | None, pid: int) -> None:
        options = self._launch.options
        status = os.path.join(config_folder(options), "sessions", f"{pid}.json")
        with Watcher() as watcher:
            while True:
                watcher.watch(os.path.dirname(status))
                watcher.watch(history.project_folder(options))
                if not follower:
                    for folder in history.project_folders(options):
                        watcher.watch(folder)
                    if path := history.transcript_path(options, self._launch.session_id):
                        follower = records.Follower(path)
                if follower:
                    watcher.watch(os.path.dirname(follower.path))
                    for record in follower.read():
                        for event in self._translator.translate(record, self._launch.started):
                            self._on_event(event)
                self._read_status(status)
                await watcher.changed()

    def _read_status(self, path: str) -> None:
        """Only this file shows that a dialog has opened in the middle of a turn."""
        try:
            status = decode(read_text(path))
            state = ev.State(status["status"], status.get("waitingFor", ""))
        except (OSError, msgspec.DecodeError, KeyError):
            return
        if self.started and state != self._state:
            self._state = state
            self._on_event(state)
