"""A run as a host keeps it: with a status, an endpoint, a journal of each call, and a view."""

from __future__ import annotations

import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from claude_tmux.claude import history
from claude_tmux.claude.driver import Driver, start
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.start_up import Owner
from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, StartupError, UsageError
from claude_tmux.host import wire
from claude_tmux.host.endpoint import Endpoint
from claude_tmux.host.journal import Journal
from claude_tmux.host.reporter import Reporter
from claude_tmux.protocol.client import Client
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.registry import outcomes
from claude_tmux.registry.folder import RunFolder
from claude_tmux.registry.outcomes import Entry, Header
from claude_tmux.registry.status import live
from claude_tmux.rules import events as ev
from claude_tmux.runner.call import call
from claude_tmux.runner.run import Run
from claude_tmux.terminal import NO_TMUX_ON_WINDOWS
from claude_tmux.waiting import Background, first, in_thread

if TYPE_CHECKING:
    from claude_tmux.host.watching import Watching


class HostedRun(Run):
    """Make one with `started`, and end it with `dispose`."""

    folder: RunFolder
    _endpoint: Endpoint

    def __init__(self, config: Config) -> None:
        self._reporter = Reporter(self)
        super().__init__(config, self._start_in_folder)
        self.journal: Journal | None = None  # of the latest call
        self.watching: Watching | None = None
        self._outcome: str | None = None  # the latest call's file, if it was detached
        self._name = ""  # one that means this run alone
        self._is_announced = False

    @classmethod
    async def started(cls, config: Config, launch: Launch | None = None) -> HostedRun:
        run = cls(config)
        await run.start(launch)
        async with contextlib.AsyncExitStack() as undo:
            undo.push_async_callback(run.close)
            try:
                run.folder = run.driver.launch.folder.share()
                undo.callback(run.folder.close)
                run._endpoint = Endpoint(run)
            except OSError as error:
                raise StartupError(f"cannot open the run's socket: {error}") from None
            undo.push_async_callback(run.dispose)
            if config.watch or config.backend == "tmux":
                await run.show()
            elif config.ask:
                with contextlib.suppress(UsageError, StartupError):  # --answer needs no tmux
                    await run.show()
            undo.pop_all()
        return run

    async def dispose(self) -> None:
        try:
            await self.close()
        finally:
            if self.watching:
                await self.watching.close()
            await self._endpoint.close()
            self.folder.close()

    async def show(self) -> None:
        """Give it a tmux session, unless it has one."""
        if sys.platform == "win32":
            raise UsageError(NO_TMUX_ON_WINDOWS)
        from claude_tmux.host.watching import Watching

        self.watching = self.watching or Watching(self)
        await self.watching.open()

    async def call(
        self, config: Config, client: Client, incoming: AsyncIterator[Json], is_only: bool
    ) -> None:
        """Serve one call. The only one also ends Claude Code, or keeps it."""
        self.serve(config, client)
        async with self._journalled(config.began):
            await call(self, incoming, is_only=is_only)
            if config.keep and self.prompted:
                await self.keep()
            elif is_only:
                await self.close()

    async def stay(self) -> None:
        """Look after a kept run until it ends. Each of its turns counts as a call."""

        def is_busy() -> object:
            return self.rules.turn or self.rules.has_prompt

        async def follow_turns() -> None:
            while True:
                await self.changes.until(lambda: is_busy() or self._writing.result)
                async with self._journalled(time.time()):
                    await self.unless_failed(self.changes.until(lambda: not is_busy()))

        tasks = Background(lambda _: None)  # no fault of ours may end a person's Claude Code
        tasks.start(follow_turns())
        await self.driver.terminal.wait()
        await first(tasks.wait(), self.changes.until(lambda: self.journal and self.journal.is_over))
        await tasks.cancel()

    def post(self, **changes: object) -> None:
        """Change the run's status."""
        self._reporter.post(**changes)

    async def header(self) -> Header:
        """What a reader of the journal needs first."""
        config, launch = self.config, self.driver.launch
        ids = filter(None, (self.session_id, launch.resumed))
        paths = await in_thread(lambda: [history.transcript_path(config, each) for each in ids])
        return Header(
            outcomes.FORMAT,
            replace(self.driver.status, question=None),
            *(config.printed_as or (config.output_format, config.verbose)),
            config.max_turns,
            config.max_budget_usd,
            transcript=next(filter(None, paths), None),
            file=self._outcome if config.no_session_persistence else None,
        )

    def serve(self, config: Config, client: Client) -> None:
        self._writing = Journal(client, config.env, self._reporter.heard)
        super().serve(config, self._writing)

    def receive(self, event: ev.Event) -> None:
        if isinstance(event, ev.Row) and event.is_typed:
            self._writing.add(Entry(prompt=event.message.text))
        super().receive(event)

    def steer(self, message: Json) -> None:
        self._writing.add(Entry(prompt=Prompt.of(message).text))
        super().steer(message)

    async def _start_in_folder(self, owner: Owner, launch: Launch | Config) -> Driver:
        return await start(owner, launch, getattr(self, "folder", None))

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        self._writing.add(Entry(prompt=prompt.text))
        asyncio.get_running_loop().call_soon(partial(self.post, prompt=prompt.text[:200]))
        await super()._deliver(prompt, is_busy)
        if not self._is_announced:
            self._is_announced = True
            command = self.watching and self.watching.attach_command
            if command and (self.config.watch or self.config.ask):
                self.client.hint(f"watch this run: {command}")
            if self.config.detach:
                self.client.detach(self.folder.name, self._name)

    @contextlib.asynccontextmanager
    async def _journalled(self, began: float) -> AsyncIterator[None]:
        """The span of one call."""
        journal = self.journal = self._writing
        error, self._is_announced, self._outcome = None, False, None
        self._reporter.begin(began)
        try:
            if self.config.detach:
                await self._reserve()
            yield
        except BaseException as failure:
            error = wire.as_ours(failure)
            self.fail(failure)
            raise
        finally:
            await self._end(journal, error)

    async def _reserve(self) -> None:
        """Store an outcome that says "killed", should no other follow."""
        status, env = self.driver.status, self.config.env
        path = self._outcome = outcomes.path_of(env, replace(status, session_id=self.session_id))
        header = await self.header()
        try:
            await in_thread(lambda: outcomes.save(path, header))
        except OSError as error:
            raise StartupError(
                f"cannot store the outcome in {outcomes.folder(env)} ({error.strerror}): "
                "make room, or set XDG_STATE_HOME to another folder"
            ) from None
        others = await in_thread(lambda: live(env)) if status.title else []
        namesakes = [run for run in others if run.title == status.title and run.id != status.id]
        is_taken = any(run.state != "live" for run in namesakes) or status.name in ("all", "daemon")
        self._name = status.name if status.name.isprintable() and not is_taken else status.id

    async def _end(self, journal: Journal, error: ClaudeTmuxError | None) -> None:
        if self.is_kept:
            self.serve(self.config, Client())  # the next turn may begin at any moment
        code = wire.exit_code(error, journal.result)
        last = Entry(exit=(code, wire.pack_error(error) if error else None))
        await self._reporter.end(code)
        try:
            if (path := self._outcome) and not (self._is_announced or self.is_kept):
                outcomes.remove(path)  # the caller is still there, to hear of it
            elif path:
                header = await self.header()
                header.run.state = "failed" if code else "done"
                await in_thread(lambda: outcomes.save(path, header, journal.ended_with(last)))
        except OSError as failure:
            journal.notice(f"cannot store the outcome: {failure}")
        finally:
            journal.add(last)
            self.changes.notify()
        await self._reporter.tell_of_the_end(journal.result, error)
