"""Holding a response's messages back until they are what print mode would show.

A response's usage is known only at its end. And a MessageDisplay hook may replace its text, as to
redact it: interactive mode runs that hook on batches of lines, after it has stored them (2.1.358).
"""

from __future__ import annotations

from claude_tmux.codec import Json
from claude_tmux.rules import usage
from claude_tmux.rules.events import Event, Hook, HookStart, TurnEnd
from claude_tmux.rules.rows import SYNTHETIC

DISPLAY = "MessageDisplay"
Loop = str | None  # a subagent's id, or None for the main loop


class Held:
    """Keeps the order of each loop's messages, and a subagent's behind the call that began it."""

    def __init__(self) -> None:
        self.display = Display()
        self._queue: list[Json] = []
        self._usage: dict[Loop, Json] = {}  # of its latest response
        self._requesting: set[Loop] = set()
        self._later: list[Event] = []  # a turn's end and what follows, while hooks display it

    @property
    def calls(self) -> list[str]:
        """The tool calls that the client has yet to hear of."""
        return [call for message in self._queue for call in _calls(message)]

    def due(self, event: Event) -> list[Event]:
        """The events to act on now. A turn ends only once its text has been displayed."""
        if isinstance(event, Hook | HookStart) and event.name == DISPLAY:
            self.display.heard(event)
            if self.display.running:
                return [event]
            later, self._later = self._later, []
            return [event, *later]
        if self.display.running and (self._later or isinstance(event, TurnEnd)):
            self._later.append(event)
            return []
        return [event]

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

    def take(self, message: Json) -> list[Json]:
        """The messages that may go now. A delta never waits."""
        if message["type"] == "stream_event":
            return [*self.release(), message]
        self.display.take(message)
        self._queue.append(message)
        return self.release()

    def release(self) -> list[Json]:
        unfinished = self._requesting | (set() if self.display.finish() else {None})
        queue, self._queue, released = self._queue, [], []
        blocked: set[Loop] = set()
        calls: set[str] = set()
        for message in queue:
            loop = message.get("agent_id")
            is_unfinished = message["type"] == "assistant" and loop in unfinished
            if is_unfinished or loop in blocked or message.get("parent_tool_use_id") in calls:
                blocked.add(loop)
                calls.update(_calls(message))
                self._queue.append(message)
            else:
                released.append(message)
        return released

    def give_up(self) -> list[Json]:
        """All that is left, once no more events will come. Text that a hook still has is blank."""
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


def _calls(message: Json) -> list[str]:
    blocks = message["message"]["content"] if message["type"] == "assistant" else ()
    return [block["id"] for block in blocks if "id" in block]
