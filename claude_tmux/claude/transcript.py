"""Reading a conversation's JSONL file. Its format is unstable, so we skip the unknown."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from claude_tmux.claude.history import holds, tail
from claude_tmux.codec import Json, decode, present, snake_case
from claude_tmux.protocol import readable
from claude_tmux.rules.events import Exited, Spent
from claude_tmux.rules.usage import TOKENS

DEFERRED = "A hook deferred the call"  # our notice in the conversation, before the call's id
_DEFERRED_IN_PRINT_MODE = "hook_deferred_tool"
DETAILS = {
    "informational": ("level", "tag"),
    "compact_boundary": ("compact_metadata", "logical_parent_uuid"),
    "model_fallback": ("trigger", "original_model", "fallback_model"),
}
_BUFFER = 1024 * 1024  # lines are long, and the default makes many reads of each


class Record(msgspec.Struct, rename="camel", kw_only=True, tag_field="type", gc=False):
    uuid: str = ""
    parent_uuid: str | None = None
    timestamp: str = ""
    is_sidechain: bool = False
    agent_id: str | None = None

    @property
    def at(self) -> int:
        """Milliseconds since the epoch."""
        try:
            time = datetime.fromisoformat(self.timestamp.replace("Z", "+00:00"))
        except ValueError:
            return 0
        return round(time.timestamp() * 1000)


class Usage(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class Message(msgspec.Struct, gc=False):
    content: str | list[Json] = ""
    id: str = ""
    model: str | None = None
    stop_reason: str | None = None
    usage: Usage = msgspec.field(default_factory=Usage)

    @property
    def blocks(self) -> list[Json]:
        if isinstance(self.content, str):
            return [{"type": "text", "text": self.content}]
        return [block for block in self.content if "type" in block]


class Assistant(Record, tag="assistant"):
    message: Message
    is_api_error_message: bool = False
    request_id: str | None = None
    error: Any = None
    api_error: Any = None
    api_error_status: int | None = None
    api_error_type: Any = None
    api_error_params: Any = None


class User(Record, tag="user"):
    message: Message
    is_meta: bool = False
    permission_mode: str | None = None
    tool_use_result: Any = None
    tool_denial_kind: str | None = None
    permission_decision: Json = {}
    origin: Json = {}
    cwd: str = ""
    version: str | None = None
    is_compact_summary: bool = False

    @property
    def is_prompt(self) -> bool:
        return not self.is_meta and bool(self.permission_mode or self.origin)

    @property
    def is_deferral(self) -> bool:
        """With no relay, a denial stands for our notice."""
        return bool(self.tool_denial_kind) and str(self.tool_use_result).endswith(DEFERRED)


class System(Record, tag="system"):
    subtype: str = ""
    content: str = ""
    prevent_continuation: bool = False
    level: str | None = None
    tag: str | None = None
    compact_metadata: Any = None
    logical_parent_uuid: str | None = None
    trigger: Any = None
    original_model: str | None = None
    fallback_model: str | None = None


class Attachment(Record, tag="attachment"):
    class Payload(msgspec.Struct, gc=False):
        type: str = ""
        prompt: Any = None  # of a queued command
        call: str = msgspec.field(default="", name="toolUseID")

    attachment: Payload


class AgentStart(Record, tag="agent-start"):
    """A subagent's `.meta.json`, which lies beside its transcript."""

    tool_use_id: str = ""
    request_shape: str = "foreground"


class QueueOperation(Record, tag="queue-operation"):
    content: str = ""


class Request(Record, tag="api-request"):
    params: Json = {}


class CostState(Record, tag="cost-state"):
    """Written as Claude Code exits."""

    cost: float = msgspec.field(name="totalCostUSD")
    api_ms: float = msgspec.field(name="totalAPIDuration")
    model_usage: dict[str, Json] = {}


_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(
    Assistant | User | System | Attachment | QueueOperation | Request | CostState
)


def parse(line: bytes) -> Record | None:
    try:
        return decode(line, _DECODER)
    except msgspec.DecodeError:
        return None


def last(path: str, marker: bytes) -> Record | None:
    """The last record that holds `marker`, if it is near the end."""
    try:
        return parse(tail(path, marker) or b"")
    except OSError:
        return None


class Follower:
    """Reads the records that a file gains from `offset` on."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self._offset = offset

    def lines(self) -> Iterator[bytes]:
        """Those since the last call. A half-written one is left for the next."""
        if not os.path.exists(self.path):
            return
        with open(self.path, "rb", _BUFFER) as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                yield line

    def read(self) -> Iterator[Record]:
        return filter(None, map(parse, self.lines()))


def details(record: Record) -> Json:
    """What print mode's message says of an error or a notice, and the relay's row does not."""
    fields = ("error", "api_error", "api_error_status", "api_error_type", "api_error_params")
    if isinstance(record, Assistant):
        error = {name: getattr(record, name) for name in (*fields, "is_api_error_message")}
        return present(
            {"request_id": record.request_id} | (error if record.is_api_error_message else {})
        )
    names = DETAILS.get(record.subtype, ()) if isinstance(record, System) else ()
    return present({name: snake_case(getattr(record, name)) for name in names})


def ancestors(path: str, uuid: str) -> list[Record]:
    """A record, and those that lead to it, latest first."""
    by_uuid = {record.uuid: record for record in Follower(path).read() if record.uuid}
    chain = []
    while record := by_uuid.pop(uuid, None):
        chain.append(record)
        uuid = record.parent_uuid or ""
    return chain


def as_text(path: str, before: float = float("inf")) -> Iterator[str]:
    """The conversation up to a time, for a person to read."""
    prompt = ""  # waits for its reply, since one that was parked bears the placeholder's time
    for record in Follower(path).read():
        if record.is_sidechain or record.at + 1 > before * 1000:
            continue
        match record:
            case User(is_prompt=True):
                yield prompt
                prompt = readable.prompt("".join(b.get("text", "") for b in record.message.blocks))
            case Attachment(attachment=queued) if isinstance(queued.prompt, str):
                yield readable.prompt(queued.prompt)
            case User() | Assistant():
                role = "user" if isinstance(record, User) else "assistant"
                said = {"type": role, "message": {"content": record.message.blocks}}
                yield prompt + readable.message(said)
                prompt = ""
    if before == float("inf"):
        yield prompt


def max_output(path: str) -> dict[str, int]:
    """How long the response to the latest request could be, by its model."""
    request = last(path, b'{"type":"api-request",')
    params = request.params if isinstance(request, Request) else {}
    return (
        {params["model"]: params["max_tokens"]} if {"model", "max_tokens"} <= params.keys() else {}
    )


def deferred_call(path: str) -> Json | None:
    """The tool call that a hook deferred, here or in print mode, if the conversation ends there."""
    if not any(tail(path, mark.encode()) for mark in (DEFERRED, _DEFERRED_IN_PRINT_MODE)):
        return None
    calls: dict[str, Json] = {}
    deferred = ""
    for record in Follower(path).read():
        match record:
            case Assistant() if record.message.model != "<synthetic>":
                calls = {b["id"]: b for b in record.message.blocks if b["type"] == "tool_use"}
                deferred = ""
            case User() if record.permission_mode:  # a prompt
                deferred = ""
            case System() if DEFERRED in record.content:
                deferred = record.content.rpartition(" ")[2]
            case User() if record.is_deferral:
                deferred = record.message.blocks[0].get("tool_use_id", "")
            case Attachment() if record.attachment.type == _DEFERRED_IN_PRINT_MODE:
                deferred = record.attachment.call
    return calls.get(deferred)


def needs_a_new_process(path: str) -> bool:
    """Whether resuming the conversation takes more than loading it."""
    kinds = (b'{"type":"agent-setting"', b'{"type":"worktree-state"')
    has_planned = holds(path, b'"type":"plan_mode')  # loading it would bring that mode back
    return has_planned or any(tail(path, kind) for kind in kinds) or bool(deferred_call(path))


def spent(path: str) -> Spent | None:
    """What the conversation had spent when its last process ended."""
    state = last(path, b'{"type":"cost-state"')
    if isinstance(state, CostState):
        return Spent(state.cost, round(state.api_ms), state.model_usage)
    return None


def exited(path: str | None, turn_began: int | None) -> Exited:
    """`turn_began` is given for a turn that never ended."""
    if path is None:
        return Exited()
    usage = None
    if turn_began:
        replies = (r for r in Follower(path).read() if isinstance(r, Assistant))
        usage = tokens(reply.message for reply in replies if reply.at >= turn_began)
    return Exited(spent(path), usage, max_output(path))


def tokens(blocks: Iterable[Message]) -> Json:
    """Each block of a response repeats its usage."""
    responses = {message.id: message.usage for message in blocks}.values()
    return {name: sum(getattr(each, name) or 0 for each in responses) for name in TOKENS}
