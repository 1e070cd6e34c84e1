"""What the stand-in model says: replies, and the blocks that they are made of."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Thinking:
    """A block of extended thinking."""

    text: str


@dataclass
class ToolUse:
    """A call of a tool, such as `ToolUse("Bash", {"command": "ls"})`."""

    name: str
    input: dict[str, Any] = field(default_factory=dict)


@dataclass
class Pause:
    """A silence in the stream: for so many seconds, or until the event is set."""

    until: float | threading.Event


@dataclass
class Cut:
    """The start of a text block, after which, and after any `pause`, the connection is lost."""

    text: str
    pause: Pause | None = None


Block = str | Thinking | ToolUse | Pause | Cut


class Reply:
    """One response of the model. It stops for `tool_use` if it calls a tool.

    `fields` replace those of the API's message, as a gateway might.
    """

    def __init__(
        self,
        *blocks: Block,
        stop_reason: str | None = None,
        input_tokens: int = 100,
        output_tokens: int = 10,
        **fields: object,
    ) -> None:
        calls_tools = any(isinstance(block, ToolUse) for block in blocks)
        self.blocks = blocks
        self.stop_reason = stop_reason or ("tool_use" if calls_tools else "end_turn")
        self.input_tokens = input_tokens
        self.output_tokens = output_tokens
        self.fields = fields


@dataclass
class Failure:
    """An HTTP error in place of a reply."""

    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    """A request that reached the stand-in."""

    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def blocks(self) -> list[dict[str, Any]]:
        """The content blocks of the newest user message."""
        content = [m for m in self.body["messages"] if m["role"] == "user"][-1]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)

    @property
    def prompt(self) -> str:
        """The last text in the newest user message, which is where Claude Code puts a prompt."""
        return next((b["text"] for b in reversed(self.blocks) if b["type"] == "text"), "")

    @property
    def tool_results(self) -> list[dict[str, Any]]:
        return [block for block in self.blocks if block["type"] == "tool_result"]

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [tool["name"] for tool in self.body.get("tools", [])]


Answer = Block | Reply | Failure
Step = Answer | Callable[[Request], Answer]
