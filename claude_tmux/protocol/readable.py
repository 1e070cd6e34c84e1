"""A conversation as text for a person. Nothing in it can give orders to a terminal."""

from __future__ import annotations

import re
import textwrap

from claude_tmux.codec import Json
from claude_tmux.protocol.question import gist

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RESULT_LINES, _WIDTH = 5, 200


def harmless(text: str) -> str:
    return _CONTROLS.sub("?", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return harmless(" ".join(text.split()))


def prompt(text: str) -> str:
    return textwrap.indent(harmless(text).strip("\n"), "> ", lambda _: True) + "\n\n"


def message(said: Json) -> str:
    """The main loop's replies, tool calls and outcomes. Anything else is empty."""
    match said:
        case {"parent_tool_use_id": str()} | {"isReplay": True}:
            return ""
        case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
            return harmless("".join(_block(block, role) for block in blocks))
        case {"type": "result", "errors": [error, *_]}:
            return harmless(f"! {error}\n\n")
    return ""


def _block(block: Json, role: str) -> str:
    match block:
        case {"type": "text", "text": str(text)} if role == "assistant":
            return text.strip("\n") + "\n\n"
        case {"type": "tool_use", "name": str(tool), "input": dict(arguments)}:
            return f"* {gist(tool, arguments, _WIDTH)}\n"
        case {"type": "tool_result"}:
            return _outcome(block)
    return ""


def _outcome(result: Json) -> str:
    content = result.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(each.get("text", f"[{each.get('type')}]") for each in content)
    lines = (("Failed: " if result.get("is_error") else "") + content).strip().split("\n")
    shown = [line[:_WIDTH] for line in lines[:_RESULT_LINES]]
    if more := len(lines) - len(shown):
        shown.append(f"… and {more} more lines")
    return "".join(f"  | {line}\n" for line in shown) + "\n"
