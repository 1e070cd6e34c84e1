"""Following all of a conversation on disk: its transcript and its subagents', in one order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator

import msgspec

from claude_tmux.claude import settings, transcript as records
from claude_tmux.codec import decode
from claude_tmux.rules.events import now

SAVED_WITHIN = 1  # seconds between the writes of two files, which one timer sets off

_META = ".meta.json"


class _Loop:
    """The main loop's records, or a subagent's."""

    def __init__(self, path: str, offset: int, start: records.AgentStart | None = None) -> None:
        self.follower = records.Follower(path, offset)
        self.call = start.tool_use_id if start else None  # that began it
        self.unread: deque[records.Record] = deque(filter(None, [start]))
        self.has_answered = False


class SavedConversation:
    """`is_resumed`: what is there now belongs to earlier runs."""

    def __init__(self, path: str, is_resumed: bool) -> None:
        self._subagents = os.path.join(path.removesuffix(".jsonl"), "subagents")
        self.folders = os.path.dirname(path), self._subagents
        self.is_waiting = False  # for a subagent's last records
        self._loops: dict[str | None, _Loop] = {}
        self._loops[None] = _Loop(path, os.path.getsize(path) if is_resumed else 0)
        self._known = set(self._metas()) if is_resumed else set()
        self._calls: set[str | None] = {None}

    def read(self) -> Iterator[records.Record]:
        """The new records. A subagent's come between the call that began it and its result."""
        self._find_subagents()
        for loop in self._loops.values():
            loop.unread += loop.follower.read()
        while due := [e for e in self._loops.values() if e.unread and e.call in self._calls]:
            loop = min(due, key=lambda each: each.unread[0].at)
            self.is_waiting = self._is_early(loop.unread[0])
            if self.is_waiting:
                return
            record = loop.unread.popleft()
            if isinstance(record, records.Assistant):
                self._calls.update(block.get("id") for block in record.message.blocks)
                loop.has_answered = record.message.stop_reason not in (None, "tool_use")
            yield record

    def _is_early(self, record: records.Record) -> bool:
        match record:
            case records.User(tool_use_result={"status": "completed", "agentId": str(agent)}):
                has_answered = agent in self._loops and self._loops[agent].has_answered
                return not has_answered and now() - record.at < SAVED_WITHIN * 1000
        return False

    def _metas(self) -> list[str]:
        names = os.listdir(self._subagents) if os.path.isdir(self._subagents) else []
        return [name.removesuffix(_META) for name in names if name.endswith(_META)]

    def _find_subagents(self) -> None:
        for name in set(self._metas()) - self._known:
            path = os.path.join(self._subagents, name)
            try:
                start = msgspec.convert(
                    decode(settings.text_if_any(path + _META)), records.AgentStart
                )
            except msgspec.DecodeError:
                continue  # it is being written
            self._known.add(name)
            if start.tool_use_id:  # a forked skill has none
                start.agent_id = name.removeprefix("agent-")
                self._loops[start.agent_id] = _Loop(f"{path}.jsonl", 0, start)
