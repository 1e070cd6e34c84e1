"""One turn of the main loop, from its prompt to its `result`."""

from __future__ import annotations

import re

from msgspec import Struct

from claude_tmux.codec import Json, encode
from claude_tmux.names import TASK_NOTIFICATION, new_id
from claude_tmux.rules.sent import Sent
from claude_tmux.rules.usage import counts

_OF_AN_ERROR = ("api_error", "api_error_status", "api_error_type")


class Failure(Struct):
    """An ending other than an answer."""

    subtype: str
    terminal_reason: str
    error: str


def out_of_turns(limit: int) -> Failure:
    return Failure("error_max_turns", "max_turns", f"Reached maximum number of turns ({limit})")


def out_of_budget(limit: float) -> Failure:
    return Failure(
        "error_max_budget_usd", "budget_exhausted", f"Reached maximum budget (${limit:g})"
    )


def out_of_attempts(attempts: int, fault: str) -> Failure:
    return Failure(
        "error_max_structured_output_retries",
        "structured_output_retry_exhausted",
        f"Failed to provide valid structured output after {attempts} attempts "
        f"— last StructuredOutput error: {fault}",
    )


def cut_short(reason: str, terminal_reason: str = "aborted_streaming") -> Failure:
    return Failure("error_during_execution", terminal_reason, reason)


class Turn:
    def __init__(self, at: int, prompted: bool) -> None:
        self.began = at
        self.prompted = prompted  # by the caller, and not by a task's notification
        self.id: str | None = None  # set once Claude Code has started it
        self.sent = Sent()
        self.command = ""  # its name, if the prompt is one
        self.after_init: list[Json] = []  # what that command adds to the conversation
        self.count = 0  # print mode's `num_turns`
        self.text = ""  # of the latest response
        self.stop_reason: str | None = None
        self.usage = counts({})
        self.denials: list[Json] = []
        self.concluded = False  # the loop ended by its own rules, and was not cut off
        self.terminal_reason = "completed"
        self.stop_after_tools: Json = {}  # what a PreToolUse callback asked for
        self.failure: Failure | None = None
        self.api_error: str | None = None
        self.error_details: Json = {}
        self.first_reply_at: int | None = None
        self.output: Json | None = None  # for --json-schema, as are the next two
        self.invalid_outputs = 0
        self.nudged = False
        self.requests = 0
        self.goes_on = False  # Claude Code's next turn is part of this one
        self.resets_at = 0  # while it waits for the end of a usage limit
        self.limits = 0  # that it has waited for
        self.cuts = 0  # responses that were cut off
        self.calls = 0  # of tools, in the latest response
        self.deferred: Json | None = None  # the call that it ended at
        self.response_id: str | None = None
        self._last_block = ""

    @property
    def is_over(self) -> bool:
        """Its outcome is known, and what Claude Code still adds is of no interest."""
        return self.api_error is not None or self.deferred is not None

    def next_response(self, response_id: str | None = None) -> str:
        """The relay does not see a response's id. Ours serves to group its blocks."""
        self.response_id = response_id or f"msg_{new_id().replace('-', '')}"
        self.text, self._last_block, self.stop_reason = "", "", "end_turn"
        self.calls = 0
        return self.response_id

    def add(self, block: Json) -> None:
        if block["type"] == "text":
            parted = self.text and self._last_block != "text"
            self.text += ("\n\n" if parted else "") + block["text"]
        elif block["type"] == "tool_use":
            self.stop_reason, self.calls = "tool_use", self.calls + 1
        self._last_block = block["type"]

    def result(self, at: int) -> Json:
        message: Json = {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "duration_ms": max(0, at - self.began),
            "num_turns": self.count,
            "stop_reason": self.stop_reason,
            "usage": self.usage,
            "permission_denials": self.denials,
            **self.sent.fields(),
        }
        if origin := self.sent.origin if self.prompted else {"kind": TASK_NOTIFICATION}:
            message["origin"] = origin
        if failure := self.failure:
            ending = {"subtype": failure.subtype, "terminal_reason": failure.terminal_reason}
            return message | ending | {"is_error": True, "errors": [failure.error]}
        if self.deferred:
            ending = dict.fromkeys(("stop_reason", "terminal_reason"), "tool_deferred")
            return message | ending | {"result": "", "deferred_tool_use": self.deferred}
        if self.id is None:
            return message | {"result": self.text}
        return message | {"terminal_reason": self.terminal_reason} | self._answer()

    def _answer(self) -> Json:
        if self.api_error is not None:
            answer = {"is_error": True, "result": self.api_error}
            status = re.search(r"API Error: (?:[\w ]*\()?([45]\d\d)\b", self.api_error)
            known = {k: v for k, v in self.error_details.items() if k in _OF_AN_ERROR}
            return answer | {"api_error_status": status and int(status[1])} | known
        answer = {"result": self.text, "api_error_status": None}
        if self.first_reply_at is not None:
            answer["ttft_ms"] = max(0, self.first_reply_at - self.began)
        if self.output is not None:
            answer |= {"result": encode(self.output).decode(), "structured_output": self.output}
        if unchecked := [each for each in self.denials if "auto_mode_unchecked" in each]:
            tools = ", ".join(dict.fromkeys(each["tool_name"] for each in unchecked))
            may_pass = any(each["auto_mode_unchecked"] == "no_verdict" for each in unchecked)
            error = (
                "Auto mode could not check some actions Claude tried, so they did not run: "
                f"{tools}. To run them, {'try again or ' * may_pass}use another permission mode. "
                "[auto_mode_unchecked]"
            )
            answer |= {"is_error": True, "errors": [error]}
        return answer
