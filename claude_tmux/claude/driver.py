"""A driver is one Claude Code process, from its start-up to its exit.

It turns what Claude Code does into events, and carries out orders. There are two kinds: the relay's
and the transcript's. Nothing above this package asks which it has; it looks at `lacks`.
"""

from __future__ import annotations

import asyncio
import contextlib
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from claude_tmux.claude import capabilities, dialogs, history, screen, settings, transcript
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.launch import Launch, environment
from claude_tmux.claude.print_mode import PrintMode
from claude_tmux.claude.queries import Queries
from claude_tmux.claude.start_up import Owner, StartUp
from claude_tmux.codec import Json, encode, present
from claude_tmux.config import Config
from claude_tmux.errors import ProcessError
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.registry import GRACE, lineage
from claude_tmux.registry.folder import STATUS, RunFolder, sweep
from claude_tmux.registry.status import RunStatus
from claude_tmux.rules import events as ev
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import Background, Changes, first, in_thread

if TYPE_CHECKING:
    import psutil

    from claude_tmux.claude.bridge_host import BridgeHost
    from claude_tmux.claude.mirror import Mirror

# Claude Code's exit codes when it has ended its own tools: on request, on SIGHUP and on SIGTERM.
_TIDY = (0, 129, 143)
_STOPPED = (143, -15)  # by SIGTERM, after its start-up or during it
_LONG_RUNNING = 1  # seconds after which a tool is worth the cost of finding its processes
_STUCK = 5  # seconds that a dialog may stay open with nobody to answer it


class Restart(Exception):
    """Claude Code must be started again, with these fields in its config."""

    def __init__(self, why: str, **fields: object) -> None:
        super().__init__(why)
        self.fields = fields


async def start(owner: Owner, launch: Launch | Config, folder: RunFolder | None = None) -> Driver:
    """Adopt a Claude Code that is booting, or launch one. It is ended if this fails."""
    if isinstance(config := launch, Config):
        launch = await in_thread(lambda: Launch(config, folder), unless_wanted=Launch.close)
    assert isinstance(launch, Launch)
    try:
        launched = await in_thread(lambda: _survey(launch))
        if launch.why_no_relay:
            from claude_tmux.claude.transcript_driver import TranscriptDriver

            return TranscriptDriver(owner, launch, launched)
        from claude_tmux.claude.relay_driver import RelayDriver

        return RelayDriver(owner, launch, launched)
    except BaseException:
        launch.close()
        raise


def _survey(launch: Launch) -> ev.Launched:
    config = launch.config
    sweep(launch.folder.root)
    can_submit = not launch.why_no_relay
    launched = ev.Launched(launch.session_id, launch.mode, launch.may_bypass, can_submit)
    hooks = settings.by_source(config, "hooks") if config.include_hook_events else {}
    for source in hooks.values():
        for name, matchers in source.items():
            launched.hooks.setdefault(name, []).extend(matchers)
    if launch.resumed and (path := history.transcript_path(config, launch.resumed)):
        launched.spent, launched.deferred = transcript.spent(path), transcript.deferred_call(path)
    return launched


class Driver(ABC):
    kind: str  # for a person to read

    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        self.launch = launch
        self.launched = launched
        self.lacks: dict[str, str] = {}  # see `capabilities`. It is complete once we are open.
        self.preface = ""  # the agent's `initialPrompt`, which goes before the first prompt
        self.started = False  # it has got past its start-up
        config = launch.config
        self.status = RunStatus(launch.folder.name, "starting", launch.started, config.cwd, "")
        self.status.path = launch.folder.path
        self._owner = owner
        self._start_up = StartUp(owner)
        self._log = DebugLog(launch.debug_log, config, launch.session_id)
        self._changes = Changes()
        self._tasks = Background(self._fault)
        self._stopping = self._ended_tidily = False
        self._told: object = None  # the client that has had our notices
        self._stuck: asyncio.Task[None] | None = None
        self._turn_began = 0
        self._print_mode = PrintMode(config, launch.claude, environment(config), launch.folder)
        self._key_source: asyncio.Task[str | None] | None = None
        if config.shows_messages:  # while Claude Code boots
            self._key_source = self._tasks.start(in_thread(self._print_mode.key_source))
        self._descendants: set[psutil.Process] = set()
        self._noting: asyncio.Task[None] | None = None
        self._bridges: BridgeHost | None = None
        self._mirror: Mirror | None = None
        if config.session_mirror and config.output_format == "stream-json":
            from claude_tmux.claude import mirror

            self._mirror = mirror.Mirror(launch, lambda message: owner.client.emit(message))
            self._tasks.start(self._mirror.follow())

    @abstractmethod
    async def open(self, plan: Json) -> None:
        """Wait until Claude Code can take a prompt, or raise `Restart`."""

    async def park(self) -> None:  # noqa: B027
        """Do all that can be done before the next prompt is known. It holds back all else."""

    async def unpark(self) -> None:  # noqa: B027
        """Undo that."""

    async def wake(self, config: Config) -> None:  # noqa: B027
        """Bring one that has been waiting up to date for a call, and run the hooks that it held."""

    async def load(self, conversation: str, config: Config) -> ev.Spent | None:
        """Wake a spare as a saved conversation. Returns what that has spent."""
        raise capabilities.refusal("loading a conversation", self.lacks)

    async def deliver(self, prompt: Prompt, is_busy: bool) -> None:
        """Get a prompt to Claude Code. If `is_busy`, a task may start a turn at any moment."""
        self._turn_began = ev.now()
        await self._deliver(prompt, is_busy)
        if self._told is not (client := self._owner.client):
            self._told = client
            self._log.read()
            for warning in self._log.warnings:
                client.notice(warning)

    @abstractmethod
    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None: ...

    @property
    def parked(self) -> bool:
        return False

    def can_idle(self) -> bool:
        """Whether it is alive, needs no client, and has nothing running that could wake it."""
        return False

    def obey(self, order: ev.Order) -> None:
        if isinstance(order, ev.NeedPerson):
            if self._stuck:
                self._stuck.cancel()
            self._stuck = self._tasks.start(self._need_person(order.waiting_for))

    async def describe(self) -> Json:
        """The fields of `system/init` that are known before a turn."""
        source = await asyncio.shield(self._key_source) if self._key_source else None
        return present({"apiKeySource": source})

    async def rewind_files(self, session_id: str, request: Json) -> Json:
        """Print mode restores the copies that Claude Code has kept of edited files."""
        [outcome] = await in_thread(lambda: self._print_mode.ask(request, resume=session_id))
        return outcome

    @property
    @abstractmethod
    def queries(self) -> Queries:
        """What can be asked of Claude Code while it runs."""

    @property
    def terminal(self) -> Terminal:
        assert self.launch.terminal, "with no relay, there is none before the prompt"
        return self.launch.terminal

    def screen(self) -> str:
        return screen.shown(self.launch.terminal) if self.launch.terminal else " (nothing)"

    def post(self, **changes: object) -> None:
        """Bring our entry in `--list` up to date."""
        for name, value in changes.items():
            setattr(self.status, name, value)
        with contextlib.suppress(OSError):  # a full disk is no reason to fail a run
            self.launch.folder.write(STATUS, encode(self.status))

    @abstractmethod
    async def release(self) -> None:
        """From now on only report what Claude Code does, and give a person their extras back."""

    @abstractmethod
    async def attend(self, by_a_person: bool) -> None:
        """Let what is typed into the prompt box through, or stop doing so."""

    async def stop(self) -> None:
        """End Claude Code, gently if it will, and all that it started."""
        self._stopping = True
        code: int | None = None
        try:
            if terminal := self.launch.terminal:
                self._terminate()
                code = await first(terminal.wait(), asyncio.sleep(GRACE))
        finally:
            try:
                await self._disconnect()
            finally:
                await asyncio.shield(in_thread(lambda: self._clean_up(code)))
        if self._mirror:
            await self._mirror.flush()

    async def is_saved(self) -> bool:
        return bool(await in_thread(self._transcript))

    async def exited(self, broken_off: bool) -> ev.Exited:
        """Once it has stopped: Claude Code's own figures."""
        since = self._turn_began if broken_off else None
        return await in_thread(lambda: transcript.exited(self._transcript(), since))

    def _transcript(self) -> str | None:
        return history.transcript_path(self.launch.config, self.status.session_id)

    def _spawned(self) -> None:
        lineage.mark(self.terminal.pid)
        if self.launch.bridge:
            from claude_tmux.claude import bridge_host

            self._bridges = bridge_host.BridgeHost(self.launch.bridge, self._to_server, self._fault)
            self.queries.to_server = self._bridges.send
        self.post(pid=self.terminal.pid, session_id=self.launch.session_id)
        self._tasks.start(self._report_exit())

    async def _to_server(self, request: Json) -> Json:
        """Pass a message to one of the client's own MCP servers."""
        return await self._owner.request(request)

    async def _report_exit(self) -> None:
        code = await self.terminal.wait()
        if self._ended_tidily or code in _STOPPED:
            raise ProcessError("Claude Code was stopped before the run was over")
        raise screen.exit_error(self.terminal, code, self.started)

    async def _need_person(self, what: str | None) -> None:
        if what and not self._owner.config.ask:
            dismissed = dialogs.dismiss(self.terminal, what, self._owner.client.notice)
            await first(dismissed, asyncio.sleep(_STUCK))
            await asyncio.sleep(_STUCK)
            shown = self.screen()
            raise ProcessError(f"Claude Code is waiting for a person ({what}). It shows:{shown}")

    def _terminate(self) -> None:
        self.terminal.terminate()

    async def _disconnect(self) -> None:
        await self._tasks.cancel()
        if self._bridges:
            await self._bridges.close()

    def _clean_up(self, code: int | None) -> None:
        self._log.read()
        self._print_mode.close()
        self.launch.close()
        is_untidy = self.status.pid and not (code in _TIDY or self._ended_tidily)
        if is_untidy or self._log.background_hooks:
            from claude_tmux.registry import processes

            if is_untidy:
                processes.kill_leftovers(self.status, self._descendants)
            # Print mode ends these too, though not the daemons that a tool or a hook has left.
            processes.kill_trees(self._log.background_hooks, self.status.id, self._descendants)

    def _emit(self, event: ev.Event) -> None:
        if self._mirror and isinstance(event, ev.Hook) and event.name == "SessionStart":
            self._mirror.sessions.add(event.input["session_id"])
        if not self._stopping:
            if isinstance(event, ev.Row) and not self._noting:
                self._noting = self._tasks.start(self._note_descendants())
            self._owner.receive(event)
            self._changes.notify()

    async def _note_descendants(self) -> None:
        await asyncio.sleep(_LONG_RUNNING)
        self._noting = None
        self._descendants = await in_thread(self._living_descendants)

    def _living_descendants(self) -> set[psutil.Process]:
        from claude_tmux.registry.processes import descendants

        return {each for each in self._descendants if each.is_running()} | descendants(
            self.status.pid
        )

    def _fault(self, error: BaseException) -> None:
        if not self._stopping:
            self._owner.fail(error)
