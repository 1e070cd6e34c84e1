"""A call as the pool sees it: when it leaves the processor free, and when it ends."""

from __future__ import annotations

import asyncio
import contextlib

from claude_tmux.host.hosted import HostedRun
from claude_tmux.waiting import first

_LULL = 0.2  # seconds from a run's being ready until its first request has surely gone


class Lease:
    """A run, for the length of one call."""

    def __init__(self, run: HostedRun, is_only: bool = False) -> None:
        self.run = run
        self.is_only = is_only  # no other call will follow
        self.over = asyncio.Event()

    async def lull(self) -> None:
        """Wait until the turn is waiting for the model, and can spare the processor, or is over."""
        run = self.run
        with contextlib.suppress(Exception):  # the call reports it
            await first(self.over.wait(), run.changes.until(lambda: run.prompted))
            await asyncio.wait_for(self.over.wait(), _LULL)
