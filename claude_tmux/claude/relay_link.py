"""The usual link: our plugin, inside Claude Code.

A prompt never passes through the keyboard, where it could run commands. The relay fills the
prompt box with a placeholder, we press Enter, and the relay's hook waits for the real text.
While it waits, Claude Code is *parked*: all that can be done ahead of a prompt has been done.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Awaitable

from claude_tmux.claude import commands, inventory, settings
from claude_tmux.claude import relay as wire
from claude_tmux.claude.dialogs import changed
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Image, Link, OnEvent, OnFault, Prompt
from claude_tmux.claude.mcp import McpServers
from claude_tmux.claude.screen import shown
from claude_tmux.codec import Json
from claude_tmux.errors import ProcessError
from claude_tmux.rules import events as ev
from claude_tmux.waiting import Changes

PLACEHOLDER = "claude-tmux puts the next prompt here"
_WITHDRAWN = "claude-tmux withdrew its placeholder"
_KEY_DEADLINE = 30  # seconds for Claude Code to act on a key

# Claude Code expands `@file` only from the box. This finds whatever might be such a mention,
# with the character before it, and leaves the decision to Claude Code.
_MENTION = re.compile(r'@(?<![A-Za-z0-9@]@)(?=@*[^\s@])(?:"[^"]{0,4096}")?\S{0,4096}')


class RelayLink(Link):
    def __init__(self, launch: Launch, on_event: OnEvent, on_fault: OnFault) -> None:
        assert launch.terminal and launch.listener
        self._launch = launch
        self._terminal = launch.terminal
        self._on_event = on_event
        self.relay = wire.Relay(launch.listener, launch.terminal.pid, self._receive, on_fault)
        self.servers = McpServers(self.relay, launch.options)
        self.hello: wire.Hello | None = None
        self.inventory: Json | None = None  # until the next prompt, which may change it
        self._enter_is_rebound = settings.rebinds_enter(launch.options)
        self._greeted_at = 0.0
        self._changes = Changes()
        self._box = asyncio.Lock()
        self._ready = self._released = self._taken = self._hears_hooks = False
        self._idle = True
        self._agents: set[str] = set()  # while any runs, Claude Code says that it is busy
        self._parked: int | None = None  # the relay's question

    @property
    def started(self) -> bool:
        return self._ready

    @property
    def parked(self) -> bool:
        return self._parked is not None

    def probe_failed(self) -> None:
        """The relay is there, but commands are off. Still, the box is ready."""
        self._receive(wire.Ready())

    async def greet(self, plan: Json) -> None:
        """Give the relay its plan, and wait for the prompt box."""
        await self._changes.until(lambda: self.hello)
        assert self.hello
        self.relay.answer(self.hello.id, plan)
        self._greeted_at = asyncio.get_running_loop().time()
        await self._changes.until(lambda: self._ready)
        await self._tell_if_guarded()

    async def wait_for_servers(self) -> None:
        await self.servers.wait(self._greeted_at)

    async def take_inventory(self) -> Json:
        if self.inventory is None:
            self.inventory = await inventory.take(self.relay, self._launch.options)
        assert self.hello
        servers = [{"name": s["name"], "status": s["status"]} for s in self.servers.statuses()]
        return {**self.inventory, "mcp_servers": servers, "claude_code_version": self.hello.version}

    async def park(self) -> None:
        async with self._box:
            if not self.parked:
                await self._submit([], ())

    async def unpark(self) -> None:
        async with self._box:
            await self._unpark()

    async def deliver(self, prompt: Prompt) -> None:
        async with self._box:
            is_command = prompt.text.lstrip().startswith("/") and not (
                prompt.images or prompt.verbatim
            )
            listed = await self.relay.call("command.list") if is_command else []
            if command := commands.find(prompt.text, listed) if listed else None:
                await self._run(command)
            else:
                await self._hand_over(prompt)
            self.inventory = None

    async def release(self) -> None:
        """Turn our guards off, and leave the conversation to a person."""
        await self.unpark()
        self.relay.call("release")
        await self._changes.until(lambda: self._released)

    async def close(self) -> None:
        await self.relay.server.close()

    def _receive(self, event: ev.Event) -> None:
        match event:
            case wire.Hello():
                self.hello = event
            case wire.Ready():
                self._ready = True
            case wire.McpServer():
                self.servers.announced(event.name)
            case wire.Parked():
                self._parked = event.id
            case wire.Unparked():
                self._parked = None
            case wire.Taken():
                self._parked, self._taken = None, True
            case wire.Released():
                self._released = True
            case ev.Row(door="notice") if self._is_our_own(event.message.text):
                pass
            case ev.HookStart():
                self._hears_hooks = True
                self._on_event(event)
            case ev.State():
                self._idle = event.status == "idle"
                self._on_event(event)
            case ev.TurnStart(agent=str(agent)) | ev.TurnEnd(agent=str(agent)):
                self._agents ^= {agent}
                self._on_event(event)
            case _:
                self._on_event(event)
        self._changes.notify()

    async def _tell_if_guarded(self) -> None:
        """SessionStart comes before there is a prompt box, unless it is being kept from us."""
        if not self._hears_hooks:
            call = self.relay.call
            session_id, info = await asyncio.gather(call("session.id"), call("session.info"))
            session = {"session_id": session_id, "transcript_path": info["transcriptPath"]}
            session["permission_mode"] = settings.permission_mode(self._launch.options)
            self._on_event(ev.Guarded(session))

    def _is_our_own(self, notice: str) -> bool:
        return _WITHDRAWN in notice or self._launch.probe in notice

    async def _hand_over(self, prompt: Prompt) -> None:
        mentions = [] if prompt.verbatim else _mentions(prompt.text)
        if prompt.images or mentions:
            await self._unpark()
        self._taken = False
        while not self._taken:  # a watcher's Escape may unpark us just before
            if not self.parked:
                await self._submit(mentions, prompt.images)
            if self._parked is not None:
                self.relay.answer(self._parked, prompt.text)
                await self._changes.until(lambda: not self.parked)

    async def _submit(self, mentions: list[str], images: tuple[Image, ...]) -> None:
        """Submit a placeholder, with a prompt's mentions and images."""
        await self._changes.until(lambda: self._idle or self._agents)
        # Our own text at both ends keeps out commands, and keeps Enter from autocompleting.
        draft = " ".join([PLACEHOLDER, *mentions, "."])
        if not await self.relay.call("prompt.fill", draft, "replace"):
            raise ProcessError(f"Claude Code has no prompt box. It shows:{shown(self._terminal)}")
        for number, image in enumerate(images, 1):
            name = f"image-{time.time_ns()}.{image.extension}"
            self._terminal.paste_path(self._launch.folder.write(name, image.data))
            await self._in_time(self._attached(number), "take an image")
        if self._enter_is_rebound:
            self._terminal.press("ctrl+x")  # with Enter, another of the default ways to submit
        self._terminal.press("enter")
        await self._in_time(self._changes.until(lambda: self.parked), "submit on Enter")

    async def _attached(self, count: int) -> None:
        while (box := await self.relay.call("prompt.read")).count("[Image #") < count:
            if self._launch.folder.path in box:
                raise ProcessError("Claude Code cannot read one of the prompt's images")
            await changed(self._terminal)

    async def _in_time(self, work: Awaitable[None], what: str) -> None:
        try:
            await asyncio.wait_for(work, _KEY_DEADLINE)
        except asyncio.TimeoutError:
            raise ProcessError(
                f"Claude Code did not {what}: look at keybindings.json. "
                f"It shows:{shown(self._terminal)}"
            ) from None

    async def _unpark(self) -> None:
        if self._parked is not None:
            self.relay.answer(self._parked, None)
            await self._changes.until(lambda: not self.parked)

    async def _run(self, command: commands.Command) -> None:
        text, idle = f"/{command.name} isn't available in this environment.", True
        if command.runs:
            await self._unpark()
            await self._changes.until(lambda: self._idle or self._agents)
            output = await self.relay.call("command.run", command.name, command.args)
            text = output.get("text") or "\n".join(output.get("context", []))
            idle = (await self.relay.call("session.info"))["state"]["status"] == "idle"
            await self._tell_if_guarded()  # `/clear` begins another conversation
        cost = (await self.relay.call("session.usage", {})).get("cost", {}).get("usd")
        self._on_event(ev.CommandRan(text, idle or self._idle, cost, at=ev.now()))


def _mentions(text: str) -> list[str]:
    found = (text[max(0, match.start() - 1) : match.end()] for match in _MENTION.finditer(text))
    return list(dict.fromkeys(found))
