"""Adding to the relay's events what only the debug log or the transcript knows.

That can take a wait, and later events keep their place behind it.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable

from claude_tmux.claude import extras, transcript
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.relay import Relay
from claude_tmux.claude.start_up import Owner
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import SYNTHETIC
from claude_tmux.waiting import Background, first, in_thread

_SAVED_WITHIN = 1  # seconds. Claude Code writes its transcript on a timer of 0.1.


class Completer:
    def __init__(
        self,
        owner: Owner,
        run_name: str,
        relay: Relay,
        log: DebugLog,
        tasks: Background,
        emit: Callable[[ev.Event], None],
    ) -> None:
        self.transcript = ""  # its path
        self._owner, self._run_name, self._relay = owner, run_name, relay
        self._log, self._tasks, self._emit = log, tasks, emit
        self._held: list[ev.Event] | None = None
        self._last_reply = ""  # its uuid
        self._max_output: dict[str, int] = {}

    def pass_on(self, event: ev.Event) -> None:
        if self._held is not None:
            self._held.append(event)
        elif wait := self._wait_before(event):
            self._held = []
            self._tasks.start(self._after(wait, event))
        else:
            self._complete(event)

    async def until_saved(self) -> None:
        """Wait until the transcript has the conversation so far."""
        if self._last_reply:
            await self._record(self._last_reply)

    def _wait_before(self, event: ev.Event) -> Awaitable[None] | None:
        config = self._owner.config
        match event:
            case ev.ToolCheck() | ev.TurnEnd():
                self._log.read()
                # Print mode waits for these hooks too, unless its input is a stream.
                if self._log.rewake_hooks and not config.streams_input:
                    return self._hooks_end()
            case ev.Row(agent=None, origin=ev.Origin(model=model)) if model == SYNTHETIC:
                is_wanted = config.output_format != "text" or config.wait_on_limit or config.notify
                return self._add_details(event) if is_wanted else None
            case ev.Row(agent=None, message=ev.Message("system", name)) if (
                name in transcript.DETAILS
            ):
                return self._add_details(event) if config.shows_messages else None
        return None

    async def _after(self, wait: Awaitable[None], event: ev.Event) -> None:
        await wait
        held, self._held = self._held or [], None
        self._complete(event)
        for later in held:
            self.pass_on(later)

    def _complete(self, event: ev.Event) -> None:
        match event:
            case ev.ToolCheck():
                self._log.read()
                self._log.complete(event)
            case ev.Hook(name="SessionStart"):
                self.transcript = event.input.get("transcript_path", "")
            case ev.Row(message=ev.Message("system", "api_error")):
                self._log.read()
                event.details = self._log.retry
            case ev.Row(door="response", agent=None):
                self._last_reply = event.uuid
            case ev.TurnEnd(usage={"model": model}) if self._owner.config.output_format != "text":
                if model not in self._max_output:
                    self._max_output |= transcript.max_output(self.transcript)
                event.max_output = self._max_output
        self._emit(event)

    async def _hooks_end(self) -> None:
        from claude_tmux.registry.processes import wait_for

        waited, self._log.rewake_hooks = self._log.rewake_hooks, set()
        await in_thread(lambda: wait_for(waited, self._run_name))
        for _ in range(2):  # Claude Code has reaped them, and acts on that before it answers twice
            await self._relay.call("session.id")

    async def _add_details(self, row: ev.Row) -> None:
        if record := await self._record(row.uuid):
            row.details = transcript.details(record)

    async def _record(self, uuid: str) -> transcript.Record | None:
        from claude_tmux.claude.watcher import Watcher

        async def saved() -> transcript.Record | None:
            with Watcher() as watcher:
                while not (record := transcript.last(self.transcript, f'"uuid":"{uuid}"'.encode())):
                    watcher.watch(os.path.dirname(self.transcript))
                    await watcher.changed()
            return record

        config = self._owner.config
        if config.no_session_persistence or config.is_on(extras.NO_HISTORY) or not self.transcript:
            return None
        return await first(saved(), asyncio.sleep(_SAVED_WITHIN))
