"""The conversation's rows, as print mode's `assistant`, `user` and `system` messages."""

from __future__ import annotations

from collections.abc import Iterator

from claude_tmux.codec import Json
from claude_tmux.names import new_id
from claude_tmux.rules.events import Message, Origin, Row, Spawn
from claude_tmux.rules.structured import as_in_print_mode

SYNTHETIC = "<synthetic>"  # in place of a model, on text that Claude Code wrote itself

_NOTICES = {
    "api_error": "api_retry",
    "compact_boundary": "compact_boundary",
    "informational": "informational",
    "model_fallback": "model_fallback",
}


def assistant(row: Row, response_id: str | None) -> Json:
    message = {
        "id": response_id,
        "type": "message",
        "role": "assistant",
        "model": row.origin.model,
        "content": [as_in_print_mode(block) for block in row.message.content],
        "stop_reason": None,
        "stop_sequence": None,
    }
    if "usage" in row.response:
        message["usage"] = row.response["usage"]
    return {"type": "assistant", "message": message, "parent_tool_use_id": None, "uuid": row.uuid}


def user(row: Row, tool_result: object = None) -> Json:
    content = {"role": "user", "content": row.message.content}
    message: Json = {"type": "user", "message": content, "parent_tool_use_id": None}
    if tool_result is not None:
        message["tool_use_result"] = tool_result
    if row.message.is_meta:
        message["isSynthetic"] = True
    return message | {"uuid": row.uuid}


def local_reply(text: str) -> Json:
    message = Message("assistant", content=[{"type": "text", "text": text}])
    return assistant(Row("response", message, origin=Origin(model=SYNTHETIC)), new_id())


def of_subagent(row: Row, spawn: Spawn | None, with_text: bool) -> Iterator[Json]:
    """Print mode shows a subagent's prompt and tools, and its words only if asked to."""
    if spawn is None:
        return  # a loop of Claude Code's own, such as a compaction's
    kinds = {block["type"] for block in row.message.content}
    parent = {"parent_tool_use_id": spawn.tool_use_id, "agent_id": spawn.agent}
    parent |= {"subagent_type": spawn.subagent_type, "task_description": spawn.description}
    if row.message.type == "user" and not (row.door == "prompt" and spawn.background):
        yield user(row) | parent
    elif row.message.type == "assistant" and (with_text or "tool_use" in kinds):
        yield assistant(row, f"msg_{row.uuid.replace('-', '')}") | parent


def notice(row: Row) -> Iterator[Json]:
    if subtype := _NOTICES.get(row.message.name):
        content = {"content": row.message.text} if row.message.text else {}
        yield {"type": "system", "subtype": subtype, **content, "uuid": row.uuid}


def denied(denial: Json, result: Json) -> Json:
    call = {"tool_name": denial["tool_name"], "tool_use_id": denial["tool_use_id"]}
    return {"type": "system", "subtype": "permission_denied", **call, "message": result["content"]}
