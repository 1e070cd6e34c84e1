"""Turns a transcript's records into the events that the relay would have sent."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from claude_tmux.claude import transcript as records
from claude_tmux.codec import Json
from claude_tmux.names import TASK_NOTIFICATION, new_id
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import SYNTHETIC, as_checked, is_interruption
from claude_tmux.rules.structured import MCP_TOOL
from claude_tmux.rules.usage import counts

_OUTPUT = re.compile(r"(?s)<local-command-std(out|err)>(.*)</local-command-std(?:out|err)>")


class Translator:
    def __init__(self, mode: str) -> None:
        self.began = False
        self.model: str | None = None  # if a hook has named it
        self.is_attended = False  # prompts are a person's own
        self.awaits_output = False  # of a built-in command, which starts no turn
        self.cost: float | None = None  # at the end of the turn, if the status line has told it
        self.agents: dict[str, list[records.Message]] = {}  # each subagent's responses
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
        if isinstance(record, records.AgentStart):
            is_background = record.request_shape != "foreground"
            yield from self._spawn(record.tool_use_id, record.agent_id, is_background, ev.now())
        if record.agent_id in self.agents:
            yield from self._of_subagent(record, record.agent_id, at)
        if record.is_sidechain or at < int(since * 1000):  # a fork begins with a copy of the past
            return
        match record:
            case records.User() | records.System() if self.awaits_output:
                yield from self._of_command(record, at)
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
                if record.subtype == "model_fallback":
                    yield from self._announce(record.original_model, at)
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
        yield from self._results(record, message, at)
        if is_interruption(ev.Row("note", message)):
            yield from self._end("aborted", at)

    def _results(self, record: records.User, message: ev.Message, at: int) -> Iterator[ev.Event]:
        agent, outcome = record.agent_id, record.tool_use_result
        results = [b["tool_use_id"] for b in message.content if b["type"] == "tool_result"]
        for call in results:
            match outcome:
                case {"status": "async_launched", "agentId": str(child)}:
                    yield from self._spawn(call, child, True, at)
                case {"status": "completed", "agentId": str(child)} if self.agents.get(child):
                    last = self.agents[child][-1]
                    answer = "".join(block.get("text", "") for block in last.blocks)
                    yield ev.TurnEnd(
                        "answer", _usage(self.agents[child]), answer=answer, agent=child, at=at
                    )
            tool = self.calls.pop(call, {})
            if record.tool_denial_kind and not record.is_deferral:
                by_hook = record.permission_decision.get("reasonCode") == "hook:PreToolUse"
                check = as_checked({"id": call} | tool, record.cwd)
                yield replace(check, hook="PreToolUse" * by_hook, agent=agent, at=at)
            yield ev.ToolDone(call, outcome, agent=agent, at=at)
        door = "tool-result" if results else "prompt" if agent else "note"
        yield ev.Row(door, message, record.uuid, agent=agent, at=at)

    def _spawn(
        self, call: str, agent: str | None, is_background: bool, at: int
    ) -> Iterator[ev.Event]:
        if agent and agent not in self.agents:
            self.agents[agent], given = [], self.calls.get(call, {}).get("input", {})
            prompt, gist, kind = (
                given.get(n, "") for n in ("prompt", "description", "subagent_type")
            )
            yield ev.Spawn(call, prompt, gist, is_background, kind, agent=agent, at=at)

    def _of_subagent(self, record: records.Record, agent: str, at: int) -> Iterator[ev.Event]:
        if isinstance(record, records.User) and not record.is_meta:
            yield from self._results(record, ev.Message("user", content=record.message.blocks), at)
        elif isinstance(record, records.Assistant):
            self.agents[agent].append(record.message)
            yield self._response(record, at)
            yield ev.StepEnd(asdict(record.message.usage), agent=agent, at=at)

    def _of_command(self, record: records.User | records.System, at: int) -> Iterator[ev.Event]:
        if isinstance(record, records.System):
            text, kind, name = record.content, "system", record.subtype
        else:
            text, kind, name = ev.Message(content=record.message.blocks).text, "user", ""
        output = _OUTPUT.fullmatch(text)
        has_failed = output and output[1] == "err"
        if name == "compact_boundary":
            yield from (ev.Compaction(), ev.Compaction("success"))
        if (
            name == "compact_boundary"
            or (output and not has_failed)
            or getattr(record, "is_compact_summary", False)
        ):
            yield _row("compaction", kind, text, record, at, name)
        if output:
            yield from self.answered(output[2] if has_failed else "", at)

    def answered(self, text: str, at: int) -> Iterator[ev.Event]:
        """A command is over, and has started no turn."""
        self.began, self.awaits_output = True, False
        yield from self._describe(None)
        yield ev.CommandRan(text, True, self.cost, at=at)

    def _assistant(self, record: records.Assistant, at: int) -> Iterator[ev.Event]:
        self._is_prompt_over = True
        message, failed = record.message, record.is_api_error_message
        yield from self._announce(None if failed else message.model, at)
        if not failed:
            self.responses += not (self._responses and self._responses[-1].id == message.id)
            self._responses.append(message)
        yield self._response(record, at)
        if failed:  # no `turn_duration` follows
            yield from self._end("error", at)

    def _response(self, record: records.Assistant, at: int) -> ev.Row:
        message = record.message
        self.calls |= {b["id"]: b for b in message.blocks if b["type"] == "tool_use"}
        self.seen |= self.calls.keys()
        usage = counts(asdict(message.usage))
        return ev.Row(
            "response",
            ev.Message("assistant", content=message.blocks),
            record.uuid,
            ev.Origin(model=message.model or ""),
            {"id": message.id, "stop_reason": message.stop_reason, "usage": usage},
            records.details(record),
            agent=record.agent_id,
            at=at,
        )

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
        cost, self.cost = self.cost, None
        yield ev.TurnEnd(reason, _usage(responses), cost, at=at)


def _usage(responses: list[records.Message]) -> Json | None:
    return records.tokens(responses) | {"model": responses[-1].model} if responses else None


def _row(
    door: str, kind: str, text: str, record: records.Record, at: int, name: str = ""
) -> ev.Row:
    message = ev.Message(kind, name, [{"type": "text", "text": text}])
    return ev.Row(door, message, record.uuid, details=records.details(record), at=at)
