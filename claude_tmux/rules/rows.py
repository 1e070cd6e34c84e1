"""The conversation's rows, as print mode's `assistant`, `user` and `system` messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timezone
from os.path import join, normpath

from msgspec.structs import replace

from claude_tmux.codec import Json, present
from claude_tmux.names import new_id
from claude_tmux.rules.events import Message, Origin, Row, Spawn, ToolCheck
from claude_tmux.rules.structured import as_in_print_mode
from claude_tmux.rules.usage import counts

SYNTHETIC = "<synthetic>"  # in place of a model, on text that Claude Code wrote itself

_INTERRUPTED = "[Request interrupted by user"
_FOR_THE_SCREEN = re.compile(r"\x1b\[\d+m|\(\S+ to see full summary\)(\x1b\[\d+m|\n)*")
_NOTICES = {
    "api_error": "api_retry",
    "compact_boundary": "compact_boundary",
    "informational": "informational",
    "model_fallback": "model_fallback",
}

# Where an API error tells a person which keys to press, print mode has other advice (2.1.358).
_WORDING = {
    "Please run /login · API Error": "Failed to authenticate. API Error",
    "Run /model to pick": "Run --model to pick",
    "Run /compact, or go back and remove attachments · esc twice to go back": (
        "Remove older images or compact the conversation."
    ),
    "Run /compact, or double press esc to go back and remove attachments.": (  # 2.1.280
        "Remove older images or compact the conversation."
    ),
    "Double press esc to edit your last message, or try a different model with /model.": (
        "Try rephrasing the request in a new session or change your model."
    ),
    "You can learn more: ": "Learn more: ",
    "Send feedback with /feedback or learn more: ": "Learn more: ",
}


def timestamp(at: int) -> str:
    moment = datetime.fromtimestamp(at / 1000, timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local_time(at: int) -> str:
    return f"{datetime.fromtimestamp(at / 1000).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def as_print_mode_words_it(row: Row) -> Row:
    text = row.message.text
    for interactive, printed in _WORDING.items():
        text = text.replace(interactive, printed)
    return replace(row, message=replace(row.message, content=[{"type": "text", "text": text}]))


def assistant(row: Row, response_id: str | None) -> Json:
    message = {
        "id": response_id,
        "type": "message",
        "role": "assistant",
        "model": row.origin.model,
        "content": [as_in_print_mode(block) for block in row.message.content],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": row.response.get("usage") or counts({}),
        **dict.fromkeys(("container", "context_management", "diagnostics", "stop_details")),
    }
    if row.origin.model == SYNTHETIC:
        message |= {"stop_reason": "stop_sequence", "stop_sequence": "", "usage": counts({})}
    return {"type": "assistant", "message": message, **_envelope(row)}


def rate_limit(row: Row) -> Iterator[Json]:
    """What print mode says before the error of a usage limit."""
    if info := _limit(row):
        yield {"type": "rate_limit_event", "rate_limit_info": info}


def resets_at(row: Row) -> int:
    """When the usage limit in an error ends, in milliseconds, or 0."""
    return int(_limit(row).get("resetsAt") or 0) * 1000


def _limit(row: Row) -> Json:
    return row.details.get("api_error_params", {}).get("rate_limit_info") or {}


def user(row: Row, tool_result: object = None) -> Json:
    content = {"role": "user", "content": row.message.content}
    message: Json = {"type": "user", "message": content, **_envelope(row)}
    if tool_result is not None:
        message["tool_use_result"] = tool_result
    if row.message.is_meta or row.door == "compaction":
        message["isSynthetic"] = True
    return message


def _envelope(row: Row) -> Json:
    return {
        "parent_tool_use_id": None,
        "uuid": row.uuid,
        "timestamp": timestamp(row.at),
    } | row.details


def is_interruption(row: Row) -> bool:
    return row.message.type == "user" and row.message.text.startswith(_INTERRUPTED)


def refusal_of(result: Json) -> str | None:
    """`tool_use_result` for a call that was refused before it reached any tool."""
    text = result.get("content")
    if isinstance(text, str) and text.startswith("<tool_use_error>"):
        return text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    return None


def is_forbidden_path(result: Json) -> bool:
    """A rule on a file's path refuses a call before any permission check."""
    return "denied by your permission settings" in (refusal_of(result) or "")


def as_checked(call: Json, cwd: str) -> ToolCheck:
    """The check that a call did not get. It would have seen an absolute path."""
    given = dict(call.get("input", {}))
    if isinstance(path := given.get("file_path"), str):
        given["file_path"] = normpath(join(cwd, path))
    return ToolCheck(call["id"], call.get("name", ""), given)


def local_reply(text: str, at: int, stop_reason: str = "end_turn") -> Json:
    message = Message("assistant", content=[{"type": "text", "text": text}])
    reply = assistant(Row("response", message, origin=Origin(model=SYNTHETIC), at=at), new_id())
    if stop_reason == "end_turn":
        reply["message"] |= {"stop_reason": stop_reason, "stop_sequence": None}
    return reply


def of_subagent(row: Row, spawn: Spawn, with_text: bool) -> Iterator[Json]:
    """Print mode shows a subagent's prompt and tools, and its words only if asked to."""
    kinds = {block["type"] for block in row.message.content}
    parent = {"parent_tool_use_id": spawn.tool_use_id, "agent_id": spawn.agent}
    if spawn.subagent_type:
        parent |= {"subagent_type": spawn.subagent_type, "task_description": spawn.description}
    is_prompt = row.door == "prompt" and row.message.text == spawn.prompt
    if row.door == "tool-result":
        errors = [block for block in row.message.content if block.get("is_error")]
        said = errors and (refusal_of(errors[0]) or f"Error: {errors[0].get('content')}")
        yield user(row, said or None) | parent
    elif is_interruption(row) or (is_prompt and not spawn.background):
        yield user(row) | parent
    elif row.message.type == "assistant" and (with_text or spawn.background or "tool_use" in kinds):
        yield assistant(row, f"msg_{row.uuid.replace('-', '')}") | parent


def of_compact_command(row: Row) -> Iterator[Json]:
    """The boundary, the summary and the command's own output."""
    if row.message.type == "system":
        yield from notice(row)
        return
    text = _FOR_THE_SCREEN.sub("", row.message.text)
    is_output = text.startswith("<local-command-stdout>")
    kind = {"isReplay": True} if is_output else {"isReplay": False, "isSynthetic": True}
    yield {"type": "user", "message": {"role": "user", "content": text}, **_envelope(row), **kind}


def notice(row: Row) -> Iterator[Json]:
    if subtype := _NOTICES.get(row.message.name):
        content = {"content": row.message.text} if row.message.text else {}
        yield {"type": "system", "subtype": subtype, **content, "uuid": row.uuid} | row.details


def denied(check: ToolCheck, result: Json) -> Json:
    call = present(
        {"tool_name": check.tool, "tool_use_id": check.tool_use_id, "agent_id": check.agent}
    )
    return {"type": "system", "subtype": "permission_denied", **call, "message": result["content"]}
