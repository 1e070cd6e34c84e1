"""Skills with `context: fork`.

Print mode waits for the fork's answer. Interactive mode sends it to the background, and spends
another turn on its report (2.1.358). We take the report, and give it to whoever began the fork.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from claude_tmux.codec import Json, present
from claude_tmux.rules import rows, tasks
from claude_tmux.rules.events import Answer, Fork, Outcome, Report, Row, Spawn

_TOOLS_USED = "tools-used-before-summary"
_AMBIENT = {"skip_transcript": True, "ambient": True}


class _Loop:
    """A loop that no Agent call began. Its rows, Skill call and report come in any order."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.shown = 0
        self.call: Fork | None = None
        self.report: Report | None = None

    def outcome(self) -> Json:
        """The Skill call's, as print mode has it."""
        assert self.call and self.report
        blocks = [block for row in self.rows for block in row.message.content]
        unknown = [b["tool_use_id"] for b in blocks if "No such tool" in (rows.refusal_of(b) or "")]
        used = {b["name"] for b in blocks if b["type"] == "tool_use" and b["id"] not in unknown}
        line = f"<{_TOOLS_USED}>{', '.join(sorted(used))}</{_TOOLS_USED}>" if used else None
        changed = {"background": None, "result": self.report.text, "toolsUsedLine": line}
        return {"result": present(self.call.result | changed)}


class Forks:
    def __init__(self, with_text: bool) -> None:
        self._with_text = with_text
        self._loops: defaultdict[str | None, _Loop] = defaultdict(_Loop)

    def feed(self, event: Fork | Report | Row) -> Iterator[Outcome]:
        """For a fork that the model began."""
        agent = event.result["agentId"] if isinstance(event, Fork) else event.agent
        loop = self._loops[agent]
        if isinstance(event, Row):
            prompt = replace(event, door="prompt", message=replace(event.message, is_meta=False))
            loop.rows.append(event if loop.rows else prompt)
        elif isinstance(event, Fork):
            loop.call = event
        else:
            loop.report = event
        if not (call := loop.call):
            return
        if not call.result.get("background"):  # its skill said so, and it is over
            loop.report = Report("completed", call.result.get("result", ""))
        yield from self._show(agent, call.tool_use_id, call.result["commandName"])
        if loop.report:
            yield Answer(call.id, loop.outcome())

    def commanded(self, report: Report, name: str) -> Iterator[Json]:
        """For one that the caller began, with `/name`."""
        self._loops[report.agent].report = report
        return self._show(report.agent, None, name)

    def clear(self) -> None:
        self._loops.clear()

    def _show(self, agent: str | None, call: str | None, name: str) -> Iterator[Json]:
        loop = self._loops[agent]
        prompt = loop.rows[0].message.text if loop.rows else ""
        spawn = Spawn(call or f"forked-command-{name}", prompt, agent=agent)
        if loop.rows and not loop.shown:
            yield (
                tasks.started(agent, call, f"/{name}", "local_agent")
                | _AMBIENT
                | {
                    "is_backgrounded": False,
                    "prompt": prompt,
                }
            )
        for row in loop.rows[loop.shown :]:
            yield from rows.of_subagent(row, spawn, self._with_text)
        loop.shown = len(loop.rows)
        if loop.report:
            del self._loops[agent]
            yield tasks.ended(agent, call, loop.report.status, f"/{name}") | _AMBIENT
