"""Print mode's three output formats."""

from __future__ import annotations

from claude_tmux.codec import Json, encode
from claude_tmux.config import Config


class Format:
    """Turns messages into stdout's bytes, as they come."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._all: list[Json] = []
        self._printed = False
        self.result: Json | None = None  # the latest

    def take(self, message: Json) -> bytes:
        is_result = message["type"] == "result"
        if is_result:
            self.result = message
        if self._config.output_format == "stream-json":
            return encode(message) + b"\n"
        if self._config.shows_messages:
            self._all.append(message)
        is_shown = is_result and self._config.output_format == "text"
        if not is_shown or (text := self._text(message)) is None:
            return b""
        parting, self._printed = "\n" if self._printed else "", True
        return (parting + text).encode()

    def end(self) -> bytes:
        if self._config.output_format != "json" or self.result is None:
            return b""
        return encode(self._all or self.result) + b"\n"

    def _text(self, result: Json) -> str | None:
        match result["subtype"]:
            case "success":
                return str(result["result"]).removesuffix("\n") + "\n"
            case "error_max_turns":
                return f"Error: Reached max turns ({self._config.max_turns})"
            case "error_max_budget_usd":
                return f"Error: Exceeded USD budget ({self._config.max_budget_usd:g})"
            case "error_max_structured_output_retries":
                return f"Error: {result['errors'][0]}"
        return None
