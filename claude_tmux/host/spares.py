"""Spares: runs that have started ahead of a call, for a new conversation or a saved one."""

from __future__ import annotations

import asyncio
import time
from typing import NamedTuple

from claude_tmux.claude import history, late, transcript
from claude_tmux.claude.capabilities import HOOK_EVENTS, PLUGIN
from claude_tmux.config import Config, Conversation, replace
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.flags import BY_FIELD
from claude_tmux.host import Miss
from claude_tmux.host.git import Repository
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.idle import IdleRun, Waiting
from claude_tmux.host.launch_key import LaunchKey, differences, key_of
from claude_tmux.host.snapshot import Snapshot
from claude_tmux.protocol.client import Client
from claude_tmux.waiting import Background, Changes, OnFault, in_thread

# These name the conversation, or fetch what we cannot check.
_NO_SPARE = ("session_id", "file", "plugin_url")
_RESUMES_A_TURN = "CLAUDE_CODE_RESUME_INTERRUPTED_TURN"
_BETWEEN_CHECKS = 1  # seconds, or longer where a check is slow. No event covers so many folders.
_RENEWALS = 5  # of one spare, after which the files are changing too often to keep up with


class Order(NamedTuple):
    """What a call says of the spare that the next will need."""

    config: Config
    lacks: dict[str, str]  # as its driver does
    renewals: int = _RENEWALS


class Spare(IdleRun):
    state = "spare"

    def __init__(
        self,
        run: HostedRun,
        snapshot: Snapshot,
        repository: Repository,
        waiting: Waiting,
        parks: bool,
    ) -> None:
        self._repository, self._parks, self._spoilt = repository, parks, ""
        super().__init__(run, snapshot, waiting)
        run.post(state="warming")

    @property
    def is_warming(self) -> bool:
        return not self._parking.done()

    def check(self) -> None:
        if self._spoilt:
            raise Miss(self._spoilt)
        super().check()
        self._repository.check()

    async def _prepare(self) -> None:
        await self.run.open()
        await self._confirm()
        if self._parks:
            await self.run.park()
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

    async def _bring_up_to_date(self, config: Config) -> None:
        if config.resume:
            self.run.usage.restore(await self.run.driver.load(config.resume, config))
        else:
            await super()._bring_up_to_date(config)


class Spares(Waiting):
    """Each call that takes one leaves one, so their number follows the callers'."""

    def __init__(self, on_fault: OnFault) -> None:
        super().__init__(on_fault)
        self._coming: list[LaunchKey] = []  # of those that are about to start
        self._refusal: tuple[LaunchKey, str] = {}, ""  # why the latest could not start
        self._renewals = Background(on_fault)
        self._changes = Changes()

    @property
    def count(self) -> int:
        return super().count + len(self._coming)

    def has(self, key: LaunchKey) -> bool:
        return bool(self._fitting(key))

    async def end(self, name: str) -> None:
        if name == "all":
            await self._renewals.cancel()
        await super().end(name)

    def are_behind(self, key: LaunchKey) -> bool:
        """Whether a call would have to wait for its spare, since calls come faster than spares."""
        fitting = self._fitting(key)
        return fitting[0].is_warming if fitting else key in self._coming

    async def find(self, config: Config, key: LaunchKey, client: Client) -> IdleRun:
        _check_flags(config)
        if config.resume and not await in_thread(lambda: _can_load(config)):
            raise Miss("only a new Claude Code can resume this conversation")
        await self._changes.until(lambda: self._fitting(key) or key not in self._coming)
        if fitting := self._fitting(key):
            await self.take(fitting[0]).wake(config, client)
            return fitting[0]
        if self._refusal[0] == key:
            raise Miss(self._refusal[1])
        if others := [differences(each.key, key) for each in self.runs]:
            nearest = min(others, key=len)
            raise Miss(f"the nearest spare differs in {', '.join(nearest)}")
        raise Miss("no spare is waiting")

    async def add(self, order: Order) -> None:
        """Start one for calls like this, if it may. Claude Code must have accepted the folder."""
        room, key = order.config.warm_spares, key_of(order.config)
        self.trim(room)
        if len(self._fitting(key)) + self._coming.count(key) >= room:
            return
        self._coming.append(key)
        try:
            config, snapshot, repository = await in_thread(lambda: _survey(order))
            if self._refusal[0] == key:
                self._refusal = {}, ""
            parks = not order.config.resume  # loading a conversation would have to undo that
            spare = Spare(await HostedRun.started(config), snapshot, repository, self, parks)
            self.put(spare, room)
            self._renewals.start(self._keep_fresh(spare, order))
        except (Miss, ClaudeTmuxError) as why:
            self._refusal = key, str(why).partition("\n")[0]
        finally:
            self._coming.remove(key)
            self._changes.notify()

    async def _keep_fresh(self, spare: Spare, order: Order) -> None:
        """Replace it once it is out of date, before a call finds that."""
        took = 0.0
        while order.renewals:
            await asyncio.sleep(max(_BETWEEN_CHECKS, 100 * took))
            if spare not in self.runs:
                return
            began = time.monotonic()
            try:
                await in_thread(spare.check)
            except (Miss, ClaudeTmuxError):
                if spare in self.runs:
                    self.take(spare).end()
                    await self.add(order._replace(renewals=order.renewals - 1))
                return
            took = time.monotonic() - began

    def _fitting(self, key: LaunchKey) -> list[Spare]:
        return [spare for spare in self.runs if isinstance(spare, Spare) and spare.key == key]


def _check_flags(config: Config) -> None:
    given = [BY_FIELD[field].name for field in _NO_SPARE if config.given(field)]
    for flag in (*given, *config.unknown):
        raise Miss(f"no spare can start ahead of {flag.partition('=')[0]}")


def _can_load(config: Config) -> bool:
    path = history.transcript_path(config, config.resume or "") or ""
    is_here = path.startswith(tuple(history.project_folders(config)))
    return is_here and not (config.is_on(_RESUMES_A_TURN) or transcript.needs_a_new_process(path))


def _survey(order: Order) -> tuple[Config, Snapshot, Repository]:
    """A spare's config and what it would read, or why none may start."""
    _check_flags(order.config)
    # Nobody has asked for this process, so it must consent to nothing.
    anew = {field: getattr(Conversation, field) for field in Conversation.__annotations__}
    config = replace(order.config, trust=False, is_spare=True, **anew)
    if PLUGIN in order.lacks:
        raise Miss(f"a spare needs {order.lacks[PLUGIN]}")
    if "SessionStart" in config.hooks:
        raise Miss("a SessionStart callback needs its caller")
    snapshot = Snapshot(config, time.time())
    holds = not config.warm_hooks and snapshot.mentions("SessionStart")
    if holds and HOOK_EVENTS in order.lacks:
        raise Miss(
            "under managed policy, SessionStart hooks would run early: --warm-hooks allows that"
        )
    withheld = set(late.names(config)) - set(snapshot.early_variables)
    env = {name: value for name, value in config.env.items() if name not in withheld}
    return replace(config, env=env, holds_start_hooks=holds), snapshot, Repository(config)
