"""What a waiting Claude Code holds back until its call: the user's hooks, and some variables."""

from __future__ import annotations

from claude_tmux.claude import late, relay as wire
from claude_tmux.config import YES, Config
from claude_tmux.errors import ProcessError

START, END = "SessionStart", "SessionEnd"
_OF_A_START = (START, "InstructionsLoaded")  # the call is owed these. The rest are skipped.


class LateVariables:
    def __init__(self, config: Config, relay: wire.Relay) -> None:
        self._config, self._relay = config, relay
        self._values = late.values(config)

    async def restore_git(self) -> None:
        """For a spare that is past the point where it would have read git's state."""
        theirs = await self._relay.call("settings.read", "env") or {}
        if late.NO_GIT not in theirs:
            await self._relay.call("variables", {late.NO_GIT: self._config.env.get(late.NO_GIT)})
        elif str(theirs[late.NO_GIT]).lower() not in YES:
            raise ProcessError(f"the settings turn {late.NO_GIT} off")

    async def set_for(self, config: Config) -> None:
        old, self._values = self._values, late.values(config)
        changed = (name for name in old | self._values if old.get(name) != self._values.get(name))
        if values := {name: self._values.get(name) for name in changed}:
            await self._relay.call("variables", values)


class HeldHooks:
    """They must not fire in a spare, for a call that may never come."""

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
