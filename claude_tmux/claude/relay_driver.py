"""The usual driver: our plugin, inside Claude Code. `PromptBox` gets prompts in."""

from __future__ import annotations

import asyncio
import contextlib
import os

from claude_tmux.claude import (
    capabilities,
    commands,
    extras,
    fallback,
    history,
    modes,
    relay as wire,
    releases,
    screen,
    settings,
    transcript,
)
from claude_tmux.claude.catching_up import HeldHooks, LateVariables
from claude_tmux.claude.completer import Completer
from claude_tmux.claude.driver import Driver, Restart
from claude_tmux.claude.hook_host import HookCall, HookHost
from claude_tmux.claude.launch import Launch, environment
from claude_tmux.claude.prompt_box import PLACEHOLDER, WITHDRAWN, PromptBox
from claude_tmux.claude.queries import Queries
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.state_file import locked
from claude_tmux.codec import Json, present
from claude_tmux.config import Config
from claude_tmux.errors import ProcessError, UsageError
from claude_tmux.names import new_id
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.registry import lineage
from claude_tmux.rules import events as ev
from claude_tmux.rules.held import DISPLAY
from claude_tmux.waiting import first, in_thread

_SWITCH = "Anthropic's remote switch for plugins"
_PREFIX = "tmux-relay:"
_SIGKILL = 9
_USUAL_START = _EXITS_WITHIN = 1  # seconds


class RelayDriver(Driver):
    kind = "relay"

    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        super().__init__(owner, launch, launched)
        assert launch.listener
        self._relay = wire.Relay(launch.listener, self.terminal.pid, self._receive, self._fault)
        self._box = PromptBox(launch, self._relay)
        self._completer = Completer(
            owner, launch.folder.name, self._relay, self._log, self._tasks, self._emit
        )
        self._queries = Queries(self._relay, launch, self._print_mode)
        self._hello: wire.Hello | None = None
        self._ready = self._hears_hooks = False
        self._held = HeldHooks(launch.config, self._relay)
        self._starts = 0  # conversations whose SessionStart hooks have run
        self._variables = LateVariables(launch.config, self._relay)
        self._hooks: HookHost | None = None
        self._runs_our_hooks = self._is_released = False
        if launch.config.hook_events:
            self._hooks = HookHost(launch.folder, self._hook, self._completer.pass_on, self._fault)
        self._spawned()

    @property
    def queries(self) -> Queries:
        return self._queries

    async def open(self, plan: Json) -> None:
        greeted = first(self._greet(plan), self._watch_plugins_load())
        await self._start_up.see_through(self.terminal, greeted, self._check_plugins)
        self.started = True
        await self._queries.servers.wait(self._queries.plugins)

    async def park(self) -> None:
        if not self._held.hold_the_start:
            await self._box.park()
        elif not self._is_an_agent:
            await self._box.submit_ahead()

    async def wake(self, config: Config) -> None:
        await self._variables.set_for(config)
        was_held = self._held.hold_the_start
        self._held.run()
        if was_held:
            await self._changes.until(lambda: self._starts)
            if self._is_an_agent:
                await self.park()

    async def load(self, conversation: str, config: Config) -> ev.Spent | None:
        if self._is_an_agent:
            raise ProcessError("an agent's conversation needs a new Claude Code")
        path = history.transcript_path(config, conversation) or ""
        await self._variables.set_for(config)
        are_due = self._held.skip()
        await self._box.unpark()
        await self._box.until_free()
        loading = self._relay.call("session.resume", conversation, are_due)
        figures = await in_thread(lambda: transcript.spent(path))
        loaded = await loading
        if loaded.get("id") != conversation:
            raise ProcessError(f"Claude Code did not load the conversation: {loaded.get('skip')}")
        self._held.run()
        self.launch.resumed = self.status.session_id = conversation
        if not self._hears_hooks:
            await self._tell_session()
        return figures

    @property
    def _is_an_agent(self) -> bool:
        """Claude Code then submits an initial prompt ahead of ours."""
        return bool(self._hello and self._hello.agent_type)

    async def unpark(self) -> None:
        await self._box.clear()

    async def describe(self) -> Json:
        return await self._queries.describe() | await super().describe()

    async def rewind_files(self, session_id: str, request: Json) -> Json:
        await self._completer.until_saved()
        return await super().rewind_files(session_id, request)

    def obey(self, order: ev.Order) -> None:
        match order:
            case ev.Answer() if self._hooks and order.id < 0:
                self._hooks.answer(order)
            case ev.Answer():
                self._relay.answer(order.id, order.value)
            case ev.Abort():  # it is refused if the turn has ended by itself, which is as good
                self._relay.call("turn.abort", order.turn).cancel()
            case ev.Note():
                self._relay.call("session.append", "user", order.text).cancel()
            case ev.Continue():
                self._tasks.start(self._continue(order.text))
            case ev.Defer():
                self._tasks.start(self._defer(order))
            case _:
                super().obey(order)

    async def release(self) -> None:
        await self.unpark()
        theirs = {name: self.launch.config.variable(name) or None for name in extras.RESTORED}
        self._is_released = True
        await self._relay.call("release", present(theirs))

    async def attend(self, by_a_person: bool) -> None:
        await self.unpark()
        await self._relay.call("attend", by_a_person)

    # Starting

    async def _greet(self, plan: Json) -> None:
        """Confirm the mode, give the relay its plan, and wait for the SessionStart hooks."""
        await self._changes.until(lambda: self._hello)
        hello, config = self._hello, self.launch.config
        assert hello
        lineage.mark(self._relay.peer or self.status.pid)  # a script may have started it first
        if (mode := modes.confirmed(config, hello.modes)) != self.launch.mode:
            raise Restart(f"the settings ask for {mode} mode", permission_mode=mode)
        displays = _has_display_hook(config, self._queries.plugins)
        stand_ins = {name: f"{_PREFIX}{name}" for name in self.launch.long_agents}
        hears = plan["hears"] + [DISPLAY] * displays
        plan = plan | {"hears": hears, "agentTypes": stand_ins}
        self._log.read()
        plan["checksAllowed"] |= self._may_have_tool_hooks(hello)
        for event in self.launch.missing_events:
            if any(plan[part] for part in releases.OPTIONAL_EVENTS[event]):
                why = f"this Claude Code, which lacks the event {event}"
                raise Restart("this call needs more of our plugin", why_no_relay=why)
        self._relay.answer(hello.id, plan)
        self._queries.version = hello.version
        await self._changes.until(
            lambda: self._ready and (self._hears_hooks or not self._log.unmanaged)
        )
        if config.is_spare:
            await self._variables.restore_git()
        if not self._hears_hooks:
            self.kind, self.lacks = "relay, under managed policy", capabilities.UNDER_MANAGED_POLICY
            await self._tell_session()
            await self._use_ordinary_hooks(plan["asks"])
        if displays:
            if self.lacks:  # it may be there to redact the output
                raise capabilities.refusal(
                    f"a {DISPLAY} hook", self.lacks, capabilities.HOOK_EVENTS
                )
            self._emit(ev.Displays())
        for name, definition in self.launch.long_agents.items():
            await self._relay.call("agent.register", {**definition, "name": name})
        if config.resume_session_at:
            await self._queries.rewind(config.resume_session_at)
        if self._is_an_agent:
            await self.park()

    def _may_have_tool_hooks(self, hello: wire.Hello) -> bool:
        """Only the debug log tells all that those answer, so we must see each call after them."""
        events = [*hello.hooks, *(name for each in self._queries.plugins for name in each.hooks)]
        may_be_unseen = hello.agent_type or self.launch.resumed or not self._log.unmanaged
        return "PreToolUse" in events or bool(may_be_unseen)

    async def _use_ordinary_hooks(self, asks: list[str]) -> None:
        """For what managed policy keeps from plugins, but only where it allows users' hooks."""
        config, launch = self._owner.config, self.launch
        if not config.has_decider:
            asks = [name for name in asks if name != "PermissionRequest"]
        if self._hooks:
            await self._changes.until(lambda: self._runs_our_hooks)
            self.lacks = {capabilities.HOOK_EVENTS: self.lacks[capabilities.HOOK_EVENTS]}
        elif asks and not await in_thread(
            lambda: fallback.why_no_hooks(
                config, launch.claude, environment(config), launch.release
            )
        ):
            raise Restart(
                "managed policy needs ordinary hooks", hook_events=("SessionStart", *asks)
            )

    async def _hook(self, call: HookCall) -> Json:
        assert self._hooks
        if call.name == "SessionStart":
            self._runs_our_hooks = True
            self._changes.notify()
        elif self._is_released and call.name != "PermissionRequest":
            return {}
        else:
            await self._relay.call("session.id")  # by its answer, we have all earlier events
        return await self._hooks.ask_about(call.given)

    async def _watch_plugins_load(self) -> None:
        """New output nearly always prompts a look first, but none need follow the log's line."""
        await asyncio.sleep(_USUAL_START)
        from claude_tmux.claude.watcher import Watcher

        with Watcher() as watcher:
            watcher.watch(self.launch.folder.path)
            while self._check_plugins():
                await watcher.changed()
        await asyncio.Future()

    def _check_plugins(self) -> bool:
        """Raise if ours will not load. True while that is still open."""
        if self._hello or self._log.relay_loaded:
            return False
        self._log.read()
        if self._is_banned():
            why = "the policy disableSideloadFlags"
        elif self._log.plugins_loaded and not self._log.relay_loaded:
            said = self._log.why_no_relay
            self._do_without(said)
            why = (
                _SWITCH
                if "rollout" in said
                else f"this Claude Code ({said[:200] or 'or its policy'})"
            )
        else:
            return True
        releases.note_failure(self.launch.config, self.launch.claude, why)
        raise Restart("our plugin did not load", why_no_relay=why)

    def _do_without(self, complaint: str) -> None:
        """Start again without a hook, if Claude Code knows no such event and we can spare it."""
        launch = self.launch
        for event in releases.OPTIONAL_EVENTS.keys() - launch.missing_events:
            if f'"{event}" is not an event' in complaint:
                missing = (*launch.missing_events, event)
                releases.note_missing_events(launch.config, launch.claude, missing)
                raise Restart(f"Claude Code lacks the event {event}", missing_events=missing)

    def _is_banned(self) -> bool:
        return "plugin-dir is disabled" in screen.plain(self.terminal.output()[:1000])

    async def _tell_session(self) -> None:
        call = self._relay.call
        session_id, info = await asyncio.gather(call("session.id"), call("session.info"))
        session = {"session_id": session_id, "transcript_path": info["transcriptPath"]}
        self._emit(ev.Managed(session | {"permission_mode": self.launch.mode}))

    # Prompts and orders

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        listed = await self._queries.commands() if prompt.may_be_command else []
        if command := commands.find(prompt.text, listed) if listed else None:
            await self._run(command)
        elif is_busy and prompt.is_plain and not self._box.parked:  # a key would cut a turn short
            dropped = await self._relay.call("prompt.submit", prompt.text, True)
            self._completer.pass_on(ev.Submitted(dropped, at=ev.now()))
        else:
            if prompt.documents:
                await self._store(prompt.documents)
            await self._box.hand_over(prompt)
        self._queries.inventory = None

    async def _store(self, documents: tuple[bytes, ...]) -> None:
        """Neither the prompt box nor a plugin can add a PDF to a conversation, but Read can."""
        if "Read" not in await self._relay.call("tool.list"):
            raise UsageError("a PDF in a prompt needs the Read tool")
        paths = [self.launch.folder.write(f"{new_id()}.pdf", each) for each in documents]
        self._completer.pass_on(ev.Documents(paths))

    async def _run(self, command: commands.Command) -> None:
        call = self._relay.call
        text, idle = command.unavailable, True
        if command.runs:
            await self._box.unpark()
            await self._box.until_free()
            output = await call("command.run", command.name, command.args)
            text = output.get("text") or "\n".join(output.get("context", []))
            idle = (await call("session.info"))["state"]["status"] == "idle"
            if not self._hears_hooks:
                await self._tell_session()  # `/clear` begins another conversation
        usage = await call("session.usage", {})
        cost, window = usage.get("cost", {}).get("usd"), usage.get("context", {}).get("window")
        self._completer.pass_on(
            ev.CommandRan(text, idle or self._box.idle, cost, window, at=ev.now())
        )

    async def _continue(self, text: str) -> None:
        if dropped := await self._relay.call("prompt.submit", text, True):
            raise ProcessError(f"the response was cut off, and we may not go on: {dropped}")

    async def _defer(self, order: ev.Defer) -> None:
        await self._relay.call("session.append", "system", f"{transcript.DEFERRED} {order.call}")
        await self._relay.call("turn.abort", order.turn)
        self._relay.answer(order.check, {"decision": "deny", "reason": transcript.DEFERRED})

    # Events

    def _receive(self, event: ev.Event) -> None:
        self._box.observe(event)
        self._queries.mode.observe(event)
        match event:
            case wire.Hello():
                self._hello, self._completer.transcript = event, event.transcript
            case wire.Ready():
                self._ready = True
            case wire.Plugin():
                self._queries.plugins.append(event)
            case wire.McpServer():
                self._queries.servers.announced(event.name)
            case wire.Early():
                self._held.observe(event)
                self._hears_hooks |= self._held.hold_the_start
            case wire.Preface():
                self.preface = event.text
            case wire.Parked() if PLACEHOLDER not in event.text:
                self.preface = event.text
                self._relay.answer(event.id, None)
            case wire.Parked() | wire.Unparked() | wire.Taken() | wire.Held():
                pass
            case ev.Row(door="notice") if WITHDRAWN in event.message.text:
                pass
            case ev.Ending(reason="unload") if self.started:  # it waits while we end Claude Code
                self._fault(ProcessError("our plugin was switched off in the middle of the run"))
            case ev.Ending() if not (self.started or self._stopping):
                self._relay.answer(event.id, None)
            case ev.Ending():
                self._owner.receive(event)
                self._ended_tidily = True
                self._tasks.start(self._kill())
            case ev.Row(door="queue"):
                if self._box.parked:  # which would hold the notification back for ever
                    self._tasks.start(self._box.unpark())
                self._emit(event)  # ahead of a turn's end that waits for the hook that sent it
            case ev.Hook(name="SessionStart"):
                self._hears_hooks, self._starts = True, self._starts + 1
                self._completer.pass_on(event)
            case _:
                self._completer.pass_on(event)
        self._changes.notify()

    async def _kill(self) -> None:
        """Left to finish, it rewrites .claude.json with no lock, and undoes others' changes.

        Killed while it holds the lock, it would keep the others from saving theirs.
        """
        async with locked(self._owner.config):
            with contextlib.suppress(OSError):
                os.kill(self._relay.peer or self.status.pid, _SIGKILL)

    # Ending

    def can_idle(self) -> bool:
        from claude_tmux.registry.processes import is_running, of_run

        self._log.read()
        # A death must show now, while the prompt is still ours. Asking the relay takes 5 ms.
        is_alive = is_running(self._relay.peer or self.status.pid)
        return is_alive and not (
            self._bridges or of_run(self._log.background_hooks, self.status.id)
        )

    @property
    def parked(self) -> bool:
        return self._box.parked or self._held.hold_the_start

    async def _report_exit(self) -> None:
        await self.terminal.wait()
        if self._hello or not self._is_banned():  # which is for `_check_plugins` to report
            await super()._report_exit()

    def _terminate(self) -> None:
        if self._relay.peer in (None, self.status.pid):
            self.terminal.terminate()
        else:  # a script runs Claude Code, and would not pass the signal on
            from claude_tmux.registry.processes import terminate

            terminate(self._relay.peer, self.status)

    async def _disconnect(self) -> None:
        await super()._disconnect()
        await self._relay.server.close()
        if self._hooks:
            await self._hooks.server.close()

    def _fault(self, error: BaseException) -> None:
        if isinstance(error, wire.RelayLost):  # the exit, if it comes, says more
            asyncio.get_running_loop().call_later(
                _EXITS_WITHIN, self._fault, ProcessError(str(error))
            )
        else:
            super()._fault(error)


def _has_display_hook(config: Config, plugins: list[wire.Plugin]) -> bool:
    named = [*config.hooks, *(event for plugin in plugins for event in plugin.hooks)]
    return DISPLAY in named or bool(settings.by_source(config, "hooks", DISPLAY))
