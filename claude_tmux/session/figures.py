"""Claude Code's own figures, which it writes into the transcript as it exits."""

from __future__ import annotations

from claude_tmux.claude import transcript
from claude_tmux.codec import Json
from claude_tmux.rules.ledger import Ledger


def restore(ledger: Ledger, path: str | None) -> bool:
    """Set the ledger to what the conversation had spent when its last process ended."""
    state = path and transcript.last(path, b'{"type":"cost-state"')
    if isinstance(state, transcript.CostState):
        ledger.restore(state.cost, round(state.api_ms), state.model_usage)
    return isinstance(state, transcript.CostState)


def made_exact(result: Json, ledger: Ledger, path: str | None) -> Json:
    """The last result, once Claude Code has exited."""
    figures = ledger.figures() if restore(ledger, path) else {}
    if path and result.get("terminal_reason") == "api_error":
        error = transcript.last(path, b'"isApiErrorMessage":true')
        if isinstance(error, transcript.Assistant):
            figures["api_error_status"] = error.api_error_status
    return result | figures
