"""Turns a transcript's records into the events that the relay would have sent."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from claude_tmux.claude import transcript as records
from claude_tmux.codec import Json
from claude_tmux.names import TASK_NOTIFICATION, new_id
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import SYNTHETIC, as_checked, is_interruption
from claude_tmux.rules.structured import MCP_TOOL
from claude_tmux.rules.usage import counts


class Translator:
    def __init__(self, mode: str) -> None:
        self.began = False
        self.model: str | None = None  # if a hook has named it
        self.is_attended = False  # prompts are a person's own
        self.has_failed = False  # the latest turn
        self.responses = 0  # so far
        self.seen: set[str] = set()  # the ids of all tool calls
        self.calls: dict[str, Json] = {}  # those with no result yet
        self._mode = mode
        self._in_turn = self._announced = self._is_prompt_over = False
        self.version: str | None = None
        self._notification: str | None = None  # that began this turn
        self._early: list[records.Record] = []
        self._responses: list[records.Message] = []

    def translate(self, record: records.Record, since: float) -> Iterator[ev.Event]:
        at = record.at
        if record.is_sidechain or at < int(since * 1000):  # a fork begins with a copy of the past
            return
        match record:
            # A quick reply may be saved ahead of its prompt (2.1.280).
            case records.Assistant() if not self.began and (
                record.is_api_error_message or record.message.model != SYNTHETIC
            ):
                self._early.append(record)
            case records.User(is_prompt=False) | records.System() if self._early:
                self._early.append(record)
            case records.User():
                early, self._early = self._early, []
                yield from self._user(record, at)
                for each in early:
                    yield from self.translate(each, since)
            case records.Assistant() if self._in_turn:
                yield from self._assistant(record, at)
            case records.System(subtype="turn_duration") if self._in_turn:
                yield ev.Hook("Stop", at=at)
                yield from self._end("answer", at)
            case records.System(prevent_continuation=True) if not self._announced:
                self.began, self._in_turn = True, False
                if self._notification is None:
                    yield from self._describe(self.model)
                    yield ev.Submitted(record.content, at=at)
                else:
                    yield ev.Dropped(self._notification, record.content, at=at)
            case records.System() if self._in_turn:
                yield _row("notice", "system", record.content, record, at, record.subtype)
            case records.QueueOperation():
                yield _row("queue", "user", record.content, record, at)
            case records.Attachment(attachment=records.Attachment.Payload("prompt_as_file")):
                yield from self._announce(None, at)
                yield ev.Oversized(at=at)
                yield from self._end("aborted", at)
            case records.Attachment(
                attachment=records.Attachment.Payload("hook_stopped_continuation")
            ):
                yield _row("hook-context", "attachment", "", record, at, record.attachment.type)
            case records.Attachment(attachment=queued) if isinstance(queued.prompt, str):
                yield _row("delivery", "attachment", queued.prompt, record, at)

    def _user(self, record: records.User, at: int) -> Iterator[ev.Event]:
        blocks = record.message.blocks
        match blocks:  # print mode's tool for structured output gives a plain string
            case [{"tool_use_id": call, "content": [{"text": text}]} as block] if (
                self.calls.get(call, {}).get("name") == MCP_TOOL
            ):
                blocks, record.tool_use_result = [block | {"content": text}], text
        message = ev.Message("user", content=blocks, is_meta=record.is_meta)
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if not self._in_turn:
            if not record.is_prompt:
                return  # a repair of the conversation that is being resumed
            self.began = self._in_turn = True
            self._announced, self.version = False, record.version
            origin = ev.Origin(record.origin.get("kind", ""))
            is_typed = self.is_attended and origin.kind == "human"
            yield ev.Row("prompt", message, record.uuid, origin, is_typed=is_typed, at=at)
            self._is_prompt_over = False
            self._notification = message.text if origin.kind == TASK_NOTIFICATION else None
            return
        if record.is_meta and not self._is_prompt_over:
            return  # a skill's text
        yield from self._announce(None, at)
        if record.origin.get("kind") == TASK_NOTIFICATION:  # of a skill that has forked
            yield ev.Row("delivery", replace(message, type="attachment"), record.uuid, at=at)
            return
        for call in results:
            tool, outcome = self.calls.pop(call, {}), record.tool_use_result
            if record.tool_denial_kind:
                by_hook = record.permission_decision.get("reasonCode") == "hook:PreToolUse"
                check = as_checked({"id": call} | tool, record.cwd)
                yield replace(check, hook="PreToolUse" * by_hook, at=at)
            if isinstance(outcome, dict) and outcome.get("status") == "async_launched":
                yield from _spawn(call, tool.get("input", {}), outcome, at)
            yield ev.ToolDone(call, record.tool_use_result, at=at)
        yield (row := ev.Row("tool-result" if results else "note", message, record.uuid, at=at))
        if is_interruption(row):
            yield from self._end("aborted", at)

    def _assistant(self, record: records.Assistant, at: int) -> Iterator[ev.Event]:
        self._is_prompt_over = True
        message, failed = record.message, record.is_api_error_message
        yield from self._announce(None if failed else message.model, at)
        self.calls |= {b["id"]: b for b in message.blocks if b["type"] == "tool_use"}
        self.seen |= self.calls.keys()
        if not failed:
            self.responses += not (self._responses and self._responses[-1].id == message.id)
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

    def caught_up(self) -> Iterator[ev.Event]:
        """There are no more records for now, so no hook has stopped the prompt."""
        if self._in_turn and self.model:
            yield from self._announce(self.model, ev.now())

    def _describe(self, model: str | None) -> Iterator[ev.Event]:
        known = {"model": self.model or model, "claude_code_version": self.version}
        fields = {name: value for name, value in known.items() if value}
        yield ev.Described({**fields, "permissionMode": self._mode})

    def _announce(self, model: str | None, at: int) -> Iterator[ev.Event]:
        """Start the turn, once a hook or its first response has named the model."""
        if not self._announced:
            self._announced = True
            yield from self._describe(model)
            yield ev.TurnStart(new_id(), at=at)

    def _end(self, reason: str, at: int) -> Iterator[ev.Event]:
        yield from self._announce(None, at)
        self.has_failed = reason == "error"
        responses, self._responses, self._in_turn = self._responses, [], False
        usage = records.tokens(responses) | {"model": responses[-1].model} if responses else None
        yield ev.TurnEnd(reason, usage, at=at)


def _spawn(call: str, arguments: Json, outcome: Json, at: int) -> Iterator[ev.Event]:
    if agent := outcome.get("agentId"):
        prompt, gist, kind = (
            arguments.get(n, "") for n in ("prompt", "description", "subagent_type")
        )
        yield ev.Spawn(call, prompt, gist, True, kind, agent=agent, at=at)


def _row(
    door: str, kind: str, text: str, record: records.Record, at: int, name: str = ""
) -> ev.Row:
    message = ev.Message(kind, name, [{"type": "text", "text": text}])
    return ev.Row(door, message, record.uuid, details=records.details(record), at=at)
