"""The driver for where plugins cannot load: the prompt is Claude Code's standard input, and the
events come from following its transcript. `fallback` refuses what cannot be done this way.
"""

from __future__ import annotations

import os

import msgspec

from claude_tmux.claude import capabilities, fallback, history, transcript as records
from claude_tmux.claude.driver import Driver
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.program import config_folder
from claude_tmux.claude.settings import read_text
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.translator import Translator
from claude_tmux.claude.watcher import Watcher
from claude_tmux.codec import Json, decode
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.rules import events as ev


class TranscriptDriver(Driver):
    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        super().__init__(owner, launch, launched)
        self.kind = f"transcript, since plugins cannot load under {launch.why_no_relay}"
        self.lacks = capabilities.without_plugin(launch.why_no_relay)
        self.status.session_id = launch.session_id
        self._translator = Translator(launch.mode)
        self._state = ev.State("idle")

    async def open(self, plan: Json) -> None:
        if self.launched.deferred:
            raise capabilities.refusal("resuming a deferred tool call", self.lacks)

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        path = self._transcript()
        follower = records.Follower(path, os.path.getsize(path)) if path else None
        self.launch.start(fallback.checked_prompt(prompt.text, self.lacks))
        self._spawned()
        self._tasks.start(self._follow(follower, self.terminal.pid))
        await self._start_up.see_through(self.terminal, self._changes.until(lambda: self.started))

    async def _follow(self, follower: records.Follower | None, pid: int) -> None:
        config = self.launch.config
        status = os.path.join(config_folder(config), "sessions", f"{pid}.json")
        with Watcher() as watcher:
            while True:
                watcher.watch(os.path.dirname(status))
                watcher.watch(history.project_folder(config))
                if not follower:
                    for folder in history.project_folders(config):
                        watcher.watch(folder)
                    if path := self._transcript():
                        follower = records.Follower(path)
                if follower:
                    watcher.watch(os.path.dirname(follower.path))
                    for record in follower.read():
                        for event in self._translator.translate(record, self.launch.started):
                            self.started = self._translator.began
                            self._emit(event)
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
            self._emit(state)
