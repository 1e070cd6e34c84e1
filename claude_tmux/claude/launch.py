"""Starting Claude Code. This is synchronous and light: all else loads while Claude Code boots."""

from __future__ import annotations

import os
import sys
import time

from claude_tmux import flags
from claude_tmux.argv import spell
from claude_tmux.claude import (
    extras,
    fallback,
    history,
    hook,
    late,
    modes,
    relay_files,
    releases,
    settings,
)
from claude_tmux.claude.capabilities import refusal, without_plugin
from claude_tmux.claude.program import find_claude
from claude_tmux.config import Config, replace
from claude_tmux.errors import InputError, StartupError
from claude_tmux.names import SETTINGS_FILE, new_id
from claude_tmux.registry import MARK
from claude_tmux.registry.folder import MOVED_BY, RunFolder
from claude_tmux.sockets import Listener
from claude_tmux.terminal import Program, Terminal, spawn

# These describe the Claude Code or the terminal that the caller runs in, which is not ours.
_DROPPED = {
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID"),
    *(flag.variable for flag in flags.SETTINGS),
}
_DROPPED_PREFIXES = ("CLAUDE_CODE_MESSAGING_", "CLAUDE_TMUX_RELAY")

# Anyone can read a command line, and it holds only so much.
_AS_FILE = ("system_prompt", "append_system_prompt")
_ROOM_FOR_AGENTS = 28_000 if sys.platform == "win32" else 130_000  # bytes


class Launch:
    """A Claude Code that is booting, with what it needs from us. A `Driver` adopts it.

    Where plugins cannot load, `why_no_relay` says why. Claude Code then gets the prompt as it
    starts, so nothing runs until `start` has it.
    """

    def __init__(self, config: Config, folder: RunFolder | None = None) -> None:
        """A run that starts Claude Code again gives its `folder`, and so keeps its id."""
        self.started = time.time()
        self.config = config
        self.claude = find_claude(config)
        program = config, self.claude, (env := environment(config))
        self.release, self.why_no_hooks = releases.release(*program), ""
        self.why_no_relay = fallback.why_no_relay(config, self.claude, self.release)
        self.missing_events = config.missing_events or releases.missing_events(config, self.claude)
        if self.why_no_relay:
            self.release = self.release or releases.ask(self.claude, env)
            self.why_no_hooks = fallback.why_no_hooks(*program, self.release)
            self.mode = modes.asked(*program)
            fallback.check(config, self.mode, self.why_no_relay, self.why_no_hooks)
        else:
            self.mode = modes.guessed(config)
        # Bypass mode on offer undoes plan mode, so there it stays only for an answer to choose.
        is_wanted = config.may_bypass and (self.mode != "plan" or bool(config.prompt_tool))
        self.may_bypass = self.mode == modes.BYPASS or is_wanted
        self.resumed = history.resumed_id(config)
        continues = None if config.fork_session else self.resumed
        self.session_id = config.session_id or continues or new_id()
        self.long_agents: dict[str, dict[str, object]] = {}  # see agents.py
        self.mirrored = history.sizes(config, self.session_id) if config.session_mirror else {}
        self.terminal: Terminal | None = None
        self.listener: Listener | None = None
        self.bridge: Listener | None = None
        try:
            self.folder = folder.share() if folder else RunFolder(config.env, config.cwd)
            if folder:
                folder.remove("debug", "relay", "mcp")
        except OSError as error:
            raise _cannot_write(error) from None
        self.debug_log = os.path.join(self.folder.path, "debug")
        if not self.why_no_relay:
            self.start(None)

    def close(self) -> None:
        """Free everything, killing Claude Code if it still runs."""
        if self.terminal:
            self.terminal.close()
        for listener in filter(None, (self.listener, self.bridge)):
            listener.socket.close()
        self.folder.close()

    def start(self, prompt: str | None, is_argument: bool = False) -> None:
        try:
            self.terminal = self._spawn(prompt, is_argument)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise _cannot_write(error) from None
            raise

    def _spawn(self, prompt: str | None, is_argument: bool) -> Terminal:
        config, folder = self.config, self.folder
        env = {**environment(config), MARK: folder.name}
        hooks = hook.settings(folder.path, config.hook_events)
        line = hook.status_line(folder.path) if hook.STATUS_LINE in config.hook_events else None
        # On Windows, in a folder that is not yet trusted, 2.1.358 wants the settings to come first.
        ours = folder.write(SETTINGS_FILE, extras.settings_file(config, self.mode, hooks, line))
        argv = [self.claude, *spell("settings", ours), *spell("debug_file", self.debug_log)]
        if prompt is None:
            self.listener = Listener(os.path.join(folder.path, "relay"))
            env["CLAUDE_TMUX_RELAY"] = self.listener.contact
            env |= {late.NO_GIT: "1"} if config.is_spare else {}
            argv += spell("plugin_dir", self._relay_folder())
            if self.resumed or config.is_spare or self.mode in modes.WITH_CLASSIFIER:
                config = replace(config, permission_mode=config.permission_mode or self.mode)
            config = replace(config, may_bypass=config.may_bypass and self.may_bypass)
        else:
            config = fallback.failing_closed(config, self.mode, self.release)
        if self.resumed:
            argv += spell("resume", self.resumed) + spell("fork_session") * config.fork_session
        if self.session_id != self.resumed:
            argv += spell("session_id", self.session_id)
        for field, flag in flags.BY_FIELD.items():
            if flag.role == flags.PASSED and (values := config.given(field)) is not None:
                argv += [self._spell(field, *each) for each in enumerate(values)] or [flag.name]
        argv += config.unknown
        if prompt is not None and is_argument:
            argv, prompt = [*argv, "--", prompt], None
        program = Program(
            argv,
            env,
            config.cwd,
            size=config.size,
            stdin=None if prompt is None else folder.write("prompt", prompt.encode()),
            raw_log=config.raw_log or None,
        )
        return spawn(config.backend, program)

    def _relay_folder(self) -> str:
        """A script may run an old release, which would write into the installed one."""
        config = self.config
        if self.release and not (self.missing_events or config.warm):
            return relay_files.INSTALLED
        variables = [late.NO_GIT, *late.names(config)]
        return relay_files.copy(self.folder, self.missing_events, variables, config.is_spare)

    def _spell(self, field: str, index: int, value: str) -> str:
        file_name = f"{field}-{index}"
        if field in _AS_FILE and value and f"{field}_file" not in self.config.others:
            field, value = f"{field}_file", self.folder.write(file_name, value)
        elif field == "mcp_config" and settings.is_inline(value):
            if '"sdk"' in value:
                from claude_tmux.claude.bridge import bridged

                self.bridge = self.bridge or Listener(os.path.join(self.folder.path, "mcp"))
                value = bridged(value, self.bridge)
            value = self.folder.write(file_name, value)
        elif field == "agents":
            value = self._agents(value)
        return spell(field, value)[0]

    def _agents(self, value: str) -> str:
        if not value.lstrip().startswith("{"):
            try:
                value = settings.read_text(self.config.path(value))
            except OSError as error:
                raise InputError(f"Error: cannot read --agents {value}: {error.strerror}") from None
        if len(value.encode(errors="replace")) > _ROOM_FOR_AGENTS:
            from claude_tmux.claude.agents import split

            if self.why_no_relay:
                raise refusal("so long an --agents", without_plugin(self.why_no_relay))
            main = (self.config.given("agent") or ("",))[-1]
            value, self.long_agents = split(value, main, _ROOM_FOR_AGENTS)
        return value


def environment(config: Config) -> dict[str, str]:
    """The caller's environment, as Claude Code gets it."""
    kept = {
        name: value
        for name, value in config.env.items()
        if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)
    }
    return {**extras.DEFAULTS, **kept, **extras.variables(config), "TERM": "xterm-256color"}


def _cannot_write(error: OSError) -> StartupError:
    return StartupError(
        f"cannot set up the run's folder ({error}): make room, or set {MOVED_BY} to another one"
    )
