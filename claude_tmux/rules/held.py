"""Holding messages back until the text in them is what print mode would show.

A MessageDisplay hook may replace a reply's text, as to redact it. Print mode puts the new text in
its output. Interactive mode runs the hook on batches of lines, after it has stored them (2.1.358).
"""

from __future__ import annotations

from claude_tmux.codec import Json
from claude_tmux.rules.events import Hook, HookStart
from claude_tmux.rules.rows import SYNTHETIC

DISPLAY = "MessageDisplay"
_OUTPUT = "structured_output"


class Held:
    """Keeps the order of messages, but for deltas, which never wait."""

    def __init__(self) -> None:
        self.displays = False  # there is such a hook
        self.running = 0  # batches that it is looking at
        self._messages: list[Json] = []
        self._batches: dict[tuple[str, int], Hook | None] = {}  # in order
        self._texts: list[Json] = []  # the blocks that those are made of
        self._is_whole = True  # the last batch of each response has begun
        self._answer: str | None = None  # the latest response's replacement

    def take(self, message: Json) -> None:
        if self.displays and message["type"] == "assistant" and not message["parent_tool_use_id"]:
            reply = message["message"]
            if reply["model"] != SYNTHETIC and (blocks := [*filter(_is_text, reply["content"])]):
                self._texts += blocks
                self._is_whole = False
        elif message["type"] == "result":
            self._is_whole = True
            self._replace()
            if self._answer and message.get("result") and not message["is_error"]:
                message["result"] = message["result"] if _OUTPUT in message else self._answer
            self._answer = None
        self._messages.append(message)

    def displayed(self, batch: Hook | HookStart) -> None:
        key = batch.input["message_id"], batch.input["index"]
        if isinstance(batch, HookStart):
            self.running, self._is_whole = self.running + 1, batch.input["final"]
            self._batches[key] = None
        else:
            self.running, self._batches[key] = self.running - 1, batch

    def release(self) -> list[Json]:
        if self.running or not self._is_whole:
            return []
        self._replace()
        released, self._messages = self._messages, []
        return released

    def _replace(self) -> None:
        """A batch may span blocks, so a response's first block gets all of its new text."""
        for response in dict.fromkeys(key[0] for key in self._batches):
            batches = [b for key, b in self._batches.items() if b and key[0] == response]
            text = "".join(b.input["delta"] for b in batches)
            shown = "".join(str(b.result.get("displayContent", b.input["delta"])) for b in batches)
            self._answer = rest = None if shown == text else shown
            while text and self._texts:
                block = self._texts.pop(0)
                text = text[len(block["text"]) :]
                if rest is not None:
                    block["text"], rest = rest, ""
        self._batches, self._texts = {}, []


def _is_text(block: Json) -> bool:
    return bool(block["type"] == "text")
