"""Spares: Claude Codes that have started ahead of a new conversation."""

from __future__ import annotations

import time

from claude_tmux.claude import fallback
from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.options import Options
from claude_tmux.session import Session
from claude_tmux.waiting import Changes, in_thread
from claude_tmux.warm import Miss
from claude_tmux.warm.git import Repository
from claude_tmux.warm.shape import Shape, differences, shape_of
from claude_tmux.warm.snapshot import Snapshot
from claude_tmux.warm.standby import Chores, Shelf, Standby

# These name the conversation, or fetch what we cannot check.
_NO_SPARE = ("--session-id", "--file", "--plugin-url")


class Spare(Standby):
    state = "spare"

    def __init__(
        self, options: Options, snapshot: Snapshot, repository: Repository, chores: Chores
    ) -> None:
        self._repository = repository
        self._spoilt: str | None = None
        super().__init__(Session(Launch(options)), snapshot, chores)
        self.session.process.post(state="warming")

    async def check(self) -> None:
        await super().check()
        await in_thread(self._repository.check)
        if self._spoilt:
            raise Miss(self._spoilt)

    async def _ready(self) -> None:
        await super()._ready()
        servers = self.session.relay_link.servers
        await servers.refresh()
        for server in servers.statuses():
            if server["status"] == "failed":
                raise Miss(f"the MCP server {server['name']} has failed, and might start now")

    async def _parked(self) -> None:
        await super()._parked()
        # It may have seen a change that will have been undone by the time that a call comes.
        try:
            await self.check()
        except Miss as miss:
            self._spoilt = str(miss)


class Spares:
    """Each new conversation takes one and leaves one, so their number follows the callers'."""

    def __init__(self, chores: Chores) -> None:
        self.shelf = Shelf(chores)
        self._chores = chores
        self._coming: list[Shape] = []  # of those that are about to start
        self._changes = Changes()

    async def take(self, options: Options, shape: Shape) -> Standby:
        _check_flags(options)
        await self._changes.until(lambda: self._fitting(shape) or shape not in self._coming)
        if not (fitting := self._fitting(shape)):
            raise Miss(self._why_none(options, shape))
        spare = self.shelf.take(fitting[0])
        await spare.wake()
        return spare

    async def add(self, options: Options) -> None:
        """Start one for calls like this, if it may. Claude Code must have accepted the folder."""
        # Nobody has asked for this process, so it must consent to nothing.
        options = options.changed({"--trust": None, "--continue": None, "--fork-session": None})
        room, shape = int(options.get("--warm-spares", "8")), shape_of(options)
        self.shelf.trim(room)
        self._coming.append(shape)
        try:
            _check_flags(options)
            snapshot = await in_thread(lambda: _survey(options))
            repository = await in_thread(lambda: Repository(options))
            if len(self._fitting(shape)) < room:
                self.shelf.put(Spare(options, snapshot, repository, self._chores), room)
        except (Miss, ClaudeTmuxError):
            pass  # the next call is told why, or runs into it
        finally:
            self._coming.remove(shape)
            self._changes.notify()

    async def renew(self, folder: str) -> None:
        """Replace those that a call in this folder has put out of date, as by editing a file."""
        for spare in self.shelf.waiting:
            try:
                if spare.options.cwd == folder:
                    await spare.check()
            except (Miss, ClaudeTmuxError):
                if spare in self.shelf.waiting:
                    self.shelf.take(spare).end()
                    await self.add(spare.options)

    def _fitting(self, shape: Shape) -> list[Standby]:
        return [spare for spare in self.shelf.waiting if spare.shape == shape]

    def _why_none(self, options: Options, shape: Shape) -> str:
        if "--trace" in options:  # the survey is on the clock
            _survey(options)
        others = (differences(spare.shape, shape) for spare in self.shelf.waiting)
        if nearest := min(others, key=len, default=None):
            return f"the nearest spare differs in {', '.join(nearest)}"
        return "no spare is waiting"


def _check_flags(options: Options) -> None:
    for flag in (*(flag for flag in _NO_SPARE if flag in options), *options.unknown):
        raise Miss(f"no spare can start ahead of {flag.partition('=')[0]}")


def _survey(options: Options) -> Snapshot:
    """What a spare would read, or why none may start."""
    if why := fallback.why_no_relay(options):
        raise Miss(f"our plugin cannot load under {why}")
    snapshot = Snapshot(options, time.time())
    if "SessionStart" in options.hooks:
        raise Miss("a SessionStart callback needs its caller")
    if "--warm-hooks" not in options and snapshot.mentions("SessionStart"):
        raise Miss("SessionStart hooks would run early: --warm-hooks allows that")
    return snapshot
