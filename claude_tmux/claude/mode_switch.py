"""Changing the permission mode of a Claude Code that is at work, as a person does: by Shift+Tab.

The key goes round the modes, so the relay holds back every tool call until we have arrived. In a
permission dialog the key is an answer, so calls that are being judged must finish first.
"""

from __future__ import annotations

import asyncio

from claude_tmux.claude import modes, relay as wire, settings
from claude_tmux.claude.dialogs import changed
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.screen import shown
from claude_tmux.errors import ControlError, ProcessError
from claude_tmux.rules import events as ev
from claude_tmux.waiting import Changes, first

# What the line under the prompt box says (2.1.358).
_FOOTERS = {
    "manual mode on": "default",
    "accept edits on": "acceptEdits",
    "plan mode on": "plan",
    "bypass permissions on": modes.BYPASS,
    "auto mode on": "auto",
    "don't ask on": "dontAsk",
}
_KEY_DEADLINE = 10  # seconds


class ModeSwitch:
    def __init__(self, launch: Launch, relay: wire.Relay) -> None:
        assert launch.terminal
        self._launch, self._terminal, self._relay = launch, launch.terminal, relay
        self._holds = 0
        self._questions: list[int] = []  # of the calls that are held
        self._has_dialog = False
        self._changes = Changes()

    def observe(self, event: ev.Event) -> None:
        match event:
            case wire.Held() if self._holds:
                self._questions.append(event.id)
            case wire.Held():
                self._relay.answer(event.id, None)
            case ev.State():
                self._has_dialog = event.status == "waiting"
                self._changes.notify()

    async def hold(self, mode: str) -> bool:
        """Begin a change. True if it must wait for a call that is being judged."""
        launch = self._launch
        if (
            mode == "dontAsk"
            or (mode == "auto" and launch.mode not in modes.WITH_CLASSIFIER)
            or (mode == modes.BYPASS and not launch.may_bypass)
        ):
            raise ControlError(f"{mode} mode takes a restart here: ask again when all is idle")
        if '"shift+tab":' in settings.key_bindings(launch.config):
            raise ControlError("keybindings.json takes Shift+Tab: ask again when all is idle")
        self._holds += 1
        return bool(await self._relay.call("tools.hold", True))

    async def turn_to(self, mode: str) -> None:
        await self._relay.call("tools.judged")
        passed: list[str | None] = []
        while (current := await self._mode_other_than(passed[-1] if passed else None)) != mode:
            if current in passed:
                raise ProcessError(f"Claude Code does not offer {mode} mode")
            passed.append(current)
            self._terminal.press("shift+tab")

    async def release(self) -> None:
        self._holds -= 1
        if not self._holds:
            await self._relay.call("tools.hold", False)
            while self._questions:
                self._relay.answer(self._questions.pop(0), None)

    async def _mode_other_than(self, before: str | None) -> str:
        """The mode on the screen, with no dialog over it."""

        async def drawn() -> str:
            while True:
                footer = self._terminal.screen().rpartition("──")[2]
                for words, mode in _FOOTERS.items():
                    if words in footer and mode != before:
                        return mode
                await changed(self._terminal)

        await self._changes.until(lambda: not self._has_dialog)
        if mode := await first(drawn(), asyncio.sleep(_KEY_DEADLINE, "")):
            return mode
        raise ProcessError(f"Claude Code did not change its mode. It shows:{shown(self._terminal)}")
