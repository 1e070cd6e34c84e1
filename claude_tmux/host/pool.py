"""Which run serves a warm call, and what becomes of it afterwards."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator

from claude_tmux.claude.launch import Launch
from claude_tmux.config import Config, replace
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.host import Miss
from claude_tmux.host.claim import claim
from claude_tmux.host.conversations import Conversations
from claude_tmux.host.hosted import HostedRun
from claude_tmux.host.idle import IdleRun
from claude_tmux.host.launch_key import LaunchKey, key_of
from claude_tmux.host.lease import Lease
from claude_tmux.host.snapshot import Snapshot
from claude_tmux.host.spares import Order, Spares
from claude_tmux.host.tally import Tally
from claude_tmux.protocol.client import Client
from claude_tmux.runner.run import Run
from claude_tmux.waiting import Background, OnFault, in_thread

_DESCRIPTORS = 24  # that a run may need at once, and the daemon itself


class Pool:
    """`head_start` was launched for the call that started the daemon, which is due any moment."""

    def __init__(self, head_start: Launch | None, tally: Tally, on_fault: OnFault) -> None:
        self._head_start, self._tally = head_start, tally
        self._tasks = Background(on_fault)
        self._restocks = Background(on_fault)
        self._is_draining = False
        self._calls, self._capacity = 0, _capacity()
        self._spares = Spares(on_fault)
        self._conversations = Conversations(on_fault)

    def reserve(self) -> bool:
        """Find descriptors for one more call, or False if it must run cold."""
        if has_room := self._calls < self._capacity:
            self._calls += 1
        return has_room

    def unreserve(self) -> None:
        self._calls -= 1

    @contextlib.asynccontextmanager
    async def lend(self, config: Config, client: Client) -> AsyncIterator[Lease]:
        """A run for one call. No other call gets its conversation meanwhile."""
        conversations, key = self._conversations, key_of(config)
        head_start, resumed = self._take_head_start(config), None
        if head_start:
            resumed = head_start.resumed
        elif config.resume is not None or config.continue_conversation:
            resumed = await in_thread(lambda: conversations.resumed_id(config))
        # By the time that its turn comes, another may be the newest.
        config = replace(config, continue_conversation=False, resume=resumed)
        named = config.session_id or (None if config.fork_session else resumed)
        async with contextlib.AsyncExitStack() as turns:
            if named:
                await turns.enter_async_context(conversations.turn(named))
            snapshot: asyncio.Future[Snapshot | None]
            wanted = 1 + self._spares.are_behind(key)
            try:
                idle = await self._find(config, key, named, client)
            except Miss as miss:
                client.trace(f"miss: {miss}")
                verdict, wanted = str(miss), int(not (config.fork_session or self._spares.has(key)))
                if resumed and not head_start:
                    await in_thread(lambda: claim(config, resumed))
                await self._evict()
                run = await HostedRun.started(config, head_start)
                snapshot = self._tasks.start(in_thread(lambda: _snapshot_of(run.driver.launch)))
            except BaseException:
                if head_start:
                    head_start.close()
                raise
            else:
                client.trace(f"hit: {idle.state}")
                verdict, wanted = "", wanted if idle.state == "spare" else 0
                run, snapshot = idle.run, asyncio.Future()
                snapshot.set_result(idle.snapshot)
            lease = Lease(run)
            try:
                if not named:
                    await turns.enter_async_context(conversations.turn(run.session_id))
                if not self._is_draining:
                    self._restocks.start(self._restock(config, lease, wanted))
                yield lease
            finally:
                lease.over.set()
                self._tally.count(verdict)
                if _can_stay(run, key) and (taken := await snapshot) and not self._is_draining:
                    conversations.keep(run, taken)
                else:
                    await run.dispose()

    async def end(self, name: str) -> None:
        """End the idle run with this id, or "all"."""
        await asyncio.gather(self._spares.end(name), self._conversations.end(name))

    async def drain(self) -> None:
        """End every idle run, and keep none from now on."""
        self._is_draining = True
        await self._restocks.cancel()
        await self.end("all")

    async def close(self) -> None:
        self._take_head_start(None)
        await self._tasks.cancel()
        await self.drain()

    def _idle_room(self) -> int:
        return self._capacity - self._calls - self._spares.count - self._conversations.count

    async def _evict(self) -> None:
        """End idle runs until each call has its descriptors: spares first, then the oldest."""
        for waiting in (self._spares, self._conversations):
            if (excess := -self._idle_room()) > 0:
                waiting.trim(max(0, len(waiting.runs) - excess))
                await waiting.endings.wait()

    def _take_head_start(self, config: Config | None) -> Launch | None:
        """It is good only for the very first call: a later one could find it behind."""
        launch, self._head_start = self._head_start, None
        if launch and not (config and vars(config) == vars(launch.config)):
            launch.close()
            return None
        return launch

    async def _find(
        self, config: Config, key: LaunchKey, named: str | None, client: Client
    ) -> IdleRun:
        """For a call whose conversation goes on as `named`."""
        conversations, resumed = self._conversations, config.resume
        if named and named == resumed and conversations.is_live(named):
            return await conversations.find(named, config, client)
        if named:
            await conversations.save(named)  # once it is saved, Claude Code refuses to reuse its id
        if resumed and resumed != named:
            async with conversations.turn(resumed):
                await conversations.save(resumed)  # so that the fork reads all of it
            raise Miss("a fork needs a new Claude Code")
        if resumed:
            await in_thread(lambda: claim(config, resumed))  # another daemon may have it
        return await self._spares.find(config, key, client)

    async def _restock(self, config: Config, lease: Lease, wanted: int) -> None:
        """Have spares ready for the next calls, without slowing this one."""
        await lease.lull()
        driver = lease.run.driver
        is_alike = key_of(lease.run.config) == key_of(config)
        if (driver.started or lease.run.prompted) and is_alike and not driver.launch.bridge:
            order = Order(config, driver.lacks)
            count = min(wanted, self._idle_room())
            await asyncio.gather(*(self._spares.add(order) for _ in range(count)))


def _capacity() -> int:
    """How many runs fit. Raising the limit would raise each Claude Code's too."""
    if sys.platform == "win32":
        return sys.maxsize
    else:
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return sys.maxsize if limit < 0 else limit // _DESCRIPTORS - 1


def _snapshot_of(launch: Launch) -> Snapshot | None:
    """Taken while Claude Code boots. Without one, the conversation cannot stay live."""
    try:
        return Snapshot(launch.config, launch.started)
    except (Miss, ClaudeTmuxError):
        return None


def _can_stay(run: Run, key: LaunchKey) -> bool:
    rules = run.rules
    ended_well = run.prompted and rules.settled and not (run.failure or rules.halted)
    can_resume = not run.config.no_session_persistence and "transcript_path" in rules.session
    is_as_new = not (rules.has_crons or rules.permissions.granted) and key_of(run.config) == key
    return ended_well and can_resume and is_as_new and run.driver.can_idle()
