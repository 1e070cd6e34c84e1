"""What a conversation has spent. As in print mode, these figures add up across resumes."""

from __future__ import annotations

from claude_tmux.codec import Json

TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}


class Ledger:
    """Built from events while Claude Code runs. Only when it exits does it write its own."""

    def __init__(self) -> None:
        self.cost: float | None = None
        self.api_ms = 0
        self._models: dict[str, Json] = {}

    def add(self, usage: Json) -> None:
        if not usage.get("model"):  # a gateway may not say
            return
        totals = self._models.get(usage["model"], {})
        # Whatever else Claude Code had written for this model, such as its cost, is out of date.
        self._models[usage["model"]] = {
            name: totals.get(name, 0) + usage.get(field, 0) for field, name in TOKENS.items()
        }

    def restore(self, cost: float, api_ms: int, models: dict[str, Json]) -> None:
        self.cost, self.api_ms, self._models = cost, api_ms, models

    def figures(self) -> Json:
        cost = {} if self.cost is None else {"total_cost_usd": self.cost}
        return {"duration_api_ms": self.api_ms, **cost, "modelUsage": dict(self._models)}
