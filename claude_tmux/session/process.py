"""One Claude Code process, from its start-up to its exit."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from claude_tmux.claude import fallback, screen
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.link import Link, OnEvent, OnFault, Prompt
from claude_tmux.claude.relay import RelayLost
from claude_tmux.claude.relay_link import RelayLink
from claude_tmux.codec import Json
from claude_tmux.errors import ProcessError
from claude_tmux.rules.events import Ending, Event
from claude_tmux.runs import GRACE
from claude_tmux.runs.card import Card, post
from claude_tmux.session.start_up import StartUp
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import Background, Changes, first

if TYPE_CHECKING:
    from claude_tmux.claude.bridge_host import BridgeHost
    from claude_tmux.terminal.tmux import TmuxTerminal

# Claude Code's exit codes when it has ended its own tools: on request, on SIGHUP and on SIGTERM.
_TIDY = (0, 129, 143)
_GOES_ON = ("clear", "resume", "unload")  # why a conversation may end while its process does not
_SIGKILL = 9
_USUAL_START = 1  # seconds


class NoRelay(Exception):
    """Claude Code started, but without our plugin."""


class Process:
    def __init__(
        self,
        launch: Launch,
        on_event: OnEvent,
        on_fault: OnFault,
        request: Callable[[Json], Awaitable[Json]],
    ) -> None:
        self.launch = launch
        self._on_event = on_event
        self._on_fault = on_fault
        self.log = DebugLog(launch.debug_log, launch.options, launch.session_id)
        self._stopping = self._ended_tidily = False
        self._changes = Changes()
        self._tasks = Background(self._fault)
        self.card = Card(launch.folder.name, "starting", launch.started, launch.options.cwd, "")
        self.link: Link
        self.bridges: BridgeHost | None = None
        if launch.why_no_relay:
            from claude_tmux.claude.transcript_link import TranscriptLink

            self.link = TranscriptLink(launch, self._event, self._fault)
        else:
            self.link = RelayLink(launch, self.log, self._event, self._fault)
            self._spawned()
        if launch.bridge:
            from claude_tmux.claude import bridge_host

            self.bridges = bridge_host.BridgeHost(launch.bridge, request, self._fault)

    @property
    def terminal(self) -> Terminal:
        assert self.launch.terminal, "with no relay, there is none before the prompt"
        return self.launch.terminal

    @property
    def tmux(self) -> TmuxTerminal | None:
        """The terminal, if a person can look in."""
        terminal = self.launch.terminal
        return terminal if hasattr(terminal, "attach_command") else None  # type: ignore[return-value]

    def has_hooks_running(self) -> bool:
        from claude_tmux.runs.processes import of_run

        self.log.read()
        return bool(of_run(self.log.background_hooks, self.card.name))

    def screen(self) -> str:
        return screen.shown(self.launch.terminal) if self.launch.terminal else " (nothing)"

    def post(self, **changes: object) -> None:
        """Bring our entry in `--list` up to date."""
        for name, value in changes.items():
            setattr(self.card, name, value)
        post(self.card, self.launch.folder)

    async def boot(self, plan: Json, start_up: StartUp) -> None:
        """Wait until the relay can take a prompt."""
        link = self.link
        if isinstance(link, RelayLink):
            greeted = first(link.greet(plan), self._watch_plugins_load())
            await start_up.see_through(self.terminal, greeted, self._look)
            await link.wait_for_servers()

    def prepare(self, prompt: Prompt) -> None:
        """With no relay, only the prompt can start Claude Code."""
        if why := self.launch.why_no_relay:
            self.launch.start_with(fallback.checked_prompt(prompt.text, why))
            self._spawned()

    async def deliver(self, prompt: Prompt, start_up: StartUp) -> None:
        await self.link.deliver(prompt)
        if not self.link.started:
            started = self._changes.until(lambda: self.link.started)
            await start_up.see_through(self.terminal, started, self._look)

    async def stop(self) -> None:
        """End Claude Code, gently if it will, and all that it started."""
        self._stopping = True
        code: int | None = None
        try:
            if terminal := self.launch.terminal:
                self._terminate()
                code = await asyncio.wait_for(terminal.wait(), GRACE)
        except asyncio.TimeoutError:
            pass
        finally:
            try:
                await self._disconnect()
            finally:
                self.log.read()
                self.launch.close()
                if self.card.pid and not (code in _TIDY or self._ended_tidily):
                    from claude_tmux.runs.processes import kill_leftovers

                    kill_leftovers(self.card)
                elif self.log.background_hooks:  # print mode ends these, and leaves others' daemons
                    from claude_tmux.runs.processes import kill_trees

                    kill_trees(self.log.background_hooks, self.card.name)

    async def release(self) -> None:
        """Leave Claude Code running in tmux, with our guards off."""
        assert isinstance(self.link, RelayLink) and self.tmux
        await self.link.release()
        self._stopping = True
        self.post(state="kept")
        self.tmux.release()
        await self._disconnect()
        self.launch.close()

    async def _watch_plugins_load(self) -> None:
        """`_look` nearly always sees it first, but the screen need not change after the log."""
        await asyncio.sleep(_USUAL_START)
        from claude_tmux.claude.watcher import Watcher

        with Watcher() as watcher:
            watcher.watch(self.launch.folder.path)
            while not self.log.plugins_loaded:
                await watcher.changed()
                self._look("")
        await asyncio.Future()

    def _spawned(self) -> None:
        pid, session_id = self.terminal.pid, self.launch.session_id
        self.post(pid=pid, session_id=session_id, watchable=bool(self.tmux))
        self._tasks.start(self._report_exit())

    def _terminate(self) -> None:
        peer = self.link.relay.peer if isinstance(self.link, RelayLink) else None
        if peer in (None, self.card.pid):
            self.terminal.terminate()
        else:  # a script runs Claude Code, and would not pass the signal on
            from claude_tmux.runs.processes import terminate

            terminate(peer, self.card)

    async def _disconnect(self) -> None:
        await self._tasks.cancel()
        await self.link.close()
        if self.bridges:
            await self.bridges.close()

    def _event(self, event: Event) -> None:
        if isinstance(event, Ending):
            assert isinstance(self.link, RelayLink)
            if event.reason in _GOES_ON:
                self.link.relay.answer(event.id, None)
            else:
                self._on_event(event)
                self._kill_at_the_end()
        elif not self._stopping:
            self._on_event(event)
            self._changes.notify()

    def _fault(self, error: BaseException) -> None:
        if self._stopping:
            return
        if isinstance(error, RelayLost):  # the exit, if it comes, says more
            asyncio.get_running_loop().call_later(GRACE, self._fault, ProcessError(str(error)))
        else:
            self._on_fault(error)

    async def _report_exit(self) -> None:
        code = await self.terminal.wait()
        if self._ended_tidily:
            raise ProcessError("Claude Code was stopped before the run was over")
        if not self._plugin_is_banned(screen.plain(self.terminal.output())):  # for `_look` to see
            raise screen.exit_error(self.terminal, code, self.link.started)

    def _plugin_is_banned(self, output: str) -> bool:
        return not self.launch.why_no_relay and output.lstrip().startswith(
            "--plugin-dir is disabled"
        )

    def _look(self, output: str) -> None:
        """See whether Claude Code has loaded its plugins without ours."""
        if isinstance(self.link, RelayLink) and not (self.link.hello or self.log.plugins_loaded):
            self.log.read()
            is_missing = self.log.plugins_loaded and not self.log.relay_loaded
            if is_missing or self._plugin_is_banned(output):
                raise NoRelay

    def _kill_at_the_end(self) -> None:
        """Left to finish, it rewrites .claude.json without the lock, and undoes others' changes."""
        assert isinstance(self.link, RelayLink)
        self._ended_tidily = True
        with contextlib.suppress(OSError):
            os.kill(self.link.relay.peer or self.card.pid, _SIGKILL)
