"""Hook callbacks: what they are given, and what they may return."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from claude_tmux.codec import Json

if TYPE_CHECKING:
    from typing_extensions import NotRequired

HookEvent = Literal[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "UserPromptSubmit",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "Notification",
    "PermissionRequest",
]


class BaseHookInput(TypedDict):
    session_id: str
    transcript_path: str
    cwd: str
    permission_mode: NotRequired[str]


class _ToolInput(BaseHookInput):
    tool_name: str
    tool_input: Json
    agent_id: NotRequired[str]
    agent_type: NotRequired[str]


class PreToolUseHookInput(_ToolInput):
    hook_event_name: Literal["PreToolUse"]
    tool_use_id: str


class PostToolUseHookInput(_ToolInput):
    hook_event_name: Literal["PostToolUse"]
    tool_use_id: str
    tool_response: Any


class PostToolUseFailureHookInput(_ToolInput):
    hook_event_name: Literal["PostToolUseFailure"]
    tool_use_id: str
    error: str
    is_interrupt: NotRequired[bool]


class PermissionRequestHookInput(_ToolInput):
    hook_event_name: Literal["PermissionRequest"]
    permission_suggestions: NotRequired[list[Any]]


class UserPromptSubmitHookInput(BaseHookInput):
    hook_event_name: Literal["UserPromptSubmit"]
    prompt: str


class _EndInput(BaseHookInput):
    stop_hook_active: bool
    last_assistant_message: NotRequired[str]
    background_tasks: NotRequired[list[Json]]


class StopHookInput(_EndInput):
    hook_event_name: Literal["Stop"]


class _AgentInput(BaseHookInput):
    agent_id: str
    agent_type: str


class SubagentStartHookInput(_AgentInput):
    hook_event_name: Literal["SubagentStart"]


class SubagentStopHookInput(_AgentInput, _EndInput):
    hook_event_name: Literal["SubagentStop"]
    agent_transcript_path: str


class PreCompactHookInput(BaseHookInput):
    hook_event_name: Literal["PreCompact"]
    trigger: Literal["manual", "auto"]
    custom_instructions: str | None


class NotificationHookInput(BaseHookInput):
    hook_event_name: Literal["Notification"]
    notification_type: str
    message: str
    title: NotRequired[str]


HookInput = (
    PreToolUseHookInput
    | PostToolUseHookInput
    | PostToolUseFailureHookInput
    | PermissionRequestHookInput
    | UserPromptSubmitHookInput
    | StopHookInput
    | SubagentStartHookInput
    | SubagentStopHookInput
    | PreCompactHookInput
    | NotificationHookInput
)


class HookJSONOutput(TypedDict, total=False):
    """What a command hook would print. Python's keywords take an underscore."""

    continue_: bool
    stopReason: str
    decision: Literal["block"]
    reason: str
    systemMessage: str
    suppressOutput: bool
    hookSpecificOutput: Mapping[str, Any]
    async_: Literal[True]
    asyncTimeout: int


class HookContext(TypedDict):
    signal: Any


# Its second argument is the id of the tool call, if the event is about one.
HookCallback = Callable[[HookInput, str | None, HookContext], Awaitable[HookJSONOutput]]


@dataclass
class HookMatcher:
    matcher: str | None = None
    hooks: list[HookCallback] = field(default_factory=list)
    timeout: float | None = None
    on_failure: Literal["continue", "block"] | None = None


class Hooks:
    """The callbacks by id, and `matchers` that name them as `initialize` would."""

    def __init__(self, hooks: Mapping[HookEvent, Sequence[HookMatcher]]) -> None:
        self._callbacks: dict[str, HookCallback] = {}
        self.matchers: dict[str, list[Json]] = {
            event: [self._register(matcher) for matcher in matchers]
            for event, matchers in hooks.items()
        }

    async def call(self, request: Json) -> Json:
        """Answer a `hook_callback` request."""
        callback = self._callbacks[request["callback_id"]]
        output = await callback(request["input"], request["tool_use_id"], {"signal": None})
        return {name.removesuffix("_"): value for name, value in (output or {}).items()}

    def _register(self, matcher: HookMatcher) -> Json:
        added = {f"hook_{n}": hook for n, hook in enumerate(matcher.hooks, len(self._callbacks))}
        self._callbacks |= added
        return {
            "matcher": matcher.matcher,
            "hookCallbackIds": list(added),
            "timeout": matcher.timeout,
            "onFailure": matcher.on_failure,
        }
