"""A run in tmux: what its watchers see, and what they may do."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from claude_tmux.errors import ClaudeTmuxError, UsageError
from claude_tmux.host import endpoint, security, supervise
from claude_tmux.terminal.posix import PosixTerminal
from claude_tmux.terminal.tmux.draft import Draft
from claude_tmux.terminal.tmux.server import Server
from claude_tmux.terminal.tmux.view import Size, View
from claude_tmux.waiting import Background, first, in_thread

if TYPE_CHECKING:
    from claude_tmux.host.hosted import HostedRun

_ESCAPE = b"\x1b"
_CLEAR = b"\x1b[2J\x1b[H"
_FIRST_UPDATE = 1  # seconds, so that a short call need not load libtmux
_SMALLEST = (40, 10)
_KEYS = {
    "kept": "d: detach",
    "taken": "t: hand back  d: hand back and detach",
    "waiting": "y: allow  n: deny  d: detach  s: switch",
    "": "d: detach  s: switch  m: message  t: take over | Esc: interrupt",
}


class Watching:
    def __init__(self, run: HostedRun) -> None:
        self._run = run
        self._view: View | None = None
        self._wanted: Size | None = None  # the watchers' window
        self._draft: Draft | None = None
        self._opening = asyncio.Lock()
        self._tasks = Background(lambda _: None)  # losing the view fails no run

    @property
    def attach_command(self) -> str | None:
        return self._view.attach_command if self._view else None

    async def open(self) -> None:
        run = self._run
        async with self._opening:
            if not self._view:
                view = View(Server(run.config.env), run.folder.name)
                size = terminal.size if (terminal := self._terminal()) else run.config.size
                self._view = await view.open(size, run.folder.path, self._fields())
                run.is_shown = True
                run.post(watchable=True)
                self._tasks.start(self._serve(view))
                if run.driver.started and run.rules.settled:
                    await run.driver.unpark()

    async def close(self) -> None:
        await self._tasks.cancel()
        if self._view:
            self._view.close()

    async def _serve(self, view: View) -> None:
        run = self._run
        try:
            await first(self._listen(view), self._copy(view), self._describe(view), self._fit())
        finally:
            view.close()
            self._view = None
        run.post(watchable=False)
        if run.is_taken:
            await run.hand_back()

    def _terminal(self) -> PosixTerminal | None:
        terminal = self._run.driver.launch.terminal
        return terminal if isinstance(terminal, PosixTerminal) else None

    # What they see

    async def _copy(self, view: View) -> None:
        """The output of each Claude Code that the run starts."""

        async def copy(terminal: PosixTerminal) -> None:
            async for output, has_gap in terminal.follow():
                await view.draw(_CLEAR * has_gap + output)
                if has_gap:  # it draws only what changes, but all of it when its width does
                    terminal.resize((terminal.size[0] - 1, terminal.size[1]))

        shown = None
        while True:
            await self._run.changes.until(lambda: self._terminal() not in (None, shown))  # noqa: B023
            shown = self._terminal()
            assert shown
            await view.draw(_CLEAR)
            await first(copy(shown), shown.wait())

    async def _fit(self) -> None:
        """Start-up dialogs are read from the screen, so they keep the size that they began with."""
        run, applied = self._run, None

        def is_due() -> object:
            return self._wanted and run.driver.started and applied != (self._wanted, run.driver)

        while True:
            await run.changes.until(is_due)
            applied = (self._wanted, run.driver)
            if (terminal := self._terminal()) and self._wanted:
                columns, rows = map(max, self._wanted, _SMALLEST)
                terminal.resize((columns, rows))

    def _fields(self) -> dict[str, str]:
        run, status = self._run, self._run.driver.status
        mode = "kept" if run.is_kept else "taken" if run.is_taken else ""
        return {
            "name": status.name,
            "state": status.state,
            "began": f"{status.began or status.started:.0f}",
            "cost": "" if status.cost is None else f" ${status.cost:.2f}",
            "doing": status.question.text if status.question else status.tool or status.prompt,
            "keys": _KEYS[mode or ("waiting" if status.question and run.config.ask else "")]
            + " | the keyboard is yours" * self._has_keyboard(),
            "draft": f"message: {self._draft.text[-50:]}_ (Enter or Esc)" if self._draft else "",
            "taken": "1" if run.is_taken else "",
        }

    async def _describe(self, view: View) -> None:
        run, shown = self._run, dict[str, str]()
        await asyncio.sleep(_FIRST_UPDATE)
        while True:
            await run.changes.until(lambda: self._fields() != shown)  # noqa: B023
            before, shown = shown, self._fields()
            await view.describe(shown)
            if shown["keys"] != before.get("keys") and self._has_keyboard():
                await (view.release() if run.is_kept else view.scroll_to_end())

    # What they do

    def _has_keyboard(self) -> bool:
        run = self._run
        return run.is_taken or run.is_kept or bool(run.config.ask and run.rules.waiting_for)

    async def _listen(self, view: View) -> None:
        run = self._run
        async for given in view.input():
            try:
                if isinstance(given, tuple):
                    self._wanted = given
                    run.changes.notify()
                elif isinstance(given, str):
                    await self._obey(view, given)
                elif self._draft:
                    await self._write(view, self._draft, given)
                # Any other key could give a prompt, or change the permission mode.
                elif keys := given if self._has_keyboard() else _ESCAPE * given.endswith(_ESCAPE):
                    had_keyboard = self._has_keyboard()
                    await self._check_watchers(view)
                    if run.rules.resets_at and not had_keyboard:
                        await run.interrupt()
                    elif (terminal := self._terminal()) and had_keyboard == self._has_keyboard():
                        terminal.pass_keys(keys)
            except ClaudeTmuxError as error:
                await view.say(str(error))

    async def _obey(self, view: View, word: str) -> None:
        run = self._run
        if word == "switch":
            await in_thread(lambda: supervise.show_all(run.config.env))
            await view.choose()
        elif word == "left":
            if run.is_taken and not await view.watchers():
                await run.hand_back()
        elif word == "write":
            self._draft = Draft()
            run.changes.notify()
        else:
            question = run.driver.status.question  # the one on the status line
            await self._check_watchers(view)
            if word != "take":
                if not question:
                    raise UsageError("the run is not waiting for an answer")
                run.answer([word], question.id)
            elif run.is_taken:
                await run.hand_back()
            elif not (run.inbox and run.prompted):
                raise UsageError("there is no call to take over: send a message")
            else:
                await run.take_over()

    async def _write(self, view: View, draft: Draft, keys: bytes) -> None:
        await self._check_watchers(view)
        draft.take(keys)
        if draft.is_entered or draft.is_cancelled:
            self._draft = None
        self._run.changes.notify()
        if draft.is_entered:
            await endpoint.send(self._run, draft.text)

    async def _check_watchers(self, view: View) -> None:
        """Any program can have tmux send keys, so they count only while a person may be there."""
        if not (watchers := await view.watchers()):
            raise UsageError("nobody is attached")
        for pid in watchers:
            await in_thread(partial(security.check, pid, self._run.folder.name, acts=True))
