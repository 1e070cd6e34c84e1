"""A call as the pool sees it: when it leaves the processor free, and when it ends."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable

from claude_tmux.codec import Json
from claude_tmux.host.hosted import HostedRun
from claude_tmux.waiting import first

LULL = 0.2  # seconds from an event until the request that follows it has surely gone


class Lease:
    """A run, for the length of one call. Its client shows `observe` each message."""

    def __init__(self, run: HostedRun, is_only: bool = False) -> None:
        self.run = run
        self.is_only = is_only  # no other call will follow
        self.over = asyncio.Event()
        self._used_a_tool = asyncio.Event()

    def observe(self, message: Json) -> None:
        if message["type"] == "user":
            self._used_a_tool.set()

    async def lull_after_start(self) -> None:
        if self.run.config.streams_input:  # which opens the run itself, when it is ready
            await self.over.wait()
        else:
            await self._lull_after(self.run.unless_failed(self.run.open()))

    async def lull_after_tool(self) -> bool:
        """False once the call is over, if no tool has run since the last lull."""
        await self._lull_after(self._used_a_tool.wait())
        used = self._used_a_tool.is_set()
        self._used_a_tool.clear()
        return used

    async def _lull_after(self, event: Awaitable[object]) -> None:
        """Wait until the turn is waiting for the model, and can spare the processor, or is over."""
        with contextlib.suppress(Exception):  # the call reports it
            await first(self.over.wait(), event)
            await asyncio.wait_for(self.over.wait(), LULL)
