"""Spares: runs that have started ahead of a new conversation."""

from __future__ import annotations

import time

from claude_tmux.claude import fallback, releases
from claude_tmux.claude.launch import environment
from claude_tmux.claude.program import find_claude
from claude_tmux.config import Config, replace
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import Miss
from claude_tmux.host.git import Repository
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.idle import IdleRun, Waiting
from claude_tmux.host.launch_key import LaunchKey, differences, key_of
from claude_tmux.host.snapshot import Snapshot
from claude_tmux.waiting import Changes, OnFault, in_thread

# These name the conversation, or fetch what we cannot check.
_NO_SPARE = ("session_id", "file", "plugin_url")


class Spare(IdleRun):
    state = "spare"

    def __init__(
        self, run: HostedRun, snapshot: Snapshot, repository: Repository, waiting: Waiting
    ) -> None:
        self._repository, self._spoilt = repository, ""
        super().__init__(run, snapshot, waiting)
        run.post(state="warming")

    def check(self) -> None:
        super().check()
        self._repository.check()

    async def _prepare(self) -> None:
        await super()._prepare()
        # It may have seen a change that will have been undone by the time that a call comes.
        try:
            await in_thread(self.check)
        except Miss as miss:
            self._spoilt = str(miss)

    async def _ready(self) -> None:
        await super()._ready()
        if self._spoilt:
            raise Miss(self._spoilt)
        servers = self.run.driver.queries.servers
        await servers.refresh()
        for server in servers.statuses():
            if server["status"] == "failed":
                raise Miss(f"the MCP server {server['name']} has failed, and might start now")


class Spares(Waiting):
    """Each new conversation takes one and leaves one, so their number follows the callers'."""

    def __init__(self, on_fault: OnFault) -> None:
        super().__init__(on_fault)
        self._coming: list[LaunchKey] = []  # of those that are about to start
        self._changes = Changes()

    @property
    def count(self) -> int:
        return super().count + len(self._coming)

    async def find(self, config: Config, key: LaunchKey) -> IdleRun:
        _check_flags(config)
        await self._changes.until(lambda: self._fitting(key) or key not in self._coming)
        if fitting := self._fitting(key):
            await self.take(fitting[0]).wake()
            return fitting[0]
        if config.trace:  # the survey is on the clock
            await in_thread(lambda: _survey(config))
        if others := [differences(each.key, key) for each in self.runs]:
            nearest = min(others, key=len)
            raise Miss(f"the nearest spare differs in {', '.join(nearest)}")
        raise Miss("no spare is waiting")

    async def add(self, config: Config) -> None:
        """Start one for calls like this, if it may. Claude Code must have accepted the folder."""
        # Nobody has asked for this process, so it must consent to nothing.
        config = replace(config, trust=False, continue_conversation=False, fork_session=False)
        room, key = config.warm_spares, key_of(config)
        self.trim(room)
        self._coming.append(key)
        try:
            _check_flags(config)
            snapshot, repository = await in_thread(lambda: (_survey(config), Repository(config)))
            if len(self._fitting(key)) < room:
                self.put(Spare(await HostedRun.started(config), snapshot, repository, self), room)
        except (Miss, ClaudeTmuxError):
            pass  # the next call is told why, or runs into it
        finally:
            self._coming.remove(key)
            self._changes.notify()

    async def renew(self, folder: str) -> None:
        """Replace those that a call in this folder has put out of date, as by editing a file."""
        for spare in self.runs:
            try:
                if spare.config.cwd == folder:
                    await in_thread(spare.check)
            except (Miss, ClaudeTmuxError):
                if spare in self.runs:
                    self.take(spare).end()
                    await self.add(spare.config)

    def _fitting(self, key: LaunchKey) -> list[IdleRun]:
        return [spare for spare in self.runs if spare.key == key]


def _check_flags(config: Config) -> None:
    given = [BY_FIELD[field].name for field in _NO_SPARE if config.given(field)]
    for flag in (*given, *config.unknown):
        raise Miss(f"no spare can start ahead of {flag.partition('=')[0]}")


def _survey(config: Config) -> Snapshot:
    """What a spare would read, or why none may start."""
    release = releases.release(config, claude := find_claude(config), environment(config))
    if why := fallback.why_no_relay(config, claude, release):
        raise Miss(f"our plugin cannot load under {why}")
    snapshot = Snapshot(config, time.time())
    if "SessionStart" in config.hooks:
        raise Miss("a SessionStart callback needs its caller")
    if not config.warm_hooks and snapshot.mentions("SessionStart"):
        raise Miss("SessionStart hooks would run early: --warm-hooks allows that")
    return snapshot
