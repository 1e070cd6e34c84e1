"""A user's program, for mypy --strict. Each `type: ignore` marks a mistake that it must catch."""

from pathlib import Path
from typing import Any

import claude_tmux
from claude_tmux import (
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    ResultError,
    TextBlock,
    ToolPermissionContext,
    create_sdk_mcp_server,
    query,
    tool,
)


async def approve(name: str, given: dict[str, Any], _: ToolPermissionContext) -> PermissionResult:
    return PermissionResultAllow(updated_input=given)


async def guard(event: HookInput, call: str | None, context: HookContext) -> HookJSONOutput:
    if event["hook_event_name"] == "PreToolUse" and event["tool_name"] == "Bash":
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}
    return {"continue_": True}


@tool("greet", "Greets", {"name": str})
async def greet(given: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": given["name"]}]}


options = ClaudeAgentOptions(
    cwd=Path(),
    can_use_tool=approve,
    hooks={"PreToolUse": [HookMatcher("Bash", [guard])]},
    mcp_servers={"own": create_sdk_mcp_server("own", tools=[greet]), "other": {"command": "x"}},
    system_prompt={"type": "preset", "preset": "claude_code"},
)


async def talk() -> str | int | None:
    async for message in query(prompt="hi", options=options):
        if isinstance(message, AssistantMessage):
            return "".join(block.text for block in message.content if isinstance(block, TextBlock))
    try:
        async with ClaudeSDKClient(options) as client:
            return (await client.run("hi")).result
    except ResultError as error:
        return error.api_error_status


def mistakes() -> int:
    ClaudeAgentOptions(modle="m")  # type: ignore[call-arg]
    ClaudeAgentOptions(permission_mode="yolo")  # type: ignore[arg-type]
    claude_tmux.Nonsense()  # type: ignore[attr-defined]
    return claude_tmux.run("hi").result  # type: ignore[return-value]
