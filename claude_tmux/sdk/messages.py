"""Print mode's messages as classes, with the official SDK's names and fields."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar

from claude_tmux.codec import Json, snake_case

T = TypeVar("T")


@dataclass
class TextBlock:
    text: str


@dataclass
class ThinkingBlock:
    thinking: str
    signature: str


@dataclass
class ToolUseBlock:
    id: str
    name: str
    input: Json


@dataclass
class ToolResultBlock:
    tool_use_id: str
    content: str | list[Json] | None = None
    is_error: bool | None = None


@dataclass
class ServerToolUseBlock:
    """A call of a tool that the API runs itself."""

    id: str
    name: str
    input: Json


@dataclass
class ServerToolResultBlock:
    tool_use_id: str
    content: Json


ContentBlock = (
    TextBlock
    | ThinkingBlock
    | ToolUseBlock
    | ToolResultBlock
    | ServerToolUseBlock
    | ServerToolResultBlock
)


@dataclass
class UserMessage:
    """A tool's result, or a prompt that is being replayed."""

    content: str | list[ContentBlock]
    uuid: str | None = None
    parent_tool_use_id: str | None = None
    tool_use_result: Any = None
    origin: Json | None = None


@dataclass
class AssistantMessage:
    """A block of a response. The blocks of one response share a `message_id`."""

    content: list[ContentBlock]
    model: str
    parent_tool_use_id: str | None = None
    error: str | None = None
    usage: Json | None = None
    message_id: str | None = None
    stop_reason: str | None = None
    session_id: str | None = None
    uuid: str | None = None
    user_message_uuid: str | None = None
    user_message_uuids: list[str] | None = None


@dataclass
class SystemMessage:
    """A notice, such as the `init` that opens each turn. `data` is all of it."""

    subtype: str
    data: Json


@dataclass
class TaskStartedMessage(SystemMessage):
    task_id: str
    description: str
    uuid: str
    session_id: str
    tool_use_id: str | None = None
    task_type: str | None = None


@dataclass
class TaskProgressMessage(SystemMessage):
    task_id: str
    description: str
    usage: Json
    uuid: str
    session_id: str
    tool_use_id: str | None = None
    last_tool_name: str | None = None


@dataclass
class TaskUpdatedMessage(SystemMessage):
    task_id: str
    patch: Json
    status: str | None = None
    session_id: str | None = None
    uuid: str | None = None


@dataclass
class TaskNotificationMessage(SystemMessage):
    """A task has ended."""

    task_id: str
    status: str
    output_file: str
    summary: str
    uuid: str
    session_id: str
    tool_use_id: str | None = None
    usage: Json | None = None


@dataclass
class HookEventMessage(SystemMessage):
    hook_event_name: str = ""
    session_id: str | None = None
    uuid: str | None = None


@dataclass
class ResultMessage:
    """The end of a turn."""

    subtype: str
    duration_ms: int
    duration_api_ms: int
    is_error: bool
    num_turns: int
    session_id: str
    stop_reason: str | None = None
    total_cost_usd: float | None = None
    usage: Json | None = None
    result: str | None = None
    structured_output: Any = None
    model_usage: dict[str, Json] | None = None
    permission_denials: list[Any] | None = None
    deferred_tool_use: Any = None
    errors: list[str] | None = None
    api_error_status: int | None = None
    uuid: str | None = None
    terminal_reason: str | None = None
    origin: Json | None = None
    user_message_uuid: str | None = None
    user_message_uuids: list[str] | None = None


@dataclass
class StreamEvent:
    """One of the API's own events, under `include_partial_messages`."""

    uuid: str
    session_id: str
    event: Json
    parent_tool_use_id: str | None = None
    user_message_uuid: str | None = None
    user_message_uuids: list[str] | None = None


@dataclass
class RateLimitInfo:
    status: str
    resets_at: int | None = None
    rate_limit_type: str | None = None
    utilization: float | None = None
    overage_status: str | None = None
    overage_resets_at: int | None = None
    overage_disabled_reason: str | None = None
    raw: Json = field(default_factory=dict)


@dataclass
class RateLimitEvent:
    """A usage limit has refused a request."""

    rate_limit_info: RateLimitInfo
    uuid: str
    session_id: str


@dataclass
class ConversationResetMessage:
    new_conversation_id: str
    uuid: str
    session_id: str


Message = (
    UserMessage
    | AssistantMessage
    | SystemMessage
    | ResultMessage
    | StreamEvent
    | RateLimitEvent
    | ConversationResetMessage
)

_BLOCKS: dict[str, type[ContentBlock]] = {
    "text": TextBlock,
    "thinking": ThinkingBlock,
    "tool_use": ToolUseBlock,
    "tool_result": ToolResultBlock,
    "server_tool_use": ServerToolUseBlock,
    "advisor_tool_result": ServerToolResultBlock,
}
_NOTICES: dict[str, type[SystemMessage]] = {
    "task_started": TaskStartedMessage,
    "task_progress": TaskProgressMessage,
    "task_updated": TaskUpdatedMessage,
    "task_notification": TaskNotificationMessage,
    "hook_started": HookEventMessage,
    "hook_response": HookEventMessage,
}


def parse(data: Json) -> Message | None:
    """The message as a class, or None if it is of a kind that has none."""
    match data:
        case {"type": "assistant", "message": body}:
            content = _blocks(body["content"])
            return build(AssistantMessage, data | body, content=content, message_id=body["id"])
        case {"type": "user", "message": {"content": given}}:
            prompt = given if isinstance(given, str) else _blocks(given)
            return build(UserMessage, data, content=prompt)
        case {"type": "system", "sdk_host_only": True}:
            return None
        case {"type": "system", "subtype": subtype}:
            kind, event = _NOTICES.get(subtype, SystemMessage), data.get("hook_event")
            status = data.get("patch", data).get("status")
            return build(kind, data, data=data, status=status, hook_event_name=event)
        case {"type": "result"}:
            return build(ResultMessage, data, model_usage=data.get("modelUsage"))
        case {"type": "stream_event"}:
            return build(StreamEvent, data)
        case {"type": "rate_limit_event", "rate_limit_info": raw}:
            info = build(RateLimitInfo, snake_case(raw), raw=raw)
            return build(RateLimitEvent, data, rate_limit_info=info)
        case {"type": "conversation_reset"}:
            return build(ConversationResetMessage, data)
    return None


def build(kind: type[T], data: Json, /, **more: object) -> T:
    """A dataclass, from those of the values that it has fields for."""
    known = vars(kind)["__dataclass_fields__"]
    return kind(**{name: value for name, value in (data | more).items() if name in known})


def _blocks(content: list[Json]) -> list[ContentBlock]:
    return [build(_BLOCKS[block["type"]], block) for block in content if block["type"] in _BLOCKS]
