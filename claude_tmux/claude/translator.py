"""Turns a transcript's records into the events that the relay would have sent."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from claude_tmux.claude import transcript as records
from claude_tmux.codec import Json
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import as_checked, is_interruption
from claude_tmux.rules.usage import counts


class Translator:
    def __init__(self, mode: str) -> None:
        self.began = False
        self._mode = mode
        self._in_turn = self._announced = False
        self._version: str | None = None
        self._calls: dict[str, Json] = {}
        self._responses: list[records.Message] = []

    def translate(self, record: records.Record, since: float) -> Iterator[ev.Event]:
        at = record.at
        if record.is_sidechain or at < int(since * 1000):  # a fork begins with a copy of the past
            return
        match record:
            case records.User():
                yield from self._user(record, at)
            case records.Assistant() if self._in_turn:
                yield from self._assistant(record, at)
            case records.System(subtype="turn_duration") if self._in_turn:
                yield ev.Hook("Stop", at=at)
                yield from self._end("answer", at)
            case records.System(prevent_continuation=True) if not self.began:
                self.began = True
                yield ev.Submitted(record.content, at=at)
            case records.System() if self._in_turn:
                yield _row("notice", "system", record.content, record, at, record.subtype)
            case records.QueueOperation():
                yield _row("queue", "user", record.content, record, at)
            case records.Attachment(attachment=records.Attachment.Payload("prompt_as_file")):
                yield from self._announce(None, at)
                yield ev.Oversized(at=at)
                yield from self._end("aborted", at)
            case records.Attachment(attachment=queued) if isinstance(queued.prompt, str):
                yield _row("delivery", "attachment", queued.prompt, record, at)

    def _user(self, record: records.User, at: int) -> Iterator[ev.Event]:
        blocks = record.message.blocks
        message = ev.Message("user", content=blocks, is_meta=record.is_meta)
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if not self._in_turn:
            if record.is_meta or not record.permission_mode:
                return  # not a prompt, but a repair of the conversation that is being resumed
            self.began = self._in_turn = True
            self._announced, self._version = False, record.version
            origin = ev.Origin(record.origin.get("kind", ""))
            yield ev.Row("prompt", message, record.uuid, origin, at=at)
            return
        yield from self._announce(None, at)
        for call in results:
            tool = self._calls.pop(call, {})
            if record.tool_denial_kind:
                yield replace(as_checked({"id": call} | tool, record.cwd), at=at)
            yield ev.ToolDone(call, record.tool_use_result, at=at)
        yield (row := ev.Row("tool-result" if results else "note", message, record.uuid, at=at))
        if is_interruption(row):
            yield from self._end("aborted", at)

    def _assistant(self, record: records.Assistant, at: int) -> Iterator[ev.Event]:
        message, failed = record.message, record.is_api_error_message
        yield from self._announce(None if failed else message.model, at)
        self._calls |= {b["id"]: b for b in message.blocks if b["type"] == "tool_use"}
        if not failed:
            self._responses.append(message)
        usage = counts(asdict(message.usage))
        response = {"id": message.id, "stop_reason": message.stop_reason, "usage": usage}
        content, origin = (
            ev.Message("assistant", content=message.blocks),
            ev.Origin(model=message.model or ""),
        )
        yield ev.Row(
            "response", content, record.uuid, origin, response, records.details(record), at=at
        )
        if failed:  # no `turn_duration` follows
            yield from self._end("error", at)

    def _announce(self, model: str | None, at: int) -> Iterator[ev.Event]:
        """Start the turn. We wait for its first response, since nothing else names the model."""
        if not self._announced:
            self._announced = True
            known = {"model": model, "claude_code_version": self._version}
            fields = {name: value for name, value in known.items() if value}
            yield ev.Described({**fields, "permissionMode": self._mode})
            yield ev.TurnStart(at=at)

    def _end(self, reason: str, at: int) -> Iterator[ev.Event]:
        yield from self._announce(None, at)
        responses, self._responses, self._in_turn = self._responses, [], False
        usage = records.tokens(responses) | {"model": responses[-1].model} if responses else None
        yield ev.TurnEnd(reason, usage, at=at)


def _row(
    door: str, kind: str, text: str, record: records.Record, at: int, name: str = ""
) -> ev.Row:
    message = ev.Message(kind, name, [{"type": "text", "text": text}])
    return ev.Row(door, message, record.uuid, details=records.details(record), at=at)
