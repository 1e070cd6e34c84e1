"""Getting a prompt into Claude Code.

A prompt never passes through the keyboard, where it could run commands. The relay fills the
prompt box with a placeholder, we submit that, and the relay's hook waits for the real text.
While it waits, Claude Code is *parked*: all that can be done ahead of a prompt has been done.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable

from claude_tmux.claude import extras, relay as wire, settings
from claude_tmux.claude.dialogs import changed
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.mentions import may_name_something
from claude_tmux.claude.screen import shown
from claude_tmux.errors import ProcessError
from claude_tmux.protocol.prompt import Image, Prompt
from claude_tmux.rules import events as ev
from claude_tmux.waiting import Changes, first, in_thread

PLACEHOLDER = "⋯"  # with no words, or Claude Code would name the plan's file after them
WITHDRAWN = "claude-tmux withdrew this prompt"
_KEY_DEADLINE = 30  # seconds for Claude Code to act on a key


class PromptBox:
    def __init__(self, launch: Launch, relay: wire.Relay) -> None:
        assert launch.terminal
        self.idle = True
        self._launch = launch
        self._terminal = launch.terminal
        self._relay = relay
        bindings = settings.key_bindings(launch.config)
        self._chord_is_rebound = '"ctrl+xctrl+s":' in bindings or '"ctrl+x":' in bindings
        self._changes = Changes()
        self._lock = asyncio.Lock()
        self._taken = self._has_run = False
        self._agents: set[str] = set()  # while any runs, Claude Code says that it is busy
        self._is_submitted = False  # the placeholder, which has yet to reach the relay
        self._question: int | None = None  # the relay's, while it is parked

    @property
    def parked(self) -> bool:
        return self._question is not None

    def observe(self, event: ev.Event) -> None:
        match event:
            case wire.Parked() if PLACEHOLDER in event.text:
                self._question, self._is_submitted = event.id, False
            case wire.Unparked() if PLACEHOLDER in event.text:
                self._question = None
            case wire.Taken():
                self._question, self._taken = None, True
            case ev.State():
                self.idle = event.status == "idle"
            case ev.TurnStart(agent=str(agent)):
                self._agents.add(agent)
            case ev.TurnStart():
                self._has_run = True
            case ev.TurnEnd(agent=str(agent)):
                self._agents.discard(agent)
        self._changes.notify()

    async def until_free(self) -> None:
        await self._changes.until(lambda: self.idle or self._agents)

    async def park(self) -> None:
        async with self._lock:
            if not self.parked:
                await self._submit([], ())

    async def submit_ahead(self) -> None:
        """As much of parking as can be done while SessionStart hooks are held."""
        async with self._lock:
            await self._press([], ())

    async def unpark(self) -> None:
        async with self._lock:
            await self._answer(None)

    async def clear(self) -> None:
        """Unpark for a person's sake. Claude Code then puts the placeholder back in the box."""
        async with self._lock:
            if self.parked:
                await self._answer(None)
                await self.until_free()
                await self._relay.call("prompt.fill", "")

    async def hand_over(self, prompt: Prompt) -> None:
        config, mentions = self._launch.config, await self._mentions(prompt)
        is_unsaved = config.no_session_persistence or config.is_on(extras.NO_HISTORY)
        async with self._lock:
            if prompt.images or mentions:  # Claude Code takes these only from the box
                await self._answer(None)
            self._taken = False
            while not self._taken:  # a watcher's Escape may unpark us just before
                if not self.parked:
                    await self._submit(mentions, prompt.images)
                # Pausing the history would lose what a running agent adds to its transcript.
                unlisted, asks_first = not (is_unsaved or self._agents), bool(prompt.documents)
                await self._answer(
                    {"text": prompt.text, "unlisted": unlisted, "asksFirst": asks_first}
                )

    async def _mentions(self, prompt: Prompt) -> list[str]:
        if not (found := prompt.mentions):
            return []
        config = self._launch.config
        may_have_moved = self._has_run or self._launch.resumed or "worktree" in config.others
        folder = await self._relay.call("session.cwd") if may_have_moved else config.cwd
        return await in_thread(lambda: [m for m in found if may_name_something(m, folder, config)])

    async def _answer(self, prompt: object) -> None:
        if self._is_submitted:
            await self._submit([], ())
        if self._question is not None:
            self._relay.answer(self._question, prompt)
            await self._changes.until(lambda: not self.parked)

    async def _submit(self, mentions: list[str], images: tuple[Image, ...]) -> None:
        if not self._is_submitted:
            await self._press(mentions, images)
        await self._in_time(self._changes.until(lambda: self.parked), "submit the prompt")

    async def _press(self, mentions: list[str], images: tuple[Image, ...]) -> None:
        await self.until_free()
        # Our own text at both ends keeps out commands and completions.
        if not await self._relay.call("prompt.fill", " ".join([PLACEHOLDER, *mentions, "."])):
            raise ProcessError(f"Claude Code has no prompt box. It shows:{shown(self._terminal)}")
        for number, image in enumerate(images, 1):
            name = f"image-{time.time_ns()}.{image.extension}"
            self._terminal.paste_path(self._launch.folder.write(name, image.data))
            await self._in_time(self._attached(number), "take an image")
        # Both are "send now". Unlike Enter, they mean nothing to a dialog that opens just then.
        self._terminal.press("ctrl+enter" if self._chord_is_rebound else "ctrl+x ctrl+s")
        self._is_submitted = True

    async def _attached(self, count: int) -> None:
        while (box := await self._relay.call("prompt.read")).count("[Image #") < count:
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
