"""A Claude Code between calls, and the shelf that it waits on."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.options import Options
from claude_tmux.runs.processes import is_running
from claude_tmux.session import Session
from claude_tmux.waiting import Background, in_thread
from claude_tmux.warm import Miss
from claude_tmux.warm.shape import shape_of
from claude_tmux.warm.snapshot import Snapshot, files_under


def idle_limit(options: Options) -> float:
    return float(options.get("--warm-idle", "600"))


class Chores(Background):
    """What standbys do in the background. Their endings must be seen through."""

    def __init__(self, on_fault: Callable[[BaseException], None]) -> None:
        super().__init__(on_fault)
        self.endings: set[asyncio.Task[None]] = set()

    def start_ending(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        ending = self.start(work)
        self.endings.add(ending)
        ending.add_done_callback(self.endings.discard)
        return ending


class Standby:
    """A session that parks itself. `state` is what `--list` shows once it has."""

    state: str

    def __init__(self, session: Session, snapshot: Snapshot, chores: Chores) -> None:
        self.session = session
        self.snapshot = snapshot
        self.options = session.options
        self.shape = shape_of(session.options)
        self._chores = chores
        self._ending: asyncio.Task[None] | None = None
        self._parking = chores.start(self._park())

    @property
    def has_ended(self) -> bool:
        return bool(self._ending and self._ending.done())

    async def wake(self) -> None:
        """Wait until it can take a prompt as a new process would, or end it and raise `Miss`."""
        try:
            await self.session.guard(_both(self._ready(), self.check()))
        except BaseException as error:
            self.end()
            if isinstance(error, ClaudeTmuxError):
                raise Miss(str(error).partition("\n")[0]) from None
            raise

    async def check(self) -> None:
        """Raise `Miss` if it is out of date."""
        self.snapshot.check()

    def end(self) -> asyncio.Task[None]:
        self._parking.cancel()
        self._ending = self._ending or self._chores.start_ending(self._close())
        return self._ending

    async def _park(self) -> None:
        try:
            await self.session.guard(self.session.park())
            if self.session.process.launch.why_no_relay:
                raise Miss("our plugin did not load")
            await self.session.guard(self._parked())
            self.session.process.post(state=self.state)
        except (Miss, ClaudeTmuxError) as error:
            self.session.fail(error)

    async def _parked(self) -> None:
        relay = self.session.relay_link.relay
        if await relay.call("session.cwd") != self.options.cwd:
            raise Miss("the conversation has moved to another folder")
        if not self.snapshot.is_confirmed:
            # This estimate is local, and builds the system prompt and the tools ahead of the call.
            usage = await relay.call("session.usage", {"breakdown": "summary"})
            self.snapshot.add(file["path"] for file in usage["context"]["breakdown"]["memoryFiles"])
            roots = [plugin.root for plugin in self.session.relay_link.plugins]
            self.snapshot.add(await in_thread(lambda: files_under(roots, self.options)))
            self.snapshot.is_confirmed = True

    async def _ready(self) -> None:
        await asyncio.wait([self._parking])
        if self.session.failure:
            raise self.session.failure
        link = self.session.relay_link
        # A death must show now, while the prompt is still ours. Asking the relay takes 5 ms.
        if not is_running(link.relay.peer or self.session.process.card.pid):
            raise Miss("the waiting Claude Code has died")
        if not (link.parked and self.session.rules.settled):
            raise Miss("somebody has used the waiting Claude Code")

    async def _close(self) -> None:
        await self.session.close()


async def _both(*steps: Awaitable[None]) -> None:
    """Unlike `gather`, the first to fail cancels the other."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Shelf:
    """Standbys, oldest first. Each ends when it fails, has waited too long or is crowded out."""

    def __init__(self, chores: Chores) -> None:
        self._chores = chores
        self._timers: dict[Standby, asyncio.Task[None]] = {}

    @property
    def waiting(self) -> list[Standby]:
        return list(self._timers)

    def put(self, standby: Standby, room: int) -> None:
        self._timers[standby] = self._chores.start(self._expire(standby))
        self.trim(room)

    def trim(self, room: int) -> None:
        for oldest in self.waiting[: max(0, len(self._timers) - room)]:
            self.take(oldest).end()

    def take(self, standby: Standby) -> Standby:
        self._timers.pop(standby).cancel()
        return standby

    async def _expire(self, standby: Standby) -> None:
        with contextlib.suppress(Exception):
            await standby.session.guard(asyncio.sleep(idle_limit(standby.options)))
        del self._timers[standby]
        standby.end()
