"""The caller's own messages in a turn. A client matches replies to prompts by their uuids."""

from __future__ import annotations

from collections.abc import Iterator

from claude_tmux.codec import Json
from claude_tmux.rules.rows import timestamp


class Sent:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.row = ""  # the uuid under which Claude Code has stored the first
        self._replayed = 0
        self._marked: set[str] = set()

    @property
    def origin(self) -> object:
        return self.messages[0].get("origin") if self.messages else None

    @property
    def uuids(self) -> list[str]:
        return [message["uuid"] for message in self.messages if message.get("uuid")]

    def fields(self) -> Json:
        uuids = self.uuids
        return {"user_message_uuid": uuids[-1], "user_message_uuids": uuids} if uuids else {}

    def mark(self, message: Json) -> Json:
        """Print mode names the prompts on a turn's first message of each type."""
        is_first = message["type"] not in self._marked
        self._marked.add(message["type"])
        return message | self.fields() if is_first else message

    def replay(self, at: int) -> Iterator[Json]:
        """For `--replay-user-messages`: those that have entered since the last time."""
        for number, message in enumerate(self.messages[self._replayed :], self._replayed):
            uuid = message.get("uuid") or ("" if number else self.row)
            fields = {"uuid": uuid, "timestamp": timestamp(at), "isReplay": True}
            yield {"parent_tool_use_id": None, **message, **fields}
        self._replayed = len(self.messages)
