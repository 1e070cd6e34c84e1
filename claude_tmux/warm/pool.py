"""Which Claude Code serves a call, and what becomes of it afterwards."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from claude_tmux.claude.launch import Launch
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.options import Options
from claude_tmux.session import Session
from claude_tmux.waiting import Background
from claude_tmux.warm import Miss
from claude_tmux.warm.conversations import Conversations
from claude_tmux.warm.loan import LULL, Loan
from claude_tmux.warm.shape import Shape, shape_of
from claude_tmux.warm.snapshot import Snapshot
from claude_tmux.warm.spares import Spares
from claude_tmux.warm.standby import Chores, Standby

Trace = Callable[[str], None]


class Pool:
    """`head_start` was launched for the call that started the daemon, which is due any moment."""

    def __init__(
        self, head_start: Launch | None, on_fault: Callable[[BaseException], None]
    ) -> None:
        self._head_start = head_start
        self._chores = Chores(on_fault)
        self._restocking = Background(on_fault)
        self._spares = Spares(self._chores)
        self._conversations = Conversations(self._chores)
        self._shelves = self._spares.shelf, self._conversations.shelf

    @contextlib.asynccontextmanager
    async def lend(self, options: Options, trace: Trace) -> AsyncIterator[Loan]:
        """A session for one call. No other call gets its conversation meanwhile."""
        head_start = self._take_head_start(options)
        resumed = head_start.resumed if head_start else self._conversations.resumed_id(options)
        if resumed:  # by the time that its turn comes, another may be the newest
            options = options.changed({"--continue": None, "--resume": [resumed]})
        named = options.get("--session-id") or (None if "--fork-session" in options else resumed)
        turn, shape = self._conversations.turn, shape_of(options)
        async with contextlib.AsyncExitStack() as turns:
            if named:
                await turns.enter_async_context(turn(named))
            try:
                standby = await self._find(options, shape, resumed, named)
            except Miss as miss:
                trace(f"miss: {miss}")
                session = Session(head_start or Launch(options))
                snapshot = _snapshot_of(session)
            else:
                trace(f"hit: {standby.state}")
                session, snapshot = standby.session, standby.snapshot
            if not named:
                await turns.enter_async_context(turn(session.session_id))
            loan = Loan(session)
            self._restocking.start(self._restock(options, loan, is_new=not resumed))
            try:
                yield loan
            finally:
                loan.over.set()
                if snapshot and _can_stay(session, shape):
                    self._conversations.keep(session, snapshot)
                else:
                    await session.close()

    async def end(self, name: str) -> None:
        """End the waiting run of this name, or "all"."""
        for shelf in self._shelves:
            for standby in shelf.waiting:
                if name in ("all", standby.session.process.card.name):
                    shelf.take(standby).end()
        await asyncio.gather(*map(asyncio.shield, self._chores.endings))

    async def close(self) -> None:
        self._take_head_start(None)
        await self._restocking.cancel()
        await self.end("all")

    def _take_head_start(self, options: Options | None) -> Launch | None:
        """It is good only for the very first call: a later one could find it behind."""
        launch, self._head_start = self._head_start, None
        if launch and not (options and vars(options) == vars(launch.options)):
            launch.close()
            return None
        return launch

    async def _find(
        self, options: Options, shape: Shape, resumed: str | None, named: str | None
    ) -> Standby:
        """For a call that starts from conversation `resumed`, and goes on as `named`."""
        conversations = self._conversations
        if named and named == resumed:
            return await conversations.take(named, shape)
        if named:
            await conversations.end(named)  # once it is saved, Claude Code refuses to reuse its id
        if not resumed:
            return await self._spares.take(options, shape)
        async with conversations.turn(resumed):
            await conversations.end(resumed)  # so that the fork reads all of it
        raise Miss("a fork needs a new Claude Code")

    async def _restock(self, options: Options, loan: Loan, is_new: bool) -> None:
        """Have a spare ready for the next call, without slowing this one.

        The model speaks after its last edit, so there is time to start one that has seen them all.
        """
        if is_new:
            await loan.lull_after_start()
            if loan.session.process.link.started and _could_wait(loan.session, shape_of(options)):
                await self._spares.add(options)
        while await loan.lull_after_tool():
            await self._spares.renew(options.cwd)
        await asyncio.sleep(LULL)  # hooks change files too, but the next call may be starting
        await self._spares.renew(options.cwd)


def _snapshot_of(session: Session) -> Snapshot | None:
    """Taken while Claude Code boots. Without one, the conversation cannot stay live."""
    try:
        return Snapshot(session.options, session.process.launch.started)
    except (Miss, ClaudeTmuxError):
        return None


def _could_wait(session: Session, shape: Shape) -> bool:
    """Whether a Claude Code like this one can sit parked, needing no caller and doing nothing."""
    launch = session.process.launch
    needs_caller = launch.why_no_relay or launch.bridge
    return not needs_caller and shape_of(session.options) == shape


def _can_stay(session: Session, shape: Shape) -> bool:
    rules = session.rules
    ended_well = session.prompted and rules.settled and not (session.failure or rules.halted)
    is_saved = "--no-session-persistence" not in session.options
    can_resume = is_saved and "transcript_path" in rules.session
    # A new process would have none of these.
    has_more = rules.has_crons or rules.keeps_grants or session.process.has_hooks_running()
    return ended_well and can_resume and not has_more and _could_wait(session, shape)
