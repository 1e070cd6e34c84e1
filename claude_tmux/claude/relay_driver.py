"""The usual driver: our plugin, inside Claude Code. `PromptBox` gets prompts in."""

from __future__ import annotations

import asyncio
import contextlib
import os

from claude_tmux.claude import (
    capabilities,
    commands,
    extras,
    modes,
    relay as wire,
    screen,
    settings,
    transcript,
)
from claude_tmux.claude.bridge_host import BridgeHost
from claude_tmux.claude.driver import Driver, Restart
from claude_tmux.claude.launch import Launch
from claude_tmux.claude.prompt_box import PLACEHOLDER, WITHDRAWN, PromptBox
from claude_tmux.claude.queries import Queries
from claude_tmux.claude.start_up import Owner
from claude_tmux.claude.state_file import locked
from claude_tmux.codec import Json, present
from claude_tmux.config import Config
from claude_tmux.errors import ProcessError
from claude_tmux.protocol.prompt import Prompt
from claude_tmux.registry import GRACE
from claude_tmux.rules import events as ev
from claude_tmux.rules.held import DISPLAY
from claude_tmux.waiting import first, in_thread

_NO_PLUGINS = "this Claude Code, or its policy"
_GOES_ON = ("clear", "resume", "unload")  # why a conversation may end while its process does not
_SIGKILL = 9
_USUAL_START = 1  # seconds


class RelayDriver(Driver):
    kind = "relay"

    def __init__(self, owner: Owner, launch: Launch, launched: ev.Launched) -> None:
        super().__init__(owner, launch, launched)
        assert launch.listener
        self._relay = wire.Relay(launch.listener, self.terminal.pid, self._receive, self._fault)
        self._box = PromptBox(launch, self._relay)
        self._queries = Queries(self._relay, launch.config)
        self._hello: wire.Hello | None = None
        self._ready = self._released = self._hears_hooks = False
        self._held: list[ev.Event] | None = None  # while we wait for hooks in the background
        self._bridges = launch.bridge and BridgeHost(launch.bridge, owner.request, self._fault)
        self._queries.to_server = self._bridges.send if self._bridges else None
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
        await self._box.park()

    def obey(self, order: ev.Order) -> None:
        match order:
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
        await self._box.unpark()
        theirs = {name: self.launch.config.variable(name) or None for name in extras.RESTORED}
        self._relay.call("release", present(theirs))
        await self._changes.until(lambda: self._released)
        await super().release()

    # Starting

    async def _greet(self, plan: Json) -> None:
        """Confirm the mode, give the relay its plan, and wait for the SessionStart hooks."""
        await self._changes.until(lambda: self._hello)
        hello, config = self._hello, self.launch.config
        assert hello
        if (mode := modes.confirmed(config, hello.modes)) != self.launch.mode:
            raise Restart(f"the settings ask for {mode} mode", permission_mode=mode)
        displays = _has_display_hook(config, self._queries.plugins)
        self._relay.answer(hello.id, plan | {"hears": plan["hears"] + [DISPLAY] * displays})
        self._queries.version = hello.version
        self._log.read()
        await self._changes.until(
            lambda: self._ready and (self._hears_hooks or not self._log.unmanaged)
        )
        if not self._hears_hooks:
            self.kind, self.lacks = "relay, under managed policy", capabilities.UNDER_MANAGED_POLICY
            await self._tell_session()
        if displays:
            if self.lacks:  # it may be there to redact the output
                raise capabilities.refusal(
                    f"a {DISPLAY} hook", self.lacks, capabilities.HOOK_EVENTS
                )
            self._emit(ev.Displays())
        if hello.agent_type:  # Claude Code submits an initial prompt ahead of ours
            await self.park()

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
        if self._is_banned() or (self._log.plugins_loaded and not self._log.relay_loaded):
            raise Restart("our plugin did not load", why_no_relay=_NO_PLUGINS)
        return True

    def _is_banned(self) -> bool:
        return "plugin-dir is disabled" in screen.plain(self.terminal.output()[:1000])

    async def _tell_session(self) -> None:
        call = self._relay.call
        session_id, info = await asyncio.gather(call("session.id"), call("session.info"))
        session = {"session_id": session_id, "transcript_path": info["transcriptPath"]}
        self._emit(ev.Managed(session | {"permission_mode": self.launch.mode}))

    # Prompts and orders

    async def _deliver(self, prompt: Prompt, is_busy: bool) -> None:
        listed = await self._relay.call("command.list") if prompt.may_be_command else []
        if command := commands.find(prompt.text, listed) if listed else None:
            await self._run(command)
        elif is_busy and prompt.is_plain and not self._box.parked:  # a key would cut a turn short
            self._emit(ev.Submitted(await self._relay.call("prompt.submit", prompt.text, True)))
        else:
            await self._box.hand_over(prompt)
        self._queries.inventory = None

    async def _run(self, command: commands.Command) -> None:
        call = self._relay.call
        text, idle = f"/{command.name} isn't available in this environment.", True
        if command.runs:
            await self._box.unpark()
            await self._box.until_free()
            output = await call("command.run", command.name, command.args)
            text = output.get("text") or "\n".join(output.get("context", []))
            idle = (await call("session.info"))["state"]["status"] == "idle"
            if not self._hears_hooks:
                await self._tell_session()  # `/clear` begins another conversation
        cost = (await call("session.usage", {})).get("cost", {}).get("usd")
        self._emit(ev.CommandRan(text, idle or self._box.idle, cost, at=ev.now()))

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
        match event:
            case wire.Hello():
                self._hello = event
            case wire.Ready():
                self._ready = True
            case wire.Plugin():
                self._queries.plugins.append(event)
            case wire.McpServer():
                self._queries.servers.announced(event.name)
            case wire.Preface():
                self.preface = event.text
            case wire.Parked() if PLACEHOLDER not in event.text:
                self.preface = event.text
                self._relay.answer(event.id, None)
            case wire.Released():
                self._released = True
            case wire.Parked() | wire.Unparked() | wire.Taken():
                pass
            case ev.Row(door="notice") if WITHDRAWN in event.message.text:
                pass
            case ev.Ending() if event.reason in _GOES_ON or not (self.started or self._stopping):
                self._relay.answer(event.id, None)
            case ev.Ending():
                self._owner.receive(event)
                self._ended_tidily = True
                self._tasks.start(self._kill())
            case ev.Row(door="queue"):
                if self._box.parked:  # which would hold the notification back for ever
                    self._tasks.start(self._box.unpark())
                self._emit(event)
            case _:
                self._pass_on(event)
        self._changes.notify()

    async def _kill(self) -> None:
        """Left to finish, it rewrites .claude.json with no lock, and undoes others' changes.

        Killed while it holds the lock, it would keep the others from saving theirs.
        """
        async with locked(self._owner.config):
            with contextlib.suppress(OSError):
                os.kill(self._relay.peer or self.status.pid, _SIGKILL)

    def _pass_on(self, event: ev.Event) -> None:
        """Add what only the debug log knows."""
        log = self._log
        if self._held is None and isinstance(event, ev.ToolCheck | ev.TurnEnd):
            log.read()
            # Print mode waits for these hooks too, unless its input is a stream.
            if log.rewake_hooks and not self._owner.config.streams_input:
                self._held = []
                self._tasks.start(self._wait_for_hooks())
        if self._held is not None:
            self._held.append(event)
            return
        if isinstance(event, ev.ToolCheck):
            log.complete(event)
        self._hears_hooks |= isinstance(event, ev.Hook) and event.name == "SessionStart"
        self._emit(event)

    async def _wait_for_hooks(self) -> None:
        from claude_tmux.registry.processes import wait_for

        waited, self._log.rewake_hooks = self._log.rewake_hooks, set()
        await in_thread(lambda: wait_for(waited, self.status.name))
        for _ in range(2):  # Claude Code has reaped them, and acts on that before it answers twice
            await self._relay.call("session.id")
        held, self._held = self._held or [], None
        for event in held:
            self._pass_on(event)

    # Ending

    def can_idle(self) -> bool:
        from claude_tmux.registry.processes import is_running, of_run

        self._log.read()
        # A death must show now, while the prompt is still ours. Asking the relay takes 5 ms.
        is_alive = is_running(self._relay.peer or self.status.pid)
        return is_alive and not (
            self._bridges or of_run(self._log.background_hooks, self.status.name)
        )

    @property
    def parked(self) -> bool:
        return self._box.parked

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
        if self._bridges:
            await self._bridges.close()

    def _fault(self, error: BaseException) -> None:
        if isinstance(error, wire.RelayLost):  # the exit, if it comes, says more
            asyncio.get_running_loop().call_later(GRACE, self._fault, ProcessError(str(error)))
        else:
            super()._fault(error)


def _has_display_hook(config: Config, plugins: list[wire.Plugin]) -> bool:
    named = [*config.hooks, *(event for plugin in plugins for event in plugin.hooks)]
    return DISPLAY in named or bool(settings.by_source(config, "hooks", DISPLAY))
