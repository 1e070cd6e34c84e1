"""The usual link: our plugin, inside Claude Code.

A prompt never passes through the keyboard, where it could run commands. The relay fills the
prompt box with a placeholder, we submit that, and the relay's hook waits for the real text.
While it waits, Claude Code is *parked*: all that can be done ahead of a prompt has been done.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from claude_tmux.claude import commands, extras, inventory, modes, settings
from claude_tmux.claude import relay as wire
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.dialogs import changed
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Image, Link, OnEvent, OnFault, Prompt
from claude_tmux.claude.mcp import McpServers
from claude_tmux.claude.screen import shown
from claude_tmux.codec import Json
from claude_tmux.errors import ProcessError
from claude_tmux.options import Options
from claude_tmux.rules import events as ev
from claude_tmux.waiting import Background, Changes, first, in_thread

if TYPE_CHECKING:
    from claude_tmux.terminal.base import Key

PLACEHOLDER = "⋯"  # with no words, or Claude Code would name the plan's file after them
_WITHDRAWN = "claude-tmux withdrew this prompt"
_KEY_DEADLINE = 30  # seconds for Claude Code to act on a key

# Claude Code expands `@file` only from the box. This finds whatever might be such a mention,
# with the character before it, and leaves the decision to Claude Code.
_MENTION = re.compile(r'@(?<![A-Za-z0-9@]@)(?=@*[^\s@])(?:"[^"]{0,4096}")?\S{0,4096}')


class WrongMode(Exception):
    """Claude Code was started in another permission mode than this one, which is print mode's."""


class RelayLink(Link):
    def __init__(self, launch: Launch, log: DebugLog, on_event: OnEvent, on_fault: OnFault) -> None:
        assert launch.terminal and launch.listener
        self._launch = launch
        self._terminal = launch.terminal
        self._log = log
        self._on_event = on_event
        self.relay = wire.Relay(launch.listener, launch.terminal.pid, self._receive, on_fault)
        self.servers = McpServers(self.relay, launch.options)
        self.plugins: list[wire.Plugin] = []
        self.hello: wire.Hello | None = None
        self.inventory: Json | None = None  # until the next prompt, which may change it
        self.preface = ""  # the agent's `initialPrompt`, which goes before the first prompt
        self._submit_key = _submit_key(launch.options)
        self._changes = Changes()
        self._tasks = Background(on_fault)
        self._box = asyncio.Lock()
        self._ready = self._released = self._taken = self._hears_hooks = self._greeted = False
        self._idle = True
        self._agents: set[str] = set()  # while any runs, Claude Code says that it is busy
        self._parked: int | None = None  # the relay's question
        self._held: list[ev.Event] | None = None  # while we wait for hooks in the background

    @property
    def started(self) -> bool:
        return self._greeted

    @property
    def parked(self) -> bool:
        return self._parked is not None

    async def greet(self, plan: Json) -> None:
        """Confirm the mode, give the relay its plan, and wait for the SessionStart hooks."""
        await self._changes.until(lambda: self.hello)
        assert self.hello
        options = self._launch.options
        given = settings.by_source(options, "permissions", "defaultMode").get("flag")  # not ours
        if (
            mode := modes.starting(options, self.hello.modes | {"flag": given})
        ) != self._launch.mode:
            raise WrongMode(mode)
        self.relay.answer(self.hello.id, plan)
        self._log.read()
        await self._changes.until(
            lambda: self._ready and (self._hears_hooks or not self._log.unmanaged)
        )
        await self._tell_if_guarded()
        if self.hello.agent_type:  # Claude Code submits an initial prompt ahead of ours
            await self.park()
        self._greeted = True

    async def wait_for_servers(self) -> None:
        expected = [f"plugin:{p.name}:{server}" for p in self.plugins for server in p.servers]
        await self.servers.wait(expected)

    async def take_inventory(self) -> Json:
        if self.inventory is None:
            self.inventory = await inventory.take(self.relay, self._launch.options, self.plugins)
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
            is_command = prompt.text.startswith("/") and not (prompt.images or prompt.verbatim)
            listed = await self.relay.call("command.list") if is_command else []
            if command := commands.find(prompt.text, listed) if listed else None:
                await self._run(command)
            else:
                await self._hand_over(prompt)
            self.inventory = None

    async def release(self) -> None:
        """Turn our guards off, and leave the conversation to a person."""
        await self.unpark()
        options = self._launch.options
        theirs = {name: value for name in extras.RESTORED if (value := options.variable(name))}
        self.relay.call("release", theirs)
        await self._changes.until(lambda: self._released)

    async def close(self) -> None:
        await self._tasks.cancel()
        await self.relay.server.close()

    def _receive(self, event: ev.Event) -> None:
        match event:
            case wire.Hello():
                self.hello = event
            case wire.Ready():
                self._ready = True
            case wire.Plugin():
                self.plugins.append(event)
            case wire.McpServer():
                self.servers.announced(event.name)
            case wire.Preface():
                self.preface = event.text
            case wire.Parked() if PLACEHOLDER not in event.text:
                self.preface = event.text
                self.relay.answer(event.id, None)
            case wire.Parked():
                self._parked = event.id
            case wire.Unparked():
                self._parked = None if PLACEHOLDER in event.text else self._parked
            case wire.Taken():
                self._parked, self._taken = None, True
            case wire.Released():
                self._released = True
            case ev.Row(door="notice") if _WITHDRAWN in event.message.text:
                pass
            case ev.Ending():
                self._on_event(event)
            case ev.Row(door="queue"):
                if self.parked:  # which would hold the notification back for ever
                    self._tasks.start(self.unpark())
                self._on_event(event)
            case _:
                self._pass_on(event)
        self._changes.notify()

    def _pass_on(self, event: ev.Event) -> None:
        if self._held is not None:
            self._held.append(event)
            return
        match event:
            case ev.Hook(name="SessionStart"):
                self._hears_hooks = True
            case ev.State():
                self._idle = event.status == "idle"
            case ev.TurnStart(agent=str(agent)):
                self._agents.add(agent)
            case ev.TurnEnd(agent=str(agent)):
                self._agents.discard(agent)
            case ev.ToolCheck() | ev.TurnEnd():
                self._log.read()
                # Print mode waits for these hooks too, unless its input is a stream.
                if self._log.rewake_hooks and not self._launch.options.streams_input:
                    self._held = [event]
                    self._tasks.start(self._wait_for_hooks())
                    return
        if isinstance(event, ev.ToolCheck):
            event.deferred = event.tool in self._log.deferred
            if event.deferred:
                self._log.deferred.remove(event.tool)
            if self._log.blocked and event.decision != "deny":
                event.blocked = self._log.blocked[-1]
            self._log.blocked.clear()
        self._on_event(event)

    async def _wait_for_hooks(self) -> None:
        from claude_tmux.runs.processes import wait_for

        waited, self._log.rewake_hooks = self._log.rewake_hooks, set()
        await in_thread(lambda: wait_for(waited, self._launch.folder.name))
        for _ in range(2):  # Claude Code has reaped them, and acts on that before it answers twice
            await self.relay.call("session.id")
        held, self._held = self._held or [], None
        for event in held:
            self._pass_on(event)
        self._changes.notify()

    async def _tell_if_guarded(self) -> None:
        if not self._hears_hooks:
            call = self.relay.call
            session_id, info = await asyncio.gather(call("session.id"), call("session.info"))
            session = {"session_id": session_id, "transcript_path": info["transcriptPath"]}
            self._on_event(ev.Guarded(session | {"permission_mode": self._launch.mode}))

    async def _hand_over(self, prompt: Prompt) -> None:
        mentions = [] if prompt.verbatim else _mentions(prompt.text)
        if prompt.images or mentions:
            await self._unpark()
        options, self._taken = self._launch.options, False
        is_unsaved = "--no-session-persistence" in options or options.is_on(extras.NO_HISTORY)
        while not self._taken:  # a watcher's Escape may unpark us just before
            if not self.parked:
                await self._submit(mentions, prompt.images)
            if self._parked is not None:
                # Pausing the history would lose what a running agent adds to its transcript.
                unlisted = not (is_unsaved or self._agents)
                self.relay.answer(self._parked, {"text": prompt.text, "unlisted": unlisted})
                await self._changes.until(lambda: not self.parked)

    async def _submit(self, mentions: list[str], images: tuple[Image, ...]) -> None:
        """Submit a placeholder, with a prompt's mentions and images."""
        await self._changes.until(lambda: self._idle or self._agents)
        # Our own text at both ends keeps out commands and completions.
        if not await self.relay.call("prompt.fill", " ".join([PLACEHOLDER, *mentions, "."])):
            raise ProcessError(f"Claude Code has no prompt box. It shows:{shown(self._terminal)}")
        for number, image in enumerate(images, 1):
            name = f"image-{time.time_ns()}.{image.extension}"
            self._terminal.paste_path(self._launch.folder.write(name, image.data))
            await self._in_time(self._attached(number), "take an image")
        self._terminal.press(self._submit_key)
        await self._in_time(self._changes.until(lambda: self.parked), f"act on {self._submit_key}")

    async def _attached(self, count: int) -> None:
        while (box := await self.relay.call("prompt.read")).count("[Image #") < count:
            if self._launch.folder.path in box:
                raise ProcessError("Claude Code cannot read one of the prompt's images")
            await changed(self._terminal)

    async def _in_time(self, work: Awaitable[None], what: str) -> None:
        async def give_up() -> None:
            await asyncio.sleep(_KEY_DEADLINE)
            raise ProcessError(
                f"Claude Code did not {what}. Either keybindings.json takes the key, or a program "
                f"such as apiKeyHelper is reading the terminal. It shows:{shown(self._terminal)}"
            )

        await first(work, give_up())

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


def _submit_key(options: Options) -> Key:
    """A default key for "send now". Unlike Enter, it means nothing to a dialog that opens late."""
    bindings = settings.key_bindings(options)
    is_rebound = '"ctrl+xctrl+s":' in bindings or '"ctrl+x":' in bindings
    return "ctrl+enter" if is_rebound else "ctrl+x ctrl+s"


def _mentions(text: str) -> list[str]:
    found = (text[max(0, match.start() - 1) : match.end()] for match in _MENTION.finditer(text))
    return list(dict.fromkeys(found))
