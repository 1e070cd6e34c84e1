"""Background work, which print mode waits for: shells, monitors, workflows and subagents.

The Stop hook lists what is running, but a task that ended a moment before is in neither that
list nor the conversation, and its notification will start another turn. So a task counts from
its start until the model has been told of its end.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from claude_tmux.codec import Json, present
from claude_tmux.rules.events import Row, Spawn, ToolDone, TurnEnd

_NOTIFICATION = re.compile(r"<task-notification>.*?</task-notification>", re.DOTALL)
_AWAITED = ("shell", "subagent", "monitor", "workflow")


class Tasks:
    def __init__(self) -> None:
        self.agents: dict[str, Spawn] = {}
        self._running: set[str] = set()  # started by the main loop, which will be told of their end
        self._listed: set[str] = set()  # by the last Stop hook; a subagent's may end unannounced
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
        self.agents[spawn.agent] = spawn
        yield started(spawn.agent, spawn.tool_use_id, spawn.description, "local_agent") | {
            "subagent_type": spawn.subagent_type,
            "is_backgrounded": spawn.background,
            "prompt": spawn.prompt,
        }

    def agent_ended(self, end: TurnEnd) -> Iterator[Json]:
        """A foreground subagent reports to its caller, with no notification of its own."""
        spawn = self.agents.get(end.agent or "")
        if spawn and not spawn.background:
            status = {"answer": "completed", "aborted": "stopped"}.get(end.reason, "failed")
            yield ended(end.agent, spawn.tool_use_id, status, end.answer or "")

    def tool_done(self, done: ToolDone, call: Json) -> Iterator[Json]:
        result = done.result if isinstance(done.result, dict) else {}
        tool, arguments = call.get("name"), call.get("input", {})
        if result.get("status") == "async_launched" and "agentId" in result:
            self._running.add(result["agentId"])
        elif tool == "TaskStop" and "task_id" in result:
            yield from self.stopped(result["task_id"])
        elif task := result.get("backgroundTaskId") or (
            tool in ("Monitor", "Workflow") and result.get("taskId")
        ):
            self._running.add(task)
            kind = "local_workflow" if tool == "Workflow" else "local_bash"
            description = arguments.get("description") or arguments.get("command", "")
            yield started(task, done.tool_use_id, description, kind) | {"is_backgrounded": True}

    def stopped(self, task: str) -> Iterator[Json]:
        if self._knows(task) and task not in self.agents:  # an agent still sends word
            self.forget(task)
            yield ended(task, None, "stopped", "")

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
                yield message | {"output_file": _field(text, "output-file")}

    def _knows(self, task: str) -> bool:
        return task in self._running or task in self._listed


def _field(notification: str, name: str) -> str:
    return notification.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def started(task: str | None, call: str | None, description: str, kind: str) -> Json:
    fields = {"task_id": task, "tool_use_id": call, "description": description, "task_type": kind}
    return {"type": "system", "subtype": "task_started", **present(fields)}


def ended(task: str | None, call: str | None, status: str, summary: str) -> Json:
    fields = {"task_id": task, "tool_use_id": call, "status": status, "summary": summary}
    return {"type": "system", "subtype": "task_notification", "output_file": "", **present(fields)}
