"""`--include-partial-messages`: the API's stream events, rebuilt from the relay's chunks.

The relay sees deltas, but not where a message or a block starts and stops.
"""

from __future__ import annotations

from collections.abc import Iterator

from claude_tmux.codec import Json
from claude_tmux.rules.events import Chunk, Step
from claude_tmux.rules.structured import as_in_print_mode
from claude_tmux.rules.usage import counts


class Partials:
    def __init__(self) -> None:
        self._unstarted: Json | None = None
        self._asked_at = 0
        self._open: int | None = None  # the index of the block that is streaming

    def request(self, response_id: str, step: Step) -> None:
        self._open, self._asked_at = None, step.at
        self._unstarted = {"id": response_id, "type": "message", "role": "assistant"}
        self._unstarted |= {"model": step.model, "content": [], "usage": counts({})}
        self._unstarted |= {"stop_reason": None, "stop_sequence": None}

    def chunk(self, chunk: Chunk) -> Iterator[Json]:
        if self._unstarted:
            yield _event("message_start", message=self._unstarted) | {
                "ttft_ms": chunk.at - self._asked_at
            }
            self._unstarted = None
        match chunk.kind:
            case "text":
                yield from self._start(chunk, {"type": "text", "text": ""})
                yield self._delta("text_delta", text=chunk.text)
            case "thinking":
                yield from self._start(chunk, {"type": "thinking", "thinking": "", "signature": ""})
                yield self._delta("thinking_delta", thinking=chunk.text)
            case "tool":
                block = {"type": "tool_use", "id": chunk.call, "name": chunk.name, "input": {}}
                yield from self._start(chunk, as_in_print_mode(block))
            case "input":
                yield self._delta("input_json_delta", partial_json=chunk.json)
            case "stop":
                yield from self._stop()
                ending = {"stop_reason": chunk.stop_reason, "stop_sequence": None}
                yield _event("message_delta", delta=ending, usage=counts(chunk.usage or {}))
                yield _event("message_stop")

    def around(self, whole: Json) -> Iterator[Json]:
        """Print mode sends a whole block between its last delta and its stop."""
        for block in whole["message"]["content"]:
            if self._open is not None and "signature" in block:
                yield self._delta("signature_delta", signature=block["signature"])
        yield whole
        yield from self._stop()

    def _start(self, chunk: Chunk, block: Json) -> Iterator[Json]:
        if self._open != chunk.index:
            yield from self._stop()
            self._open = chunk.index
            yield _event("content_block_start", index=chunk.index, content_block=block)

    def _delta(self, kind: str, **fields: str) -> Json:
        return _event("content_block_delta", index=self._open, delta={"type": kind, **fields})

    def _stop(self) -> Iterator[Json]:
        if self._open is not None:
            yield _event("content_block_stop", index=self._open)
            self._open = None


def _event(kind: str, **fields: object) -> Json:
    return {"type": "stream_event", "event": {"type": kind, **fields}, "parent_tool_use_id": None}
