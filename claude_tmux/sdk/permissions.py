"""The `can_use_tool` callback: what it is given, and what it may answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from claude_tmux.codec import Json, present
from claude_tmux.errors import UsageError
from claude_tmux.sdk.messages import build

PermissionMode = Literal["default", "acceptEdits", "plan", "bypassPermissions", "dontAsk", "auto"]


@dataclass
class PermissionRuleValue:
    tool_name: str
    rule_content: str | None = None


@dataclass
class PermissionUpdate:
    """A change to what is permitted. With no `destination`, it is for this session only."""

    type: Literal[
        "addRules", "replaceRules", "removeRules", "setMode", "addDirectories", "removeDirectories"
    ]
    rules: list[PermissionRuleValue] | None = None
    behavior: Literal["allow", "deny", "ask"] | None = None
    mode: PermissionMode | None = None
    directories: list[str] | None = None
    destination: Literal["userSettings", "projectSettings", "localSettings", "session"] | None = (
        None
    )

    def to_dict(self) -> Json:
        rules = [
            present({"toolName": rule.tool_name, "ruleContent": rule.rule_content})
            for rule in self.rules or []
        ]
        spelled = {"rules": None if self.rules is None else rules}
        return present(vars(self) | spelled | {"destination": self.destination or "session"})

    @classmethod
    def from_dict(cls, data: Json) -> PermissionUpdate:
        rules = data.get("rules") and [
            PermissionRuleValue(rule["toolName"], rule.get("ruleContent")) for rule in data["rules"]
        ]
        return build(cls, data, rules=rules)


@dataclass
class ToolPermissionContext:
    signal: Any = None
    suggestions: list[PermissionUpdate] = field(default_factory=list)
    tool_use_id: str | None = None
    agent_id: str | None = None
    blocked_path: str | None = None
    decision_reason: str | None = None
    title: str | None = None
    display_name: str | None = None
    description: str | None = None
    auto_mode_unchecked: bool = False


@dataclass
class PermissionResultAllow:
    behavior: Literal["allow"] = "allow"
    updated_input: Json | None = None
    updated_permissions: list[PermissionUpdate] | None = None


@dataclass
class PermissionResultDeny:
    behavior: Literal["deny"] = "deny"
    message: str = ""
    interrupt: bool = False


PermissionResult = PermissionResultAllow | PermissionResultDeny
CanUseTool = Callable[[str, Json, ToolPermissionContext], Awaitable[PermissionResult]]


async def decide(callback: CanUseTool, request: Json) -> Json:
    """Answer a `can_use_tool` request."""
    tool, offered = request["tool_name"], request.get("permission_suggestions", [])
    suggestions = [PermissionUpdate.from_dict(update) for update in offered]
    context = build(ToolPermissionContext, request, suggestions=suggestions)
    match await callback(tool, request["input"], context):
        case PermissionResultAllow(updated_input=arguments, updated_permissions=updates):
            changes = [update.to_dict() for update in updates or []]
            arguments = request["input"] if arguments is None else arguments
            return {"behavior": "allow", "updatedInput": arguments, "updatedPermissions": changes}
        case PermissionResultDeny(message=message, interrupt=interrupt):
            message = message if message.strip() else f"Permission to use {tool} has been denied."
            return {"behavior": "deny", "message": message, "interrupt": interrupt}
        case other:
            raise UsageError(
                f"can_use_tool returned {other!r}: "
                "return a PermissionResultAllow or a PermissionResultDeny"
            )
