"""Tool calls that we make in the model's name, by having the relay answer a request itself.

One is the call that a hook deferred in an earlier run. The others read the PDFs of a prompt.
"""

from __future__ import annotations

from claude_tmux.codec import Json, encode
from claude_tmux.names import new_id
from claude_tmux.rules.events import Row, ToolCheck


class OwnCalls:
    def __init__(self, deferred: Json | None) -> None:
        # Claude Code has closed the deferred call, and would drop a second with its id.
        self._due = [deferred | {"id": f"{deferred['id']}_again"}] if deferred else []
        self._made: set[str] = set()
        self._documents: dict[str, str] = {}  # their paths, by the id of the call

    def read(self, paths: list[str]) -> None:
        for path in paths:
            self._documents[call := f"toolu_{new_id().replace('-', '')}"] = path
            self._due.append({"id": call, "name": "Read", "input": {"file_path": path}})

    def withdraw(self) -> None:
        """The prompt has had its result, so what was not read by now must not be."""
        self._due = [call for call in self._due if call["id"] not in self._documents]

    def response(self) -> Json | None:
        """The chunks and the result of the next request, if any calls are due."""
        calls, self._due = self._due, []
        chunks: list[Json] = []
        for index, call in enumerate(calls):
            self._made.add(call["id"])
            chunks.append({"kind": "tool", "index": index, "id": call["id"], "name": call["name"]})
            chunks.append({"kind": "input", "index": index, "json": encode(call["input"]).decode()})
        chunks.append({"kind": "stop", "stopReason": "tool_use", "usage": None})
        uses = [{"name": call["name"], "input": call["input"]} for call in calls]
        return (
            {"chunks": chunks, "result": {"toolUses": uses, "stopReason": "tool_use"}}
            if calls
            else None
        )

    def hides(self, row: Row) -> bool:
        """The caller sees none of these calls, and of their results only the deferred one's."""
        blocks = row.message.content
        return any(
            block.get("id") in self._made or block.get("tool_use_id") in self._documents
            for block in blocks
        ) or (bool(self._documents) and any(block.get("type") == "document" for block in blocks))

    def is_deferred(self, row: Row) -> bool:
        return any(
            block.get("id") in self._made - self._documents.keys() for block in row.message.content
        )

    def allows(self, check: ToolCheck) -> bool:
        """The model too may read a prompt's PDF again, as by its pages."""
        is_unruled = check.tool == "Read" and check.decision == "ask" and not check.hook
        return is_unruled and check.input.get("file_path") in self._documents.values()
