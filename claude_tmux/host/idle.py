"""A run between calls, and the list in which it waits."""

from __future__ import annotations

import asyncio
import contextlib
import gc

from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.host import Miss
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.launch_key import key_of
from claude_tmux.host.snapshot import Snapshot, files_under
from claude_tmux.protocol.client import Client
from claude_tmux.waiting import Background, OnFault, in_thread


class IdleRun:
    """A run that parks itself. `state` is what `--list` shows once it has."""

    state: str
    _parks = True

    def __init__(self, run: HostedRun, snapshot: Snapshot, waiting: Waiting) -> None:
        self.run = run
        self.snapshot = snapshot
        self.config = run.config
        self.key = key_of(run.config)
        self.ending: asyncio.Task[None] | None = None
        self._waiting = waiting
        self._parking = waiting.tasks.start(self._park())

    async def wake(self, config: Config, client: Client) -> None:
        """Wait until it can take a prompt as a new process would, or end it and raise `Miss`."""
        ready = asyncio.ensure_future(self.run.unless_failed(self._ready()))
        try:
            self.snapshot.check_variables(config)
            await in_thread(self.check)
            await ready
            self.run.serve(config, client)  # who hears of the hooks
            await self.run.unless_failed(self._bring_up_to_date(config))
        except BaseException as error:
            ready.cancel()
            self.run.serve(self.config, Client())
            self.end()
            await asyncio.gather(ready, return_exceptions=True)
            if isinstance(error, ClaudeTmuxError):
                raise Miss(str(error).partition("\n")[0]) from None
            raise

    def check(self) -> None:
        """Raise `Miss` if it is out of date. This blocks."""
        self.snapshot.check()

    def end(self) -> asyncio.Task[None]:
        self._parking.cancel()
        self.ending = self.ending or self._waiting.endings.start(self._close())
        return self.ending

    async def _park(self) -> None:
        try:
            await self.run.unless_failed(self._prepare())
            self.run.post(state=self.state)
        except (Miss, ClaudeTmuxError) as error:
            self.run.fail(error)

    async def _prepare(self) -> None:
        await self.run.park()
        await self._confirm()

    async def _bring_up_to_date(self, config: Config) -> None:
        await self.run.driver.wake(config)

    async def _confirm(self) -> None:
        queries, snapshot = self.run.driver.queries, self.snapshot
        if not snapshot.is_confirmed:
            read = [
                file["path"] for file in (await queries.context_usage("summary"))["memoryFiles"]
            ]
            read += [plugin.root for plugin in queries.plugins]
            await in_thread(lambda: snapshot.add(files_under(read, self.config)))
            snapshot.is_confirmed = True

    async def _ready(self) -> None:
        await asyncio.wait([self._parking])
        if self.run.failure:
            raise self.run.failure
        if not self.run.driver.can_idle():
            raise Miss("the waiting Claude Code has died")
        is_parked = self.run.driver.parked or self.run.is_shown or not self._parks
        if not (is_parked and self.run.rules.settled):
            raise Miss("somebody has used the waiting Claude Code")

    async def _close(self) -> None:
        await self.run.dispose()
        gc.collect()  # ended runs are cycles, and Python would let about a hundred pile up


class Waiting:
    """Idle runs, oldest first. Each ends when it fails, has waited too long or is crowded out."""

    def __init__(self, on_fault: OnFault) -> None:
        self.tasks = Background(on_fault)
        self.endings = Background(on_fault)  # these must be seen through
        self._timers: dict[IdleRun, asyncio.Task[None]] = {}

    @property
    def runs(self) -> list[IdleRun]:
        return list(self._timers)

    @property
    def count(self) -> int:
        return len(self._timers)

    def put(self, idle: IdleRun, room: int) -> None:
        self._timers[idle] = self.tasks.start(self._expire(idle))
        self.trim(room)

    def trim(self, room: int) -> None:
        for oldest in self.runs[: max(0, len(self._timers) - room)]:
            self.take(oldest).end()

    def take(self, idle: IdleRun) -> IdleRun:
        self._timers.pop(idle).cancel()
        return idle

    async def end(self, name: str) -> None:
        """End the run with this id, or "all"."""
        for idle in self.runs:
            if name in ("all", idle.run.driver.status.id):
                self.take(idle).end()
        await self.endings.wait()

    async def _expire(self, idle: IdleRun) -> None:
        with contextlib.suppress(Exception):
            await idle.run.unless_failed(asyncio.sleep(idle.config.warm_idle))
        del self._timers[idle]
        idle.end()
