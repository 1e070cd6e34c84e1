"""Our ordinary hooks, standing in for the relay: they ask the rules what it would have asked."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from claude_tmux.claude import capabilities, users_hooks
from claude_tmux.claude.answer_tool import AnswerTool
from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.hook import STATUS_LINE
from claude_tmux.claude.hook_host import HookCall, HookHost
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.mcp import until_connected
from claude_tmux.claude.meter import Meter
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.transcript import DEFERRED
from claude_tmux.claude.translator import Translator
from claude_tmux.codec import Json
from claude_tmux.config import Config, replace
from claude_tmux.errors import UsageError
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import as_checked
from claude_tmux.rules.structured import MCP_TOOL
from claude_tmux.waiting import Changes, OnFault, first

if TYPE_CHECKING:
    from claude_tmux.claude.rivals import Rivals

_SAVED_WITHIN = 5  # seconds after which a hook no longer waits for the transcript
_STOP = {"preventContinuation": True, "stopReason": "The caller needs no more"}
_WITH_RIVALS = ("PreToolUse", "PermissionRequest")  # where it matters what the user's hooks say


class StandInHooks:
    """`changes` must be notified whenever the translator has read more."""

    def __init__(
        self,
        owner: Owner,
        launch: Launch,
        log: DebugLog,
        translator: Translator,
        changes: Changes,
        emit: Callable[[ev.Event], None],
        on_fault: OnFault,
    ) -> None:
        self.host = HookHost(launch.folder, self._handle, emit, on_fault)
        self.answer_tool: AnswerTool | None = None
        self.have_run = self.are_released = False
        self.limit_requests = False
        self._owner, self._launch, self._log = owner, launch, log
        self._translator, self._changes, self._emit = translator, changes, emit
        self._asks: list[str] = []  # the events that the rules want
        self._rivalled: list[str] = []
        self._rivals: Rivals | None = None
        self._meter: Meter | None = None
        self._asked: set[str] = set()  # the calls whose permission has been requested
        self._has_started = False
        self._steps = 0  # requests that the rules know of

    def added_to(self, config: Config, plan: Json) -> Config:
        """Each hook starts a process, so there are only those that this run needs."""
        self._asks, self.limit_requests = plan["asks"], bool(plan["asksFirst"])
        self._rivalled = [name for name in _WITH_RIVALS if users_hooks.exist(config, name)]
        events = ["SessionStart", *self._asks, *self._rivalled]
        if self._rivalled:
            from claude_tmux.claude.rivals import Rivals

            self._rivals = Rivals(self._launch.folder.path, self._log)
        if self._rivalled or users_hooks.exist(config, "SessionStart"):
            events.append("UserPromptSubmit")
        if self.limit_requests:
            events.append("PostToolBatch")
        # Otherwise the one result waits for the figures that Claude Code writes as it exits.
        if config.max_budget_usd or (config.streams_input and not config.keep):
            self._meter = Meter()
            events += (STATUS_LINE, "Stop")
        if tool := plan["tool"]:
            self.answer_tool = AnswerTool(tool, self._judge)
            config = self.answer_tool.added_to(config)
        return replace(config, hook_events=tuple(dict.fromkeys(events)))

    def defer(self, order: ev.Defer) -> None:
        self.host.answer(ev.Answer(order.check, {"decision": "deny", "reason": DEFERRED}))

    async def _handle(self, call: HookCall) -> Json:
        if call.name == STATUS_LINE and self._meter:
            self._meter.read(call.given)
            return {}
        if call.name == "PermissionRequest":
            return await self._permission(call)
        if self.are_released:
            return {}
        is_main = "agent_id" not in call.given
        calls = [each.get("tool_use_id") for each in call.given.get("tool_calls", [call.given])]
        if is_main and any(calls):
            await self._saved(lambda: self._translator.seen.issuperset(calls))
        match call.name:
            case "SessionStart":
                return await self._session_start(call)
            case "UserPromptSubmit":
                await self._before_a_prompt(call)
            case "PreToolUse":
                return await self._before_a_tool(call)
            case "PostToolBatch" if self.limit_requests:
                result = await self.host.ask_about(call.given)
                return result if await self._may_request(call) else result | _STOP
            case "Stop":
                await self._saved(lambda: self._translator.began)
                self._translator.cost = await self._cost()
        return await self.host.ask_about(call.given) if call.name in self._asks else {}

    async def _session_start(self, call: HookCall) -> Json:
        is_cleared = call.given.get("source") == "clear" and self._translator.awaits_output
        if is_cleared:  # its hook can overtake that of the start, which names the old conversation
            await self._saved(lambda: self._has_started)
        self._translator.model = self._translator.model or call.given.get("model")
        if not self.have_run:
            self.have_run = True
            await until_connected(self._launch.config, self._log)
            if self.answer_tool and not self.answer_tool.is_listed:
                raise self._refusal("--json-schema with no MCP servers allowed")
            if self._owner.config.max_budget_usd:
                self._emit(ev.Step(0, cost=await self._cost(is_first=True)))  # where it counts from
                self._emit(ev.StepEnd())
        result = await self.host.ask_about(call.given)
        self._has_started = True
        self._changes.notify()
        if is_cleared:
            self._translator.cost = 0
            for event in self._translator.answered("", ev.now()):
                self._emit(event)
        return result

    async def _before_a_prompt(self, call: HookCall) -> None:
        if self._translator.began:
            return
        await self._log.catch_up(call.pid, call.echo)
        if self._log.has_initial_message and not self._launch.resumed:
            raise self._refusal("a SessionStart hook's initialUserMessage")
        if self._rivals:
            await self._rivals.note_servers(call)

    async def _before_a_tool(self, call: HookCall) -> Json:
        given = call.given
        result = await self.host.ask_about(given) if call.name in self._asks else {}
        if self._rivals and call.name in self._rivalled:
            await self._rivals.wait(call)
            is_deferred = (tool := given["tool_name"]) in self._log.deferring
            self._log.deferring.discard(tool)
            if is_deferred and "deny" not in result:
                check = ev.ToolCheck(given["tool_use_id"], tool, given["tool_input"], deferred=True)
                check.decision, check.agent = "allow", given.get("agent_id")
                if verdict := await self.host.ask(check):
                    return {"deny": verdict["reason"]} | (_STOP if not check.agent else {})
        return result

    async def _may_request(self, call: HookCall) -> bool:
        """Tell the rules of the requests that no hook came before, and ask about the next."""
        agent = call.given.get("agent_id")
        if not agent:
            if self.answer_tool and self.answer_tool.has_answer:
                self._translator.cost = await self._cost()
                return False
            while self._steps < self._translator.responses:
                self._steps += 1
                self._emit(ev.Step(self._steps))
            self._steps += 1
        cost = await self._cost() if self._owner.config.max_budget_usd else None
        may = await self.host.ask(ev.Step(self._steps, cost=cost, agent=agent))
        self._emit(ev.StepEnd(agent=agent))  # the transcript has its usage, so nothing need wait
        self._translator.cost = None if may else cost
        return bool(may)

    async def _cost(self, is_first: bool = False) -> float | None:
        cost = await self._meter.cost(is_first) if self._meter else None
        if cost is None and self._owner.config.max_budget_usd:
            raise self._refusal("--max-budget-usd, where our status line does not run,")
        return cost

    async def _permission(self, call: HookCall) -> Json:
        """The hook is not told which call it is about, and whoever answers needs to know."""
        config, given, translator = self._owner.config, call.given, self._translator
        tool, arguments = given["tool_name"], given["tool_input"]

        def find() -> str | None:
            calls = (as_checked(each, given["cwd"]) for each in translator.calls.values())
            open_ = [c for c in calls if c.tool == tool and c.tool_use_id not in self._asked]
            open_.sort(key=lambda each: each.input != arguments)
            return open_[0].tool_use_id if open_ else None

        if self._rivals and call.name in self._rivalled:  # Claude Code takes the first answer
            await self._rivals.wait(call)
            if config.has_decider and self._log.is_decided():
                return {}
        use = None
        if config.ask or config.prompt_tool:
            if is_followed := given.get("agent_id") in (None, *translator.agents):
                await self._saved(find)
            use = (is_followed and find()) or f"unknown_{len(self._asked)}"
            self._asked.add(use)
            self._emit(ev.ToolCheck(use, tool, arguments, decision="ask"))
        try:
            return await self.host.ask_about(given)
        finally:
            if use:  # which closes the question. If it was denied, the transcript will say.
                self._emit(ev.ToolRun(use))

    async def _judge(self, output: Json) -> Json:
        translator = self._translator
        await self._saved(lambda: any(c["name"] == MCP_TOOL for c in translator.calls.values()))
        return await self.host.ask(ev.Output(output))

    async def _saved(self, is_there: Callable[[], object]) -> None:
        """The transcript is written on a timer, so a hook can be ahead of it."""
        await first(self._changes.until(is_there), asyncio.sleep(_SAVED_WITHIN))

    def _refusal(self, what: str) -> UsageError:
        return capabilities.refusal(what, capabilities.without_plugin(self._launch.why_no_relay))
