"""Live conversations: those whose Claude Code has stayed on, for `--resume` and `--continue`."""

from __future__ import annotations

import asyncio
import os
from weakref import WeakValueDictionary

from claude_tmux.caller import Caller
from claude_tmux.claude import history
from claude_tmux.options import Options
from claude_tmux.runs.processes import kill_leftovers
from claude_tmux.session import Session
from claude_tmux.waiting import in_thread
from claude_tmux.warm import Miss
from claude_tmux.warm.bookmark import Bookmark
from claude_tmux.warm.shape import Shape, differences
from claude_tmux.warm.snapshot import Snapshot
from claude_tmux.warm.standby import Chores, Shelf, Standby


class Live(Standby):
    state = "live"

    def __init__(self, session: Session, snapshot: Snapshot, chores: Chores) -> None:
        self.bookmark = Bookmark(session)
        super().__init__(session, snapshot, chores)

    async def check(self) -> None:
        if self.bookmark.overtaken():
            raise Miss("another process has changed the transcript")
        await super().check()

    async def _close(self) -> None:
        if self.bookmark.overtaken():
            # Given the chance, it would record its own last turn and cost as the latest.
            await in_thread(lambda: kill_leftovers(self.session.process.card))
            await super()._close()
        else:
            await super()._close()
            if not self.bookmark.overtaken():
                self.bookmark.backdate()


class Conversations:
    def __init__(self, chores: Chores) -> None:
        self.shelf = Shelf(chores)
        self._chores = chores
        self._known: dict[str, Live] = {}  # on the shelf, or on their way out
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, conversation: str) -> asyncio.Lock:
        return self._turns.setdefault(conversation, asyncio.Lock())

    def resumed_id(self, options: Options) -> str | None:
        """`history.resumed_id`, allowing for the turns that are not on disk yet."""
        saved = history.resumed_id(options)
        if "--continue" not in options:
            return saved
        project = options.cwd, history.project_folder(options)
        ended = {
            live.session.session_id: live.bookmark.time
            for live in self._known.values()
            if (live.options.cwd, history.project_folder(live.options)) == project
            and not live.bookmark.overtaken()
        }
        if saved and saved not in ended and (path := history.transcript_path(options, saved)):
            ended[saved] = os.path.getmtime(path)
        return max(ended, key=ended.__getitem__, default=None)

    async def take(self, conversation: str, shape: Shape) -> Standby:
        """Its process. After a `Miss` it has none, and is saved. Hold its `turn` for this."""
        live = self._known.get(conversation)
        try:
            if not live or live not in self.shelf.waiting:
                raise Miss("the conversation is not live")
            if changed := differences(live.shape, shape):
                raise Miss(f"the live conversation differs in {', '.join(changed)}")
            await self.shelf.take(live).wake()
        except Miss:
            await self.end(conversation)
            raise
        return self._known.pop(conversation)

    async def end(self, conversation: str) -> None:
        if live := self._known.get(conversation):
            if live in self.shelf.waiting:
                self.shelf.take(live)
            await asyncio.shield(live.end())

    def keep(self, session: Session, snapshot: Snapshot) -> None:
        session.serve(session.options, Caller())
        self._known = {key: live for key, live in self._known.items() if not live.has_ended}
        live = self._known[session.session_id] = Live(session, snapshot, self._chores)
        self.shelf.put(live, int(session.options.get("--warm-conversations", "8")))
