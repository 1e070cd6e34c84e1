"""The driver for where plugins cannot load. It takes one prompt, as Claude Code starts.

The conversation comes from following the transcript. Where hooks may run, ours ask the rules what
the relay would have asked. `fallback` refuses what cannot be done this way.
"""

from __future__ import annotations

import asyncio
import os

import msgspec

from claude_tmux.claude import capabilities, commands, fallback, history
from claude_tmux.claude.driver import Driver
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.program import config_folder
from claude_tmux.claude.prompt_tool import server_of
from claude_tmux.claude.queries import Queries, QueriesWithNoRelay
from claude_tmux.claude.saved import SAVED_WITHIN, SavedConversation
from claude_tmux.claude.settings import read_text
from claude_tmux.claude.stand_in_hooks import StandInHooks
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.translator import Translator
from claude_tmux.claude.watcher import Watcher
from claude_tmux.codec import Json, decode
from claude_tmux.errors import ProcessError
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.rules import events as ev
from claude_tmux.rules.structured import SERVER as ANSWER_SERVER
from claude_tmux.waiting import first


class TranscriptDriver(Driver):
    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        super().__init__(owner, launch, launched)
        self.lacks = capabilities.without_plugin(launch.why_no_relay, launch.why_no_hooks)
        way = "transcript" if launch.why_no_hooks else "transcript with hooks"
        self.kind = f"{way}, since plugins cannot load under {launch.why_no_relay}"
        self.status.session_id = launch.session_id
        self._queries = QueriesWithNoRelay(launch, self._print_mode, self._log)
        self._translator = Translator(launch.mode)
        self._translator.version = launch.release or None
        self._state = ev.State("idle")
        self._saved: SavedConversation | None = None
        self._plan: Json = {}
        self._hooks = StandInHooks(
            owner, launch, self._log, self._translator, self._changes, self._emit, self._fault
        )
        self._is_aborted = False

    @property
    def queries(self) -> Queries:
        return self._queries

    async def open(self, plan: Json) -> None:
        self._plan = plan
        if self._owner.config.calls_prompt_tool and not server_of(self._owner.config):
            what = "a --permission-prompt-tool whose server is not a program in --mcp-config"
            raise capabilities.refusal(what, self.lacks)
        if self.launched.deferred:
            raise capabilities.refusal("resuming a deferred tool call", self.lacks)

    def obey(self, order: ev.Order) -> None:
        match order:
            case ev.Answer():
                self._hooks.host.answer(order)
            case ev.Defer():
                self._hooks.defer(order)
            case ev.Abort():  # the next turn takes a new process anyway
                self._is_aborted = True
                self.terminal.terminate()
            case _:
                super().obey(order)

    async def release(self) -> None:
        self._hooks.are_released = True
        await self.attend(True)

    async def attend(self, by_a_person: bool) -> None:
        if capabilities.HOOKS in self.lacks:
            raise capabilities.refusal("taking over", self.lacks, capabilities.HOOKS)
        self._translator.is_attended = by_a_person

    # Starting

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        launch, translator = self.launch, self._translator
        command = await self._command(prompt)
        if command and not command.runs:
            translator.cost = self.launched.spent.cost if self.launched.spent else 0
            for event in translator.answered(command.unavailable, ev.now()):
                self._emit(event)
            return
        text, is_argument = fallback.way_in(prompt, launch, bool(command), self.lacks)
        translator.awaits_output = bool(command and command.name in commands.WITH_NO_TURN)
        if path := self._transcript():
            self._saved = SavedConversation(path, is_resumed=True)
        if not launch.why_no_hooks:
            launch.config = self._hooks.added_to(launch.config, self._plan)
        launch.start(text, is_argument)
        self._spawned()
        self._tasks.start(self._follow(self.terminal.pid))
        await self._start_up.see_through(
            self.terminal, self._changes.until(lambda: translator.began)
        )
        self.started = True

    async def _command(self, prompt: Prompt) -> commands.Command | None:
        """Print mode says which there are."""
        if (
            not prompt.may_be_command
            or "/" in prompt.text.split()[0][1:]
            or self.launch.why_no_hooks
        ):
            return None
        listed = await self._queries.commands()
        command = commands.find(prompt.text, listed) if listed else None
        if command and command.runs and command.name in commands.NOT_IN_A_TRANSCRIPT:
            raise capabilities.refusal(f"the command /{command.name}", self.lacks)
        return command

    async def _to_server(self, request: Json) -> Json:
        if (tool := self._hooks.answer_tool) and request["server_name"] == ANSWER_SERVER:
            return {"mcp_response": await tool.serve(request["message"])}
        return await super()._to_server(request)

    async def _report_exit(self) -> None:
        await self.terminal.wait()
        if not self._is_aborted:
            await super()._report_exit()
        self._read_transcript()
        self._emit(ev.TurnEnd("aborted", at=ev.now()))

    async def _disconnect(self) -> None:
        await super()._disconnect()
        await self._hooks.host.server.close()
        await self._queries.prompt_tool.close()

    # The transcript

    async def _follow(self, pid: int) -> None:
        config = self.launch.config
        status = os.path.join(config_folder(config), "sessions", f"{pid}.json")
        with Watcher() as watcher:
            while True:
                watcher.watch(os.path.dirname(status))
                watcher.watch(history.project_folder(config))
                if not self._saved:
                    for folder in history.project_folders(config):
                        watcher.watch(folder)
                    if path := self._transcript():
                        self._saved = SavedConversation(path, is_resumed=False)
                for folder in self._saved.folders if self._saved else ():
                    watcher.watch(folder)
                self._read_transcript()
                self._read_status(status)
                if self._saved and self._saved.is_waiting:
                    await first(watcher.changed(), asyncio.sleep(SAVED_WITHIN))
                else:
                    await watcher.changed()

    def _read_transcript(self) -> None:
        translator, hooks = self._translator, self._hooks
        saved = self._saved.read() if self._saved else ()
        events = [
            event for each in saved for event in translator.translate(each, self.launch.started)
        ]
        self.started = translator.began
        if (
            self.started
            and (hooks.limit_requests or self._owner.config.hooks)
            and not hooks.have_run
        ):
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
