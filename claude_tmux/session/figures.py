"""Claude Code's own figures, which it writes into the transcript as it exits."""

from __future__ import annotations

import os

from claude_tmux.claude import transcript
from claude_tmux.codec import Json
from claude_tmux.rules.ledger import TOKENS, Ledger


def restore(ledger: Ledger, path: str | None) -> None:
    """Set the ledger to what the conversation had spent when its last process ended."""
    state = path and transcript.last(path, b'{"type":"cost-state"')
    if isinstance(state, transcript.CostState):
        ledger.restore(state.cost, round(state.api_ms), state.model_usage)


def made_exact(result: Json, ledger: Ledger, path: str | None) -> Json:
    """The last result, once Claude Code has exited."""
    cost = ledger.cost
    restore(ledger, path)
    if cost and cost > (ledger.cost or 0):  # it was killed, so those are an earlier process's
        return result | {"total_cost_usd": cost}
    figures = ledger.figures()
    if path and result.get("terminal_reason") == "api_error":
        error = transcript.last(path, b'"isApiErrorMessage":true')
        if isinstance(error, transcript.Assistant):
            figures["api_error_status"] = error.api_error_status
    return result | figures


def size_of(path: str | None) -> int:
    return os.path.getsize(path) if path else 0


def usage_since(path: str, offset: int, began: int) -> Json:
    """The tokens of the responses that a transcript has gained. Each block repeats its usage."""
    responses = {
        record.message.id: record.message.usage
        for record in transcript.Follower(path, offset).read()
        if isinstance(record, transcript.Assistant) and record.at >= began
    }
    return {name: sum(getattr(each, name) or 0 for each in responses.values()) for name in TOKENS}
