"""Skills with `context: fork`.

Print mode waits for the fork's answer. Interactive mode sends it to the background, and spends
another turn on its report (2.1.358). We take the report, and give it to whoever began the fork.
"""

from __future__ import annotations

from collections.abc import Iterator

from claude_tmux.rules.events import Answer, Fork, Report


class Forks:
    """Pairs each Skill call with its fork's report. Either may come first."""

    def __init__(self) -> None:
        self._calls: dict[str, Fork] = {}
        self._reports: dict[str, Report] = {}

    def feed(self, event: Fork | Report) -> Iterator[Answer]:
        if isinstance(event, Fork):
            self._calls[agent := event.result["agentId"]] = event
        else:
            self._reports[agent := event.agent or ""] = event
        if agent in self._calls and agent in self._reports:
            call, report = self._calls.pop(agent), self._reports.pop(agent)
            result = {key: value for key, value in call.result.items() if key != "background"}
            yield Answer(call.id, {"result": result | {"result": report.text}})
