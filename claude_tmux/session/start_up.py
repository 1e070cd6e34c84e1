"""Seeing Claude Code through its start-up, on a caller's behalf."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable

from claude_tmux.caller import Caller
from claude_tmux.claude.dialogs import answer_dialogs
from claude_tmux.claude.program import home
from claude_tmux.claude.screen import shown
from claude_tmux.errors import StartupError
from claude_tmux.options import Options
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import Changes, first


class StartUp:
    """Puts Claude Code's questions to the caller, whose time does not count as start-up time."""

    def __init__(self, options: Options, caller: Caller) -> None:
        self.options = options
        self.caller = caller
        self._agreed: set[str] = set()
        self._asking = False
        self._changes = Changes()

    async def see_through(
        self, terminal: Terminal, until: Awaitable[None], on_output: Callable[[str], None]
    ) -> None:
        dialogs = answer_dialogs(terminal, self.options.cwd, self, on_output)
        await first(until, dialogs, self._give_up(terminal))

    async def consent(self, question: str) -> None:
        if "--trust" not in self.options and question not in self._agreed:
            self._asking = True
            # Claude Code asks about the home folder at every start.
            forgets = question == f"trust the folder {os.path.realpath(home(self.options))}"
            saving = "" if forgets else " It saves the answer."
            answer = await self.caller.confirm(f"May Claude Code {question}?{saving}")
            self._asking = False
            self._changes.notify()
            if not answer:
                other_way = (
                    "work outside your home folder" if forgets else "run `claude` there once"
                )
                remedy = f"pass --trust to say yes, or {other_way}"
                why = remedy if answer is None else "you said no"
                raise StartupError(f"Claude Code asks whether it may {question}: {why}")
        self._agreed.add(question)
        self.caller.trace(f"yes, Claude Code may {question}")

    def warn(self, text: str) -> None:
        self.caller.notice(text)

    async def _give_up(self, terminal: Terminal) -> None:
        deadline = float(self.options.get("--startup-timeout", "30"))
        while True:
            await self._changes.until(lambda: not self._asking)
            try:
                await asyncio.wait_for(self._changes.until(lambda: self._asking), deadline)
            except asyncio.TimeoutError:
                raise StartupError(
                    f"Claude Code did not start in {deadline:g} s (see --startup-timeout). "
                    f"It shows:{shown(terminal)}"
                ) from None
