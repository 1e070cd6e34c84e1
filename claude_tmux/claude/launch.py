"""Starting Claude Code. This is synchronous and light: all else loads while Claude Code boots."""

from __future__ import annotations

import os
import time

from claude_tmux import flags
from claude_tmux.claude import extras, fallback, history, modes, settings
from claude_tmux.claude.program import find_claude
from claude_tmux.errors import InputError, StartupError
from claude_tmux.names import new_id
from claude_tmux.options import Options
from claude_tmux.runs import MARK
from claude_tmux.runs.folder import RunFolder
from claude_tmux.sockets import Listener
from claude_tmux.terminal import Program, Terminal, Watch, spawn

PLUGIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "plugin")

# These describe the Claude Code or the terminal that the caller runs in, which is not ours.
_DROPPED = {
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID"),
    *(flag.variable for flag in flags.SETTINGS),
}
_DROPPED_PREFIXES = ("CLAUDE_CODE_MESSAGING_", "CLAUDE_TMUX_RELAY")

_MAY_BYPASS = "--allow-dangerously-skip-permissions"

# Anyone can read a command line, and it holds only so much.
_AS_FILE = {
    "--system-prompt": "--system-prompt-file",
    "--append-system-prompt": "--append-system-prompt-file",
}


class Launch:
    """A Claude Code that is booting, with what it needs from us. `Session` adopts it.

    Where plugins cannot load, `why_no_relay` says why. The prompt is then Claude Code's
    standard input, so nothing runs until `start_with` has it.
    """

    def __init__(self, options: Options, why_no_relay: str | None = None) -> None:
        self.started = time.time()
        self.options = options
        self.claude = find_claude(options)
        self.why_no_relay = why_no_relay or fallback.why_no_relay(options)
        if self.why_no_relay:
            self.mode = modes.asked(options, self.claude, environment(options))
            fallback.check_options(options, self.mode, self.why_no_relay)
        else:
            self.mode = modes.guessed(options)
        # Bypass mode on offer undoes plan mode, so there it stays only for an answer to choose.
        is_wanted = self.mode != "plan" or bool(options.prompt_tool)
        self.may_bypass = self.mode == modes.BYPASS or (_MAY_BYPASS in options and is_wanted)
        self.resumed = history.resumed_id(options)
        continues = self.resumed if "--fork-session" not in options else None
        self.session_id = options.get("--session-id") or continues or new_id()
        self.terminal: Terminal | None = None
        self.listener: Listener | None = None
        self.bridge: Listener | None = None
        try:
            self.folder = RunFolder(options.env, options.cwd)
        except OSError as error:
            raise _cannot_write(error) from None
        self.debug_log = os.path.join(self.folder.path, "debug")
        if not self.why_no_relay:
            self._start(None)

    def start_with(self, prompt: str) -> None:
        self._start(prompt)

    def close(self) -> None:
        """Free everything, killing Claude Code if it still runs."""
        if self.terminal:
            self.terminal.close()
        for listener in filter(None, (self.listener, self.bridge)):
            listener.socket.close()
        self.folder.close()

    def _start(self, prompt: str | None) -> None:
        try:
            self.terminal = self._spawn(prompt)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise _cannot_write(error) from None
            raise

    def _spawn(self, prompt: str | None) -> Terminal:
        options, folder = self.options, self.folder
        env = {**environment(options), MARK: folder.name}
        if prompt is None:
            self.listener = Listener(os.path.join(folder.path, "relay"))
            env["CLAUDE_TMUX_RELAY"] = f"{self.listener.token} {self.listener.address}"
            options, link = self._in_its_mode(options), [f"--plugin-dir={PLUGIN}"]
        else:
            options, link = fallback.failing_closed(options, self.mode), []
        link.append(f"--debug-file={self.debug_log}")
        content = extras.settings_file(options, self.mode)
        # On Windows, in a folder that is not yet trusted, 2.1.358 wants this flag to come first.
        ours = f"--settings={folder.write(extras.FILE_NAME, content)}"
        program = Program(
            [self.claude, ours, *link, *self._conversation_flags(), *self._passed_flags(options)],
            env,
            options.cwd,
            size=flags.size(options.get("--size", "120x40")),
            stdin=None if prompt is None else folder.write("prompt", prompt.encode()),
            raw_log=options.get("--raw-log") or None,
        )
        watch = Watch(folder.name, options.cwd, folder.lock) if "--watch" in options else None
        return spawn(options.get("--backend", "auto"), program, watch)

    def _in_its_mode(self, options: Options) -> Options:
        changes: dict[str, list[str] | None] = {}
        is_open = "--permission-mode" not in options
        if is_open and (self.resumed or self.mode in modes.WITH_CLASSIFIER):
            changes["--permission-mode"] = [self.mode]
        if not self.may_bypass:
            changes[_MAY_BYPASS] = None
        return options.changed(changes)

    def _conversation_flags(self) -> list[str]:
        argv = [f"--resume={self.resumed}"] if self.resumed else []
        if self.resumed and "--fork-session" in self.options:
            argv.append("--fork-session")
        if self.session_id != self.resumed:
            argv.append(f"--session-id={self.session_id}")
        return argv

    def _passed_flags(self, options: Options) -> list[str]:
        argv: list[str] = []
        for name, values in options.flags.items():
            if flags.FLAGS[name].role == flags.CLAUDE:
                argv += [self._spell(name, *each) for each in enumerate(values)] or [name]
        return argv + options.unknown

    def _spell(self, name: str, index: int, value: str) -> str:
        """One flag with one value, joined so that neither can be read as anything else."""
        file_name = f"{name[2:]}-{index}"
        if name in _AS_FILE and value and _AS_FILE[name] not in self.options:
            name, value = _AS_FILE[name], self.folder.write(file_name, value)
        elif name == "--mcp-config" and settings.is_inline(value):
            if '"sdk"' in value:
                from claude_tmux.claude.bridge import bridged

                self.bridge = self.bridge or Listener(os.path.join(self.folder.path, "mcp"))
                value = bridged(value, self.bridge)
            value = self.folder.write(file_name, value)
        elif name == "--agents" and not value.lstrip().startswith("{"):
            try:
                value = settings.read_text(self.options.path(value))
            except OSError as error:
                raise InputError(f"Error: cannot read --agents {value}: {error.strerror}") from None
        return f"{name}={value}"


def environment(options: Options) -> dict[str, str]:
    """The caller's environment, as Claude Code gets it."""
    kept = {
        name: value
        for name, value in options.env.items()
        if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)
    }
    return {**extras.DEFAULTS, **kept, **extras.variables(options), "TERM": "xterm-256color"}


def _cannot_write(error: OSError) -> StartupError:
    return StartupError(
        f"cannot set up the run's folder ({error}): make room, or set TMUX_TMPDIR to another one"
    )
