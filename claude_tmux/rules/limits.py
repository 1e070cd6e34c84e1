"""`--max-turns` and `--max-budget-usd`, which interactive Claude Code ignores."""

from __future__ import annotations

from claude_tmux.options import Options
from claude_tmux.rules.events import Step
from claude_tmux.rules.turn import Failure, out_of_budget, out_of_turns


class Limits:
    """One call's limits. The budget leaves out what the conversation had cost before it."""

    def __init__(self, options: Options) -> None:
        self._turns = int(options.get("--max-turns", "0"))
        self._budget = float(options.get("--max-budget-usd", "inf"))
        self._spent_before: float | None = None

    def before(self, step: Step, number: int) -> Failure | None:
        """`number` counts the main loop's requests in this turn, from 1."""
        if self._spent_before is None:
            self._spent_before = step.cost
        if step.agent is None and 0 < self._turns < number:
            return out_of_turns(self._turns)
        return self.after(step.cost)

    def after(self, cost: float | None) -> Failure | None:
        if cost is None or self._spent_before is None or cost - self._spent_before < self._budget:
            return None
        return out_of_budget(self._budget)
