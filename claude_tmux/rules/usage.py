"""What a conversation and its current call have spent. This outlives Claude Code's process."""

from __future__ import annotations

from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.rules.events import Spent

TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}


class Usage:
    """As in print mode, the figures add up across resumes, and the budget starts with the call.

    They are built from events while Claude Code runs. Only when it exits does it write its own.
    """

    def __init__(self) -> None:
        self.cost: float | None = None
        self.api_ms = 0
        self._models: dict[str, Json] = {}
        self.begin_call()

    def begin_call(self) -> None:
        self.results = 0
        self._cost_before: float | None = None

    def add(self, usage: Json) -> None:
        if model := usage.get("model"):  # a gateway may not say
            totals = self._models.get(model, {})
            # Whatever else Claude Code had written for it, such as its cost, is out of date.
            self._models[model] = {
                name: totals.get(name, 0) + (usage.get(field) or 0)
                for field, name in TOKENS.items()
            }

    def restore(self, spent: Spent | None) -> None:
        """A process that was killed wrote nothing, so `spent` may be an earlier one's."""
        if spent and spent.cost >= (self.cost or 0):
            self.cost, self.api_ms, self._models = spent.cost, spent.api_ms, dict(spent.models)

    def is_over_budget(self, config: Config, cost: float | None) -> bool:
        """The first `cost` of a call comes before its first request."""
        if self._cost_before is None:
            self._cost_before = cost
        return 0 < config.max_budget_usd <= (cost or 0) - (self._cost_before or 0)

    def fields(self) -> Json:
        """Those of a result."""
        cost = {} if self.cost is None else {"total_cost_usd": self.cost}
        return {"duration_api_ms": self.api_ms, **cost, "modelUsage": dict(self._models)}
