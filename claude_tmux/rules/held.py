"""Holding a response's messages back until they are what print mode would show.

A response's usage is known only at its end. And a MessageDisplay hook may replace its text, as to
redact it: interactive mode runs that hook on batches of lines, after it has stored them (2.1.358).
"""

from __future__ import annotations

from collections import defaultdict

from claude_tmux.codec import Json
from claude_tmux.rules import usage
from claude_tmux.rules.events import Hook, HookStart
from claude_tmux.rules.rows import SYNTHETIC

DISPLAY = "MessageDisplay"
Loop = str | None  # a subagent's id, or None for the main loop


class Held:
    """Keeps the order of each loop's messages. Deltas never wait, and do not come here."""

    def __init__(self) -> None:
        self.display = Display()
        self._queues: defaultdict[Loop, list[Json]] = defaultdict(list)
        self._usage: dict[Loop, Json] = {}  # of its latest response
        self._requesting: set[Loop] = set()

    @property
    def calls(self) -> list[str]:
        """The tool calls that the client has yet to hear of."""
        replies = (m for queue in self._queues.values() for m in queue if m["type"] == "assistant")
        return [block["id"] for m in replies for block in m["message"]["content"] if "id" in block]

    def requested(self, loop: Loop) -> None:
        self._usage[loop] = usage.counts({})
        self._requesting.add(loop)

    def usage_of(self, loop: Loop) -> Json:
        """That of the response that is coming, which `answered` fills in."""
        return self._usage.get(loop) or usage.counts({})

    def answered(self, loop: Loop, figures: Json | None) -> None:
        if figures and loop in self._usage:
            self._usage[loop].update(usage.counts(figures))
        self._requesting.discard(loop)

    def take(self, message: Json) -> None:
        self.display.take(message)
        self._queues[message.get("agent_id")].append(message)

    def release(self) -> list[Json]:
        released: list[Json] = []
        for loop, queue in sorted(self._queues.items(), key=lambda item: item[0] is None):
            is_whole = loop not in self._requesting and bool(loop or self.display.finish())
            while queue and (is_whole or queue[0]["type"] != "assistant"):
                released.append(queue.pop(0))
            if not queue:
                del self._queues[loop]
        return released

    def give_up(self) -> list[Json]:
        """All that is left, once no more events will come. Text that no hook has seen is not."""
        self._requesting.clear()
        self.display.give_up()
        return self.release()


class Display:
    """Puts what MessageDisplay hooks return in the place of the main loop's text."""

    def __init__(self) -> None:
        self.is_on = False  # there is such a hook
        self.running = 0  # batches that it is looking at
        self._batches: dict[tuple[str, int], Hook | None] = {}  # in order
        self._texts: list[Json] = []  # the blocks that those are made of
        self._is_whole = True  # the last batch of each response has begun
        self._answer: str | None = None  # the latest response's replacement

    def take(self, message: Json) -> None:
        if self.is_on and message["type"] == "assistant" and not message["parent_tool_use_id"]:
            reply = message["message"]
            blocks = [block for block in reply["content"] if block["type"] == "text"]
            if blocks and reply["model"] != SYNTHETIC:
                self._texts += blocks
                self._is_whole = False
        elif self.is_on and message["type"] == "result":
            self.give_up()
            is_text = message.get("result") and "structured_output" not in message
            if self._answer is not None and is_text and not message["is_error"]:
                message["result"] = self._answer
            self._answer = None

    def heard(self, batch: Hook | HookStart) -> None:
        key = batch.input["message_id"], batch.input["index"]
        if isinstance(batch, HookStart):
            self.running, self._is_whole = self.running + 1, batch.input["final"]
            self._batches[key] = None
        else:
            self.running, self._batches[key] = max(0, self.running - 1), batch

    def give_up(self) -> None:
        if self.running:
            for block in self._texts:
                block["text"] = ""
        self.running, self._is_whole = 0, True
        self.finish()

    def finish(self) -> bool:
        """False while hooks are at work. A batch may span blocks: the first gets all the text."""
        if self.running or not self._is_whole:
            return False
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
        return True
