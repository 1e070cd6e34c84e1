"""Claude Code's debug log, which says a few things that no plugin is told (2.1.358).

Each run has a log of its own, in its private folder. Claude Code writes a line before it goes on,
so by the time of an event, the log has all that led to it.
"""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Iterator

from claude_tmux.claude.program import config_folder
from claude_tmux.codec import Json
from claude_tmux.config import Config
from claude_tmux.rules.events import ToolCheck
from claude_tmux.waiting import first

_LINES = re.compile(
    rb"(?m)^\S+ \[[A-Z]+\] \"?(?:"
    rb"Registered \d+ hooks from (?P<plugins_loaded>\d+) plugins"
    rb"|hooks modules not loaded until workspace (?P<untrusted>trust)"
    rb"|hooks module tmux-relay@inline (?P<relay>loaded)"
    rb"|hooks module tmux-relay@inline (?:not loaded|failed to load): (?P<no_relay>.*)"
    rb"|MCP server \\?\"(?P<server>[^\"\\]+)\\?\":? (?:(?P<starting>Starting connection)"
    rb"|Channel notifications|Connection failed)"
    rb"|\[REPL:mount\] REPL (?P<mounted>mounted)"
    rb"|cc-plugin-sec-default@builtin (?P<unmanaged>not seated)"
    rb"|PreToolUse hook for (?P<deferred>\S+) returned permissionDecision=defer"
    rb"|Hook PermissionRequest \((?!.*claude_tmux).* returned (?P<decided>permissionDecision)"
    rb"|Hook PreToolUse:(?P<answered>\S+) \(PreToolUse\) success"
    rb"|Hook PreToolUse \(.* returned permissionDecision: (?P<deferring>defer)"
    rb"|Hook SessionStart .* provided (?P<initial>initialUserMessage)"
    rb"|Hooks: Checking first line for async: \{\"claude-tmux\": \{\"pid\": (?P<echo>\d+)"
    rb"|Hooks: [\w -]+, backgrounding process async_hook_(?P<backgrounded>\d+)"
    rb"|Hooks: Registering async hook async_hook_(?P<unawaited>\d+) \((?P<event>[^)]*)"
    rb"|Hook PreToolUse:(?P<blocked>\S+) \(PreToolUse\) error: status code 2(?P<output>.*)"
    rb"|API error \(attempt (?P<attempt>\d+)/(?P<attempts>\d+)\): (?P<status>\d{3}\b)?"
    rb"|sandbox disabled: (?P<sandbox>[^\xc2\n]*[^\xc2\s])"
    rb")"
)
_LOGGED_WITHIN = 2  # seconds
_ERRORS = {
    401: "authentication_failed",
    403: "authentication_failed",
    429: "rate_limit",
    529: "overloaded",
}


class DebugLog:
    """Follows the log. What the user asked for with `--debug` or `--debug-file` is a copy of it."""

    def __init__(self, path: str, config: Config, session_id: str) -> None:
        self._path = path
        self._copy = _users_log(config, session_id)
        self._offset = 0
        self._registered = self._untrusted = self._mounted = False
        self.relay_loaded = False
        self.why_no_relay = ""  # in Claude Code's words
        self.servers: dict[str, bool] = {}  # whether each MCP server's start is over
        self.unmanaged = False  # no policy keeps the hooks' events from plugins
        self._deferred: list[str] = []  # the tools for which a hook answered "defer"
        self._blocked: dict[str, str] = {}  # by tool, what a PreToolUse hook that exited 2 said
        self.deferring: set[str] = set()  # the same, as each hook ends and not once all have
        self._answered = ""  # the tool of the latest PreToolUse hook to end
        self._decisions = 0  # that the user's PermissionRequest hooks have made
        self.has_initial_message = False  # from a SessionStart hook
        self._echoes: set[int] = set()  # our hooks whose first line it has read, by process id
        self.retry: Json = {}  # the fields of `api_retry`, for the latest failed request
        self.warnings: list[str] = []
        self.background_hooks: set[int] = set()  # their process ids
        self.rewake_hooks: set[int] = set()  # those of them that have `asyncRewake`

    @property
    def plugins_loaded(self) -> bool:
        """Whether the start-up dialogs are over, and every plugin that will load has loaded."""
        return self._registered and self._mounted

    def read(self) -> None:
        for line in self._new_lines():
            match line:
                case {"plugins_loaded": _}:
                    self._registered, self._untrusted = not self._untrusted, False
                case {"untrusted": _}:  # it loads them again
                    self._untrusted = True
                case {"mounted": _}:
                    self._mounted = True
                case {"relay": _}:
                    self.relay_loaded = True
                case {"no_relay": why}:
                    self.why_no_relay = why
                case {"server": name}:
                    self.servers[name] = "starting" not in line
                case {"unmanaged": _}:
                    self.unmanaged = True
                case {"deferred": tool}:
                    self._deferred.append(tool)
                case {"answered": tool}:
                    self._answered = tool
                case {"deferring": _}:
                    self.deferring.add(self._answered)
                case {"decided": _}:
                    self._decisions += 1
                case {"initial": _}:
                    self.has_initial_message = True
                case {"echo": pid}:
                    self._echoes.add(int(pid))
                case {"blocked": tool, "output": output}:
                    said = output.removesuffix('"').rpartition("stderr:\\n")[2]
                    self._blocked[tool] = said.replace("\\n", "\n")
                case {"backgrounded": pid}:
                    self.background_hooks.add(int(pid))
                    self.rewake_hooks.add(int(pid))
                case {"unawaited": pid, "event": event}:
                    self.rewake_hooks.discard(int(pid))
                    if event.startswith("SessionEnd"):
                        self.background_hooks.discard(int(pid))
                case {"attempt": attempt, "attempts": attempts}:
                    self.retry = _retry(int(attempt), int(attempts), int(line.get("status", 0)))
                case {"sandbox": cause} if not self.warnings:
                    self.warnings.append(f"Sandbox disabled: {cause}. Commands run without it.")

    async def until(self, condition: Callable[[], object]) -> None:
        """Follow it until something is true."""
        from claude_tmux.claude.watcher import Watcher

        self.read()
        if not condition():
            with Watcher() as watcher:
                watcher.watch(os.path.dirname(self._path))
                while not condition():
                    await watcher.changed()
                    self.read()

    async def catch_up(self, pid: int, echo: Callable[[], None]) -> None:
        """Read up to now, by having a hook of ours print a line. Older releases log late."""
        echo()
        await first(self.until(lambda: pid in self._echoes), asyncio.sleep(_LOGGED_WITHIN))
        self._echoes.discard(pid)

    def is_decided(self) -> bool:
        """Whether a hook of the user's has answered a permission request, since we last asked."""
        had, self._decisions = self._decisions, max(0, self._decisions - 1)
        return bool(had)

    def complete(self, check: ToolCheck) -> None:
        """Add what hooks said about a call, and Claude Code ignored."""
        if check.tool in self._deferred:
            self._deferred.remove(check.tool)
            check.deferred = True
        said = self._blocked.pop(check.tool, None)
        check.blocked = None if check.decision == "deny" else said

    def _new_lines(self) -> Iterator[dict[str, str]]:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read()
        except OSError:
            return
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        if self._copy and data:
            try:
                os.makedirs(os.path.dirname(self._copy), exist_ok=True)
                with open(self._copy, "ab") as copy:
                    copy.write(data)
            except OSError as error:
                self.warnings.append(f"cannot write the debug log: {error}")
                self._copy = None
        for found in _LINES.finditer(data):
            fields = found.groupdict().items()
            yield {name: text.decode(errors="replace") for name, text in fields if text is not None}


def _retry(attempt: int, attempts: int, status: int) -> Json:
    error = _ERRORS.get(status, "server_error" if status >= 408 else "unknown")
    figures = {"attempt": attempt, "max_retries": attempts - 1, "retry_delay_ms": None}
    return figures | {"error_status": status or None, "error": error}


def _users_log(config: Config, session_id: str) -> str | None:
    if config.debug_file:
        return config.path(config.debug_file)
    if config.debug is not None or config.is_on("DEBUG"):
        usual = os.path.join(config_folder(config), "debug", f"{session_id}.txt")
        return config.path(config.variable("CLAUDE_CODE_DEBUG_LOGS_DIR") or usual)
    return None
