"""Telling others what a run is doing: in its status, on stderr, and through `--notify`."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING

from claude_tmux.codec import Json, present
from claude_tmux.errors import ClaudeTmuxError
from claude_tmux.names import new_id
from claude_tmux.protocol.question import Question
from claude_tmux.protocol.readable import one_line
from claude_tmux.registry.status import described
from claude_tmux.waiting import Background, first, in_thread

if TYPE_CHECKING:
    from claude_tmux.host.hosted import HostedRun

_BRIEF = 0.2  # seconds. A tool or a dialog that is gone by then is not worth a report.
_LIMITS = {"error_max_turns": "turns", "error_max_budget_usd": "budget"}


class Reporter:
    def __init__(self, run: HostedRun) -> None:
        self._run = run
        self._posted: Json = {}  # for the next Claude Code too, should the run start another
        self._tasks = Background(run.fail)
        self._notifications = Background(run.fail)

    def begin(self, began: float) -> None:
        """A call has begun."""
        config = self._run.config
        names = {"title": (config.given("name") or ("",))[-1], "former_ids": config.former_ids}
        self.post(**names, began=began, ended=0, exit_code=None, **self._state())
        self._tasks.start(self._follow_state())
        self._tasks.start(self._follow_work())

    async def end(self, exit_code: int) -> None:
        await self._tasks.cancel()
        over = {"tool": None, "question": None, "resets_at": None}
        cost = ((self._run.journal and self._run.journal.result) or {}).get("total_cost_usd")
        known = present({"cost": cost})
        self.post(**self._state() | over | known, ended=time.time(), exit_code=exit_code)

    def post(self, **changes: object) -> None:
        self._posted |= changes
        self._run.driver.post(**self._posted)
        self._run.changes.notify()

    def heard(self, message: Json) -> None:
        match message:
            case {"type": "rate_limit_event", "rate_limit_info": info}:
                self._notify("limit", limit="usage", resets_at=info.get("resetsAt"))
            case {"type": "result", "subtype": subtype} if subtype in _LIMITS:
                self._notify("limit", limit=_LIMITS[subtype])

    async def tell_of_the_end(self, result: Json | None, error: ClaudeTmuxError | None) -> None:
        state = "failed" if self._run.driver.status.exit_code else "done"
        self._notify("end", state=state, result=result, error=error and str(error))
        await self._notifications.wait()

    def _state(self) -> Json:
        run = self._run
        return {
            "state": run.state,
            "question": next(iter(run.rules.permissions.questions.values()), None),
            "resets_at": run.rules.resets_at / 1000 or None,
            "session_id": run.session_id,
            "is_kept": run.is_kept,
        }

    async def _follow_state(self) -> None:
        run, seen = self._run, self._state()
        while True:
            await run.changes.until(lambda: self._state() != seen)  # noqa: B023
            before, seen = seen, self._state()
            question = seen["question"]
            if seen["state"] == "waiting" and not question:
                await first(run.changes.until(lambda: self._state() != seen), asyncio.sleep(_BRIEF))  # noqa: B023
                if self._state() != seen:
                    continue
                if not before["question"]:  # or it is that one's dialog, which has yet to close
                    question = Question(new_id()[:8], f"{run.rules.waiting_for}, on its screen")
            self.post(**seen | {"question": question})
            if question and question != before["question"] and run.config.ask:
                self._ask(question)

    def _ask(self, question: Question) -> None:
        run, run_id = self._run, self._run.driver.status.id
        ways = [f"claude-tmux --answer {run_id} {question.usage}"] * bool(question.tool)
        ways += [f"claude-tmux --attach {run_id}"] * bool(run.watching or not ways)
        run.client.hint(one_line(f"waiting for you ({question.text}): {', or '.join(ways)}"))
        self._notify("question")

    async def _follow_work(self) -> None:
        """Claude Code tells its cost only when it is asked, and a short call should not pay."""
        run, seen = self._run, None

        def work() -> object:
            return run.activity(), run.rules.turn, run.driver

        while True:
            await run.changes.until(lambda: work() != seen)  # noqa: B023
            await asyncio.sleep(_BRIEF)
            seen = work()
            in_worktree = run.prompted and "worktree" in run.config.others
            folder = self._posted.get("folder", run.rules.session["cwd"]) if in_worktree else None
            self.post(tool=run.activity(), **present({"folder": folder}))
            if run.rules.turn:
                self._tasks.start(self._post_cost())

    async def _post_cost(self) -> None:
        with contextlib.suppress(ClaudeTmuxError):  # not every driver can say
            self.post(cost=await self._run.driver.queries.cost())

    def _notify(self, event: str, **fields: object) -> None:
        if self._run.config.notify:
            about = {"event": event} | described(self._run.driver.status) | fields
            self._notifications.start(self._start_command(about))

    async def _start_command(self, about: Json) -> None:
        from claude_tmux.host.notifier import notify

        try:
            await in_thread(lambda: notify(self._run.config, about))
        except OSError as error:
            self._run.client.notice(f"cannot run the --notify command: {error}")
