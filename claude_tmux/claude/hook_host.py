"""Our end of Claude Code's ordinary hooks, which stand in for the relay where it cannot load.

An event comes in the form that the relay would have sent, and an answer goes out in the form that
a hook prints.
"""

from __future__ import annotations

import asyncio
import hmac
import itertools
import os
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from claude_tmux.claude import hook
from claude_tmux.codec import Json, decode, encode, present
from claude_tmux.registry.folder import RunFolder
from claude_tmux.rules import events as ev
from claude_tmux.rules.hooks import SAME_NAME, VERDICTS
from claude_tmux.server import Server
from claude_tmux.sockets import Listener
from claude_tmux.waiting import OnFault, first


class HookCall(NamedTuple):
    """One of our hooks, which is waiting."""

    name: str
    given: Json
    pid: int
    echo: Callable[[], None]  # has it print a line, which Claude Code logs


class HookHost:
    """`handle` turns a hook's input into a plugin's result. It is cancelled if the hook is."""

    def __init__(
        self,
        folder: RunFolder,
        handle: Callable[[HookCall], Awaitable[Json]],
        emit: Callable[[ev.Event], None],
        on_fault: OnFault,
    ) -> None:
        folder.remove("hook")
        listener = Listener(os.path.join(folder.path, "hook"))
        folder.write(hook.ADDRESS, listener.contact)
        self._token, self._handle, self._emit = listener.token.encode(), handle, emit
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._numbers = itertools.count(1)
        self.server = Server(listener, self._serve, on_fault)

    def answer(self, order: ev.Answer) -> None:
        if answer := self._answers.pop(order.id, None):
            answer.set_result(order.value)

    async def ask(self, event: ev.Event) -> Json:
        """Put a question to the rules. Its id is below zero, unlike the relay's."""
        event.id, event.at = -next(self._numbers), ev.now()
        answer = self._answers[event.id] = asyncio.Future()
        try:
            self._emit(event)
            return await answer
        finally:
            self._answers.pop(event.id, None)

    async def ask_about(self, given: Json) -> Json:
        return await self.ask(ev.Hook(given["hook_event_name"], _as_input(given), began=ev.now()))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        token, _, head = (await reader.readline()).partition(b" ")
        if not hmac.compare_digest(token, self._token):
            return
        name, pid, size = head.decode().split()
        try:
            given = decode(await reader.readexactly(int(size)))
        except EOFError:
            return

        async def answer() -> bytes:
            call = HookCall(name, given, int(pid), lambda: writer.write(hook.ECHO))
            output = _as_output(name, await self._handle(call))
            # Whatever a hook prints is stored, and some events give it to the model.
            writer.write((encode(output) if output else b"") + b"\n")
            await writer.drain()
            return b""

        await first(answer(), reader.read())


def _as_input(given: Json) -> Json:
    """A plugin sees PreToolUse as the tool call itself."""
    if given["hook_event_name"] != "PreToolUse":
        return given
    envelope = {"tool": given["tool_name"], "tool_use_id": given["tool_use_id"]}
    return {**given["tool_input"], **envelope, **present({"agentId": given.get("agent_id")})}


def _as_output(event: str, result: Json) -> Json:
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
