"""What a conversation and its current call have spent. This outlives Claude Code's process."""

from __future__ import annotations

from claude_tmux.codec import Json, present
from claude_tmux.config import Config
from claude_tmux.rules.events import Spent

TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}
_LIFETIMES = {
    "ephemeral_1h_input_tokens": "cacheCreationEphemeral1hInputTokens",
    "ephemeral_5m_input_tokens": "cacheCreationEphemeral5mInputTokens",
}
# The API's own way to say that it does not know, as in the messages that Claude Code makes up.
_UNKNOWN = dict.fromkeys(
    ("output_tokens_details", "service_tier", "inference_geo", "iterations", "speed")
) | {"fallback_credit": None}


def counts(figures: Json, before: Json | None = None) -> Json:
    """A `usage`, from the figures that a plugin gets, on top of an earlier one."""
    before = before or {}
    lifetimes = before.get("cache_creation", {})
    return {
        **{name: before.get(name, 0) + (figures.get(name) or 0) for name in TOKENS},
        "cache_creation": {n: lifetimes.get(n, 0) + (figures.get(n) or 0) for n in _LIFETIMES},
        "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
        **_UNKNOWN,
    }


class Usage:
    """As in print mode, the figures add up across resumes, and the budget starts with the call.

    They are built from events while Claude Code runs. Only when it exits does it write its own.
    """

    def __init__(self) -> None:
        self.cost: float | None = None
        self.api_ms = 0
        self._models: dict[str, Json] = {}
        self._limits: dict[str, Json] = {}
        self._priced: set[str] = set()  # the models whose responses we have seen the cost of
        self._metered = 0.0  # the cost at the last start or end of a request
        self.begin_call()

    def begin_call(self) -> None:
        self.results = 0
        self._cost_before: float | None = None

    def add(self, figures: Json) -> None:
        if model := figures.get("model"):  # a gateway may not say
            totals = self._models.setdefault(model, {})
            for field, name in (TOKENS | _LIFETIMES).items():
                totals[name] = totals.get(name, 0) + (figures.get(field) or 0)
            totals.setdefault("webSearchRequests", 0)  # those are side requests
            totals.pop("thinkingTokens", None)
            if model not in self._priced:
                totals.pop("costUSD", None)

    def meter(self, cost: float | None, model: str | None = None) -> None:
        """The cost at the start of a request, or at the end of one that `model` answered."""
        if cost is not None:
            if model:
                totals = self._models.setdefault(model, {})
                totals["costUSD"] = totals.get("costUSD", 0) + cost - self._metered
                self._priced.add(model)
            self._metered = cost

    def limit(self, name: str, by_model: Json) -> None:
        for model, tokens in present(by_model).items():
            self._limits.setdefault(model, {})[name] = tokens

    def restore(self, spent: Spent | None) -> None:
        """A process that was killed wrote nothing, so `spent` may be an earlier one's."""
        if spent and spent.cost >= (self.cost or 0):
            self.cost, self.api_ms = spent.cost, spent.api_ms
            self._models = {model: dict(totals) for model, totals in spent.models.items()}

    def is_over_budget(self, config: Config, cost: float | None) -> bool:
        """The first `cost` of a call comes before its first request."""
        if self._cost_before is None:
            self._cost_before = cost
        return 0 < config.max_budget_usd <= (cost or 0) - (self._cost_before or 0)

    def fields(self) -> Json:
        """Those of a result."""
        cost = {} if self.cost is None else {"total_cost_usd": self.cost}
        models = {
            model: totals | self._limits.get(model, {})
            for model, totals in self._models.items()
            if "inputTokens" in totals
        }
        return {"duration_api_ms": self.api_ms, **cost, "modelUsage": models}
