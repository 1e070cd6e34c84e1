"""The cost so far, with no relay. Only the status line's command is told it."""

from __future__ import annotations

import asyncio

from claude_tmux.codec import Json
from claude_tmux.waiting import Changes, first

_PATIENCE = 10  # seconds. It runs after each response, and every second.


class Meter:
    def __init__(self) -> None:
        self._latest: float | None = None
        self._given = 0.0
        self._readings = 0
        self._changes = Changes()

    def read(self, status: Json) -> None:
        self._latest = status.get("cost", {}).get("total_cost_usd")
        self._readings += 1
        self._changes.notify()

    async def cost(self, is_first: bool) -> float | None:
        """With all that has been spent by now. The next reading may have been taken before."""
        before = self._readings

        def is_fresh() -> bool:
            if is_first or self._readings > before + 1:
                return self._latest is not None
            return self._readings > before and (self._latest or 0) > self._given

        await first(self._changes.until(is_fresh), asyncio.sleep(_PATIENCE))
        self._given = self._latest or 0
        return self._latest if self._readings > before or is_first else None
