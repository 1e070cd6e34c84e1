"""Asking others while Claude Code waits: a permission prompt tool, or the caller's hooks."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from claude_tmux.claude.queries import Queries
from claude_tmux.codec import Json
from claude_tmux.errors import ControlError, HungUpError
from claude_tmux.rules.events import Decided, Hook, PermissionQuery
from claude_tmux.rules.hooks import callback_input, merge

Request = Callable[[Json], Awaitable[Json]]  # a control request to the caller

_HOOK_TIMEOUT = 60  # seconds, unless the matcher has its own
# A callback on these blocks if it says nothing, though not if it reports an error of its own.
_FAIL_CLOSED = ("PreToolUse", "UserPromptSubmit")


class _Output(msgspec.Struct, rename="camel"):
    """The fields of a callback's output whose types matter to us."""

    decision: str | None = None
    hook_specific_output: Json | None = None


async def permission(
    query: PermissionQuery, tool: str, queries: Queries, request: Request
) -> Decided:
    reply: object
    try:
        if tool == "stdio":
            reply = await request({"subtype": "can_use_tool", **query.request})
        else:
            reply = await queries.call_tool(tool, query.request)
    except (ControlError, msgspec.DecodeError) as error:
        return Decided(error=str(error), id=query.id)
    return Decided(reply, id=query.id)


async def hooks(hook: Hook, matchers: list[Json], session: Json, request: Request) -> Hook:
    """The hook's event, with what the caller's callbacks made of it added to its result."""
    hook_input = callback_input(hook, session)
    fields = {"input": hook_input, "tool_use_id": hook_input.get("tool_use_id")}

    async def call(matcher: Json, callback: str) -> Json:
        asked = request({"subtype": "hook_callback", "callback_id": callback, **fields})
        try:
            output = await asyncio.wait_for(asked, matcher.get("timeout") or _HOOK_TIMEOUT)
            msgspec.convert(output, _Output)
        except (ControlError, msgspec.ValidationError, asyncio.TimeoutError) as error:
            silent = isinstance(error, HungUpError | asyncio.TimeoutError)
            blocks = (silent and hook.name in _FAIL_CLOSED) or matcher.get("onFailure") == "block"
            reason = f"A {hook.name} hook failed: {str(error) or 'it timed out'}"
            return {"decision": "block", "reason": reason} if blocks else {}
        return output

    calls = [call(m, callback) for m in matchers for callback in m.get("hookCallbackIds", [])]
    result = hook.result
    for output in await asyncio.gather(*calls):
        result = merge(hook.name, result, output)
    return msgspec.structs.replace(hook, result=result)
