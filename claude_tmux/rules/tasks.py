"""Background work, which print mode waits for: shells, monitors, workflows and subagents.

The Stop hook lists what is running, but a task that ended a moment before is in neither that
list nor the conversation, and its notification will start another turn. So a task counts from
its start until the model has been told of its end.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from claude_tmux.codec import Json, present
from claude_tmux.rules.events import Row, Spawn, StepEnd, ToolDone, TurnEnd
from claude_tmux.rules.usage import TOKENS

_NOTIFICATION = re.compile(r"<task-notification>.*?</task-notification>", re.DOTALL)
_AWAITED = ("shell", "subagent", "monitor", "workflow")


class _Effort:
    """What a subagent has done so far."""

    def __init__(self, began: int) -> None:
        self.began = began
        self.tokens = self.calls = 0
        self.unreported: list[str] = []  # the tools that its latest response calls

    def usage(self, at: int) -> Json:
        return {
            "total_tokens": self.tokens,
            "tool_uses": self.calls,
            "duration_ms": at - self.began,
        }


class Tasks:
    def __init__(self) -> None:
        self.agents: dict[str, Spawn] = {}
        self._running: set[str] = set()  # started by the main loop, which will be told of their end
        self._listed: set[str] = set()  # by the last Stop hook; a subagent's may end unannounced
        self._shown: dict[str, Json] = {}  # those in the background, for `background_tasks_changed`
        self._effort: dict[str, _Effort] = {}  # by subagent
        self._queued: set[str] = set()
        self._delivered: set[str] = set()

    @property
    def outstanding(self) -> bool:
        return bool(self._running or self._listed or self._queued)

    @property
    def only_agents(self) -> bool:
        return not self._queued and (self._running | self._listed) <= self.agents.keys()

    @property
    def rewoken(self) -> bool:
        """Whether a hook with `asyncRewake` has something to tell the model."""
        return any(not _field(text, "task-id") for text in self._queued)

    def spawned(self, spawn: Spawn) -> Iterator[Json]:
        assert spawn.agent
        self.agents[spawn.agent], self._effort[spawn.agent] = spawn, _Effort(spawn.at)
        if spawn.background:
            yield self._show(spawn.agent, "local_agent", spawn.description, spawn.at)
        yield started(spawn.agent, spawn.tool_use_id, spawn.description, "local_agent") | {
            "subagent_type": spawn.subagent_type,
            "is_backgrounded": spawn.background,
            "prompt": spawn.prompt,
        }

    def called(self, row: Row) -> None:
        if effort := self._effort.get(row.agent or ""):
            effort.unreported += [b["name"] for b in row.message.content if b["type"] == "tool_use"]

    def responded(self, end: StepEnd) -> Iterator[Json]:
        if effort := self._effort.get(agent := end.agent or ""):
            spawn = self.agents[agent]
            effort.tokens = (
                sum((end.usage or {}).get(name) or 0 for name in TOKENS) or effort.tokens
            )
            while effort.unreported:
                effort.calls += 1
                yield _message("task_progress", agent, tool_use_id=spawn.tool_use_id) | {
                    "description": spawn.description,
                    "subagent_type": spawn.subagent_type,
                    "usage": effort.usage(end.at),
                    "last_tool_name": effort.unreported.pop(0),
                }

    def agent_ended(self, end: TurnEnd) -> Iterator[Json]:
        """A foreground subagent reports to its caller, with no notification of its own."""
        spawn = self.agents.get(end.agent or "")
        if spawn and not spawn.background:
            status = {"answer": "completed", "aborted": "stopped"}.get(end.reason, "failed")
            yield from self._end(
                ended(end.agent, spawn.tool_use_id, status, end.answer or ""), end.at
            )

    def tool_done(self, done: ToolDone, call: Json) -> Iterator[Json]:
        result = done.result if isinstance(done.result, dict) else {}
        tool, arguments = call.get("name"), call.get("input", {})
        if result.get("status") == "async_launched" and "agentId" in result:
            self._running.add(result["agentId"])
        elif tool == "TaskStop" and "task_id" in result:
            yield from self.stopped(result["task_id"], done.at)
        elif task := result.get("backgroundTaskId") or (
            tool in ("Monitor", "Workflow") and result.get("taskId")
        ):
            self._running.add(task)
            kind = "local_workflow" if tool == "Workflow" else "local_bash"
            description = arguments.get("description") or arguments.get("command", "")
            yield self._show(task, kind, description, done.at)
            yield started(task, done.tool_use_id, description, kind) | {"is_backgrounded": True}

    def stopped(self, task: str, at: int) -> Iterator[Json]:
        if self._knows(task) and task not in self.agents:  # an agent still sends word
            self.forget(task)
            yield from self._end(ended(task, None, "stopped", ""), at)

    def forget(self, task: str | None) -> None:
        self._running.discard(task or "")
        self._listed.discard(task or "")

    def listed(self, running: list[Json]) -> None:
        self._listed = {task["id"] for task in running if task.get("type") in _AWAITED}

    def row(self, row: Row) -> Iterator[Json]:
        for text in _NOTIFICATION.findall(row.message.text):
            if row.door != "queue":
                if text not in self._queued and not self._knows(_field(text, "task-id")):
                    continue  # only a quotation
                if _field(text, "task-id") or row.door == "delivery":
                    self._delivered.add(text)
            elif text in self._delivered:
                if not _field(text, "task-id"):  # a hook may send the same words again
                    self._delivered.remove(text)
                continue
            elif text not in self._queued:  # a second queue row takes it out of the queue
                self._queued.add(text)
                continue
            self._queued.discard(text)
            task, status = _field(text, "task-id"), _field(text, "status")
            if status and self._knows(task):  # a monitor's events have no status
                self.forget(task)
                status = "stopped" if status == "killed" else status
                message = ended(task, _field(text, "tool-use-id"), status, _field(text, "summary"))
                yield from self._end(message | {"output_file": _field(text, "output-file")}, row.at)

    def _show(self, task: str, kind: str, description: str, at: int) -> Json:
        known = {"task_type": kind, "description": description, "start_time": at}
        self._shown[task] = {"task_id": task, **known}
        return self.changed()

    def changed(self) -> Json:
        return _message("background_tasks_changed", None, tasks=list(self._shown.values()))

    def _end(self, notification: Json, at: int) -> Iterator[Json]:
        task, status = notification["task_id"], notification["status"]
        patch = {"status": "killed" if status == "stopped" else status, "end_time": at}
        effort = self._effort.pop(task, None)
        yield _message("task_updated", task, patch=patch)
        yield notification | ({"usage": effort.usage(at)} if effort else {})
        if self._shown.pop(task, None):
            yield self.changed()

    def _knows(self, task: str) -> bool:
        return task in self._running or task in self._listed


def _field(notification: str, name: str) -> str:
    return notification.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def started(task: str | None, call: str | None, description: str, kind: str) -> Json:
    return _message("task_started", task, tool_use_id=call, description=description, task_type=kind)


def ended(task: str | None, call: str | None, status: str, summary: str) -> Json:
    outcome = {"status": status, "summary": summary, "output_file": ""}
    return _message("task_notification", task, tool_use_id=call) | outcome


def _message(subtype: str, task: str | None, **fields: object) -> Json:
    return present({"type": "system", "subtype": subtype, "task_id": task, **fields})
