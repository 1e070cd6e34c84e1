"""Live conversations: those whose Claude Code has stayed on, for `--resume` and `--continue`."""

from __future__ import annotations

import asyncio
import os
from weakref import WeakValueDictionary

from claude_tmux.claude import history
from claude_tmux.config import Config
from claude_tmux.host import Miss
from claude_tmux.host.checkpoint import Checkpoint
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.idle import IdleRun, Waiting
from claude_tmux.host.launch_key import differences, key_of
from claude_tmux.host.snapshot import Snapshot
from claude_tmux.protocol.client import Client
from claude_tmux.registry.processes import kill_leftovers
from claude_tmux.waiting import OnFault, in_thread


class Live(IdleRun):
    state = "live"

    def __init__(self, run: HostedRun, snapshot: Snapshot, waiting: Waiting) -> None:
        self.checkpoint = Checkpoint(run.rules.session["transcript_path"])
        super().__init__(run, snapshot, waiting)

    def check(self) -> None:
        if self.checkpoint.overtaken():
            raise Miss("another process has changed the transcript")
        super().check()

    async def _prepare(self) -> None:
        self.run.post(state=self.state)  # at once, for a cold call that would resume it
        _, cwd = await asyncio.gather(super()._prepare(), self.run.driver.queries.cwd())
        if cwd != self.config.cwd:
            raise Miss("the conversation has moved to another folder")

    async def _close(self) -> None:
        if await in_thread(self.checkpoint.overtaken):
            # Given the chance, it would record its own last turn and cost as the latest.
            await in_thread(lambda: kill_leftovers(self.run.driver.status))
        await super()._close()
        await in_thread(self.checkpoint.backdate)


class Conversations(Waiting):
    def __init__(self, on_fault: OnFault) -> None:
        super().__init__(on_fault)
        self._known: dict[str, Live] = {}  # waiting, or on their way out
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, conversation: str) -> asyncio.Lock:
        return self._turns.setdefault(conversation, asyncio.Lock())

    def resumed_id(self, config: Config) -> str | None:
        """`history.resumed_id`, allowing for the turns that are not on disk yet. This blocks."""
        saved = history.resumed_id(config)
        if not config.continue_conversation:
            return saved
        project = config.cwd, history.project_folder(config)
        ended = {
            conversation: live.checkpoint.time
            for conversation, live in self._known.copy().items()
            if (live.config.cwd, history.project_folder(live.config)) == project
            and not live.checkpoint.overtaken()
        }
        if saved and saved not in ended and (path := history.transcript_path(config, saved)):
            ended[saved] = os.path.getmtime(path)
        return max(ended, key=ended.__getitem__, default=None)

    def is_live(self, conversation: str) -> bool:
        return self._known.get(conversation) in self.runs

    async def find(self, conversation: str, config: Config, client: Client) -> IdleRun:
        """Its run. After a `Miss` it has none, and is saved. Hold its `turn` for this."""
        live = self._known[conversation]
        try:
            if changed := differences(live.key, key_of(config)):
                raise Miss(f"the live conversation differs in {', '.join(changed)}")
            await self.take(live).wake(config, client)
        except Miss:
            await self.save(conversation)
            raise
        return self._known.pop(conversation)

    async def save(self, conversation: str) -> None:
        """End its run, if it has one."""
        if live := self._known.get(conversation):
            if live in self.runs:
                self.take(live)
            await asyncio.shield(live.end())

    def keep(self, run: HostedRun, snapshot: Snapshot) -> None:
        run.serve(run.config, Client())
        self._known = {k: v for k, v in self._known.items() if not (v.ending and v.ending.done())}
        live = self._known[run.session_id] = Live(run, snapshot, self)
        self.put(live, run.config.warm_conversations)
