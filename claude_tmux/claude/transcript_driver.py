"""The driver for where plugins cannot load. It takes one prompt, as Claude Code starts.

The conversation comes from following the transcript. Where hooks may run, ours ask the rules what
the relay would have asked. `fallback` refuses what cannot be done this way.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable

import msgspec

from claude_tmux.claude import capabilities, commands, fallback, history, transcript as records
from claude_tmux.claude.answer_tool import AnswerTool
from claude_tmux.claude.driver import Driver
from claude_tmux.claude.hook_host import HookHost
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.mcp import until_connected
from claude_tmux.claude.program import config_folder
from claude_tmux.claude.queries import Queries
from claude_tmux.claude.settings import read_text
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.translator import Translator
from claude_tmux.claude.watcher import Watcher
from claude_tmux.codec import Json, decode
from claude_tmux.config import replace
from claude_tmux.errors import ProcessError
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.rules import events as ev
from claude_tmux.rules.rows import as_checked
from claude_tmux.rules.structured import MCP_TOOL, SERVER as ANSWER_SERVER
from claude_tmux.waiting import first, in_thread

_SAVED_WITHIN = 5  # seconds after which a hook no longer waits for the transcript
_STOP = {"preventContinuation": True, "stopReason": "The caller needs no more"}


class TranscriptDriver(Driver):
    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        super().__init__(owner, launch, launched)
        self.lacks = capabilities.without_plugin(launch.why_no_relay, launch.why_no_hooks)
        way = "transcript" if launch.why_no_hooks else "transcript with hooks"
        self.kind = f"{way}, since plugins cannot load under {launch.why_no_relay}"
        self.status.session_id = launch.session_id
        self._queries = Queries(None, launch, self._print_mode)
        self._translator = Translator(launch.mode)
        self._translator.version = launch.release or None
        self._answer_tool: AnswerTool | None = None
        self._state = ev.State("idle")
        self._follower: records.Follower | None = None
        self._plan: Json = {}
        self._hooks = HookHost(launch.folder, self._hook, self._emit, self._fault)
        self._asked: set[str] = set()  # the calls whose permission has been requested
        self._steps = 0  # requests that the rules know of
        self._hears_hooks = self._is_released = self._is_aborted = False

    @property
    def queries(self) -> Queries:
        return self._queries

    async def open(self, plan: Json) -> None:
        self._plan = plan
        if self.launched.deferred:
            raise capabilities.refusal("resuming a deferred tool call", self.lacks)

    def obey(self, order: ev.Order) -> None:
        match order:
            case ev.Answer():
                self._hooks.answer(order)
            case ev.Abort():  # the next turn takes a new process anyway
                self._is_aborted = True
                self.terminal.terminate()
            case _:
                super().obey(order)

    async def release(self) -> None:
        self._is_released = True
        await self.attend(True)

    async def attend(self, by_a_person: bool) -> None:
        if capabilities.HOOKS in self.lacks:
            raise capabilities.refusal("taking over", self.lacks, capabilities.HOOKS)
        self._translator.is_attended = by_a_person

    # Starting

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        config, launch = self._owner.config, self.launch
        is_skill = prompt.may_be_command and await self._is_skill(prompt.text)
        text, is_argument = fallback.way_in(prompt, config, is_skill, self.lacks)
        path = self._transcript()
        self._follower = records.Follower(path, os.path.getsize(path)) if path else None
        if not launch.why_no_hooks:
            events = ["SessionStart", *self._plan["asks"]] + ["PostToolBatch"] * self._counts
            if not fallback.answers_permissions(config, launch.why_no_hooks):
                events.remove("PermissionRequest")
            launch.config = replace(launch.config, hook_events=tuple(events))
        if tool := self._plan["tool"]:
            self._answer_tool = AnswerTool(tool, self._judge)
            launch.config = self._answer_tool.added_to(launch.config)
        launch.start(text, is_argument)
        self._spawned()
        self._tasks.start(self._follow(self.terminal.pid))
        await self._start_up.see_through(self.terminal, self._changes.until(lambda: self.started))

    @property
    def _counts(self) -> bool:
        return bool(self._plan["asksFirst"])

    async def _is_skill(self, text: str) -> bool:
        """Print mode says which there are."""
        name = text[1:].split(maxsplit=1)[0] if text[1:2].strip() else ""
        if "/" in name or self.launch.why_no_hooks:
            return False
        [about] = await in_thread(lambda: self._print_mode.ask({"subtype": "initialize"}))
        return any(each["name"] == name for each in commands.skills(about.get("commands", [])))

    async def _to_server(self, request: Json) -> Json:
        if self._answer_tool and request["server_name"] == ANSWER_SERVER:
            return {"mcp_response": await self._answer_tool.serve(request["message"])}
        return await super()._to_server(request)

    async def _report_exit(self) -> None:
        await self.terminal.wait()
        if not self._is_aborted:
            await super()._report_exit()
        self._read_transcript()
        self._emit(ev.TurnEnd("aborted", at=ev.now()))

    async def _disconnect(self) -> None:
        await super()._disconnect()
        await self._hooks.server.close()

    # The transcript

    async def _follow(self, pid: int) -> None:
        config = self.launch.config
        status = os.path.join(config_folder(config), "sessions", f"{pid}.json")
        with Watcher() as watcher:
            while True:
                watcher.watch(os.path.dirname(status))
                watcher.watch(history.project_folder(config))
                if not self._follower:
                    for folder in history.project_folders(config):
                        watcher.watch(folder)
                    if path := self._transcript():
                        self._follower = records.Follower(path)
                if self._follower:
                    watcher.watch(os.path.dirname(self._follower.path))
                self._read_transcript()
                self._read_status(status)
                await watcher.changed()

    def _read_transcript(self) -> None:
        translator = self._translator
        saved = self._follower.read() if self._follower else ()
        events = [
            event for each in saved for event in translator.translate(each, self.launch.started)
        ]
        self.started = translator.began
        if self.started and (self._counts or self._owner.config.hooks) and not self._hears_hooks:
            raise ProcessError("Claude Code does not run our hooks, so we have stopped it")
        for event in (*events, *translator.caught_up()):
            self._emit(event)

    def _read_status(self, path: str) -> None:
        """Only this file shows that a dialog has opened in the middle of a turn."""
        try:
            status = decode(read_text(path))
            state = ev.State(status["status"], status.get("waitingFor", ""))
        except (OSError, msgspec.DecodeError, KeyError):
            return
        # A usage limit opens a menu, which may stay: the next turn takes a new process.
        if self.started and state != self._state and not self._translator.has_failed:
            self._state = state
            self._emit(state)

    async def _saved(self, is_there: Callable[[], object]) -> None:
        """The transcript is written on a timer, so a hook can be ahead of it."""
        await first(self._changes.until(is_there), asyncio.sleep(_SAVED_WITHIN))

    # Hooks

    async def _hook(self, given: Json) -> Json:
        name, is_main = given["hook_event_name"], "agent_id" not in given
        if name == "PermissionRequest":
            return await self._permission(given)
        if self._is_released:
            return {}
        if name == "SessionStart" and not self._hears_hooks:
            self._hears_hooks, self._translator.model = True, given.get("model")
            await until_connected(self.launch, self._log)
            if self._answer_tool and not self._answer_tool.is_listed:
                raise capabilities.refusal("--json-schema with no MCP servers allowed", self.lacks)
        calls = [call.get("tool_use_id") for call in given.get("tool_calls", [given])]
        if name == "Stop":
            await self._saved(lambda: self.started)
        elif is_main and any(calls):
            await self._saved(lambda: self._translator.seen.issuperset(calls))
        result = await self._hooks.ask_about(given)
        if name == "PostToolBatch" and is_main and self._counts:
            has_answer = self._answer_tool and self._answer_tool.has_answer
            return result | _STOP if has_answer or not await self._may_request() else result
        return result

    async def _may_request(self) -> bool:
        """Tell the rules of the requests that no hook came before, and ask about the next."""
        while self._steps < self._translator.responses:
            self._steps += 1
            self._emit(ev.Step(self._steps))
        self._steps += 1
        may = await self._hooks.ask(ev.Step(self._steps))
        self._emit(ev.StepEnd())  # the transcript has its usage, so nothing need wait for that
        return bool(may)

    async def _permission(self, given: Json) -> Json:
        """The hook is not told which call it is about, and whoever answers needs to know."""
        config, tool, arguments = self._owner.config, given["tool_name"], given["tool_input"]

        def find() -> str | None:
            calls = (as_checked(each, given["cwd"]) for each in self._translator.calls.values())
            open_ = [c for c in calls if c.tool == tool and c.tool_use_id not in self._asked]
            open_.sort(key=lambda call: call.input != arguments)
            return open_[0].tool_use_id if open_ else None

        call = None
        if config.ask or config.prompt_tool:
            if "agent_id" not in given:
                await self._saved(find)
            call = ("agent_id" not in given and find()) or f"unknown_{len(self._asked)}"
            self._asked.add(call)
            self._emit(ev.ToolCheck(call, tool, arguments, decision="ask"))
        try:
            return await self._hooks.ask_about(given)
        finally:
            if call:  # which closes the question. If it was denied, the transcript will say.
                self._emit(ev.ToolRun(call))

    async def _judge(self, output: Json) -> Json:
        await self._saved(
            lambda: any(c["name"] == MCP_TOOL for c in self._translator.calls.values())
        )
        return await self._hooks.ask(ev.Output(output))
