"""Seeing Claude Code through its start-up, on a client's behalf."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from typing import Protocol

from claude_tmux.claude.dialogs import confirm, dialogs, point_at_choice, warning
from claude_tmux.claude.program import home
from claude_tmux.claude.screen import shown
from claude_tmux.claude.state_file import until_saved
from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.errors import StartupError
from claude_tmux.protocol.client import Client
from claude_tmux.registry.folder import root, wait_for_lock
from claude_tmux.rules.events import Event
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import Background, Changes, first, in_thread

_SAVING = 10  # seconds for which Claude Code may try to save an answer
_TURN, _LONGEST_QUEUE = 2, 120  # seconds for which one start may keep others waiting, and all may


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
        self._is_paused = False
        self._changes = Changes()
        self._turn = Background(owner.fail)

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
                await point_at_choice(terminal, dialog)
                if dialog.saved_as:
                    await self._take_turn()
                await confirm(terminal, dialog)

        try:
            await first(until, answer(), self._give_up(terminal))
            for field in unsaved:
                await first(until_saved(config, field), asyncio.sleep(_SAVING))
        finally:
            await self._turn.cancel()

    async def _take_turn(self) -> None:
        """Saving an answer sets off a burst of writes to .claude.json. A Claude Code that finds its
        lock taken four times writes without it, and may be overwritten. So ours take turns.
        """
        await self._turn.cancel()
        folder = root(self._owner.config.env)
        with self._paused(), contextlib.suppress(OSError, asyncio.TimeoutError):
            waiting = in_thread(lambda: wait_for_lock(folder, "answer.lock"), os.close)
            lock = await asyncio.wait_for(waiting, _LONGEST_QUEUE)
            self._turn.start(asyncio.sleep(_TURN)).add_done_callback(lambda _: os.close(lock))

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False
            self._changes.notify()

    async def _consent(self, question: str, forgets: bool) -> None:
        owner = self._owner
        if not owner.config.trust and question not in owner.consents:
            saving = "" if forgets else " It saves the answer."
            with self._paused():
                answer = await owner.client.confirm(f"May Claude Code {question}?{saving}")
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
            await self._changes.until(lambda: not self._is_paused)
            await first(self._changes.until(lambda: self._is_paused), asyncio.sleep(deadline))
            if not self._is_paused:
                raise StartupError(
                    f"Claude Code did not start in {deadline:g} s (see --startup-timeout). "
                    f"It shows:{shown(terminal)}"
                )
