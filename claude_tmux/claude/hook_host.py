"""Our end of Claude Code's ordinary hooks, which stand in for the relay where it cannot load.

An event comes in the form that the relay would have sent, and an answer goes out in the form that
a hook prints.
"""

from __future__ import annotations

import asyncio
import hmac
import os
from collections.abc import Awaitable, Callable, Iterable

from claude_tmux.claude import hook
from claude_tmux.codec import Json, decode, encode, present
from claude_tmux.own_programs import python_command
from claude_tmux.registry.folder import RunFolder
from claude_tmux.rules.hooks import SAME_NAME, VERDICTS
from claude_tmux.server import Server
from claude_tmux.sockets import Listener
from claude_tmux.waiting import OnFault, first

_FOR_EVER = 2_000_000  # seconds: a hook that times out is skipped, and a person may take days


class HookHost:
    """`handle` turns a hook's input into a plugin's result. It is cancelled if the hook is."""

    def __init__(
        self, folder: RunFolder, handle: Callable[[Json], Awaitable[Json]], on_fault: OnFault
    ) -> None:
        folder.remove("hook")
        listener = Listener(os.path.join(folder.path, "hook"))
        folder.write(hook.ADDRESS, f"{listener.token} {listener.address}")
        self._folder, self._token, self._handle = folder.path, listener.token.encode(), handle
        self.server = Server(listener, self._serve, on_fault)

    def settings(self, events: Iterable[str]) -> dict[str, list[Json]]:
        """What goes under `hooks`."""

        def entry(event: str) -> Json:
            command, *args = python_command(hook.__name__, self._folder, event)
            return {"type": "command", "command": command, "args": args, "timeout": _FOR_EVER}

        return {event: [{"hooks": [entry(event)]}] for event in events}

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        token, _, size = (await reader.readline()).partition(b" ")
        if not hmac.compare_digest(token, self._token):
            return
        try:
            given = decode(await reader.readexactly(int(size)))
        except EOFError:
            return

        async def answer() -> bytes:
            output = as_output(given["hook_event_name"], await self._handle(given))
            # Whatever a hook prints is stored, and some events give it to the model.
            writer.write((encode(output) if output else b"") + b"\n")
            await writer.drain()
            return b""

        await first(answer(), reader.read())


def as_input(given: Json) -> Json:
    """A plugin sees PreToolUse as the tool call itself."""
    if given["hook_event_name"] != "PreToolUse":
        return given
    envelope = {"tool": given["tool_name"], "tool_use_id": given["tool_use_id"]}
    return {**given["tool_input"], **envelope, **present({"agentId": given.get("agent_id")})}


def as_output(event: str, result: Json) -> Json:
    """The reverse of `rules.hooks.merge`."""
    specific = {name: result[name] for name in SAME_NAME if name in result}
    if context := result.get("additionalContext"):
        specific["additionalContext"] = "\n".join(context)
    if verdict := next((name for name in VERDICTS if name in result), None):
        specific["permissionDecision"] = verdict
        specific |= {} if verdict == "allow" else {"permissionDecisionReason": result[verdict]}
    output: Json = {"hookSpecificOutput": {"hookEventName": event, **specific}} if specific else {}
    if "block" in result:
        output |= {"decision": "block", "reason": result["block"]}
    if result.get("preventContinuation"):
        output |= present({"continue": False, "stopReason": result.get("stopReason")})
    return output
