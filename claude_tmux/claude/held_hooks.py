"""Keeping the user's hooks from firing in a spare, for a call that may never come."""

from __future__ import annotations

from claude_tmux.claude import relay as wire
from claude_tmux.config import Config

START, END = "SessionStart", "SessionEnd"
_OF_A_START = (START, "InstructionsLoaded")  # the call is owed these. The rest are skipped.


class HeldHooks:
    def __init__(self, config: Config, relay: wire.Relay) -> None:
        self._relay = relay
        self._held: list[wire.Early] = []
        self._is_called = False
        self._early = set() if config.holds_start_hooks else {START}
        if config.warm_hooks:  # what has begun must end
            self._early.add(END)

    @property
    def hold_the_start(self) -> bool:
        """Claude Code takes no prompt meanwhile."""
        return any(event.name == START for event in self._held)

    def observe(self, event: wire.Early) -> None:
        if self._is_called or event.name in self._early:
            self._relay.answer(event.id, True)
        elif event.name in _OF_A_START:
            self._held.append(event)
        else:
            self._relay.answer(event.id, False)

    def run(self) -> None:
        """The call has come."""
        self._is_called = True
        self._answer(True)

    def skip(self) -> dict[str, bool]:
        """The call is for a saved conversation. Returns which hooks may run as that is loaded."""
        self._answer(False)
        return dict.fromkeys(_OF_A_START, True) | {END: END in self._early}

    def _answer(self, may_run: bool) -> None:
        held, self._held = self._held, []
        for event in held:
            self._relay.answer(event.id, may_run)
