"""Seeing Claude Code through its start-up, on a client's behalf."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Protocol

from claude_tmux.claude.dialogs import dialogs, warning
from claude_tmux.claude.program import home
from claude_tmux.claude.screen import shown
from claude_tmux.claude.state_file import until_saved
from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.errors import StartupError
from claude_tmux.protocol.client import Client
from claude_tmux.rules.events import Event
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import Changes, first

_SAVING = 10  # seconds for which Claude Code may try to save an answer


class Owner(Protocol):
    """The run that a driver works for."""

    config: Config  # of the current call
    client: Client
    consents: set[str]  # the start-up questions that the user has said yes to

    def receive(self, event: Event) -> None: ...
    def fail(self, error: BaseException) -> None: ...
    async def request(self, request: Json) -> Json: ...


class StartUp:
    """Puts Claude Code's questions to the client, whose time does not count as start-up time."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._asking = False
        self._changes = Changes()

    async def see_through(
        self, terminal: Terminal, until: Awaitable[None], on_output: Callable[[], object] = object
    ) -> None:
        config, unsaved = self._owner.config, []

        async def answer() -> None:
            async for dialog in dialogs(terminal, on_output):
                if dialog.question:
                    question = dialog.question.format(cwd=config.cwd)
                    # Claude Code asks about the home folder at every start.
                    forgets = question == f"trust the folder {os.path.realpath(home(config))}"
                    await self._consent(question, forgets)
                    unsaved.extend([dialog.saved_as] if dialog.saved_as and not forgets else [])
                elif dialog.warns:
                    self._owner.client.notice(warning(terminal.screen(), dialog))

        await first(until, answer(), self._give_up(terminal))
        for field in unsaved:
            await first(until_saved(config, field), asyncio.sleep(_SAVING))

    async def _consent(self, question: str, forgets: bool) -> None:
        owner = self._owner
        if not owner.config.trust and question not in owner.consents:
            self._asking = True
            saving = "" if forgets else " It saves the answer."
            answer = await owner.client.confirm(f"May Claude Code {question}?{saving}")
            self._asking = False
            self._changes.notify()
            if not answer:
                other_way = (
                    "work outside your home folder" if forgets else "run `claude` there once"
                )
                remedy = f"pass --trust to say yes, or {other_way}"
                why = remedy if answer is None else "you said no"
                raise StartupError(f"Claude Code asks whether it may {question}: {why}")
        owner.consents.add(question)
        owner.client.trace(f"yes, Claude Code may {question}")

    async def _give_up(self, terminal: Terminal) -> None:
        deadline = self._owner.config.startup_timeout
        while True:
            await self._changes.until(lambda: not self._asking)
            await first(self._changes.until(lambda: self._asking), asyncio.sleep(deadline))
            if not self._asking:
                raise StartupError(
                    f"Claude Code did not start in {deadline:g} s (see --startup-timeout). "
                    f"It shows:{shown(terminal)}"
                )
