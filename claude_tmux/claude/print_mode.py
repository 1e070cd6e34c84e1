"""Asking `claude -p` what interactive Claude Code tells no plugin, such as the models on offer.

It gets no prompt, hook, agent or MCP server, so it makes no request. All of this blocks.
"""

from __future__ import annotations

import json
import subprocess
import threading
from contextlib import closing
from typing import Any

from claude_tmux.argv import spell
from claude_tmux.claude import settings
from claude_tmux.config import Config
from claude_tmux.errors import ControlError, StartupError
from claude_tmux.names import SETTINGS_FILE
from claude_tmux.registry import GRACE
from claude_tmux.registry.folder import RunFolder

INERT = {"disableAllHooks": True, "agent": ""}
_PATIENCE = 30  # seconds
_ALWAYS = ("print", "verbose", "no_session_persistence", "strict_mcp_config")
_FOR_SETTINGS = ("bare", "safe_mode", "restricted", "setting_sources")
_FOR_ANSWERS = ("model", "effort", "add_dirs", "plugin_dir", "disable_slash_commands")
_STARTS_A_TURN = "CLAUDE_CODE_RESUME_INTERRUPTED_TURN"


def asked_alone(config: Config, claude: str, env: dict[str, str], subtype: str) -> dict[str, Any]:
    """The answer to one request, before there is a run."""
    try:
        with (
            closing(RunFolder(config.env, config.cwd)) as folder,
            closing(PrintMode(config.without_flags("agents"), claude, env, folder)) as print_mode,
        ):
            return print_mode.ask({"subtype": subtype})[0]
    except (ControlError, OSError) as error:
        raise StartupError(f"cannot learn Claude Code's settings: {error}") from None


class PrintMode:
    def __init__(self, config: Config, claude: str, env: dict[str, str], folder: RunFolder) -> None:
        self._config, self._claude, self._folder = config, claude, folder
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._closed = False
        self._env = {name: value for name, value in env.items() if name != _STARTS_A_TURN}

    def ask(self, *requests: dict[str, Any], **flags: str) -> list[dict[str, Any]]:
        """The answers to control requests. Its refusal of one, or of a flag, is a ControlError."""
        argv = [word for field in _ALWAYS for word in spell(field)]
        argv += [*spell("input_format", "stream-json"), *spell("output_format", "stream-json")]
        argv += self._given(*_FOR_ANSWERS)
        if flags:  # a conversation may end in a deferred call, which must find no tool
            argv += [word for pair in (flags | {"tools": ""}).items() for word in spell(*pair)]
        lines = (
            json.dumps({"type": "control_request", "request_id": str(n), "request": request})
            for n, request in enumerate(requests)
        )
        stdout, stderr = self._run(argv, "".join(f"{line}\n" for line in lines))
        said = [json.loads(line) for line in stdout.splitlines() if line.startswith(b"{")]
        answers = {m["response"]["request_id"]: m["response"] for m in said if "response" in m}
        if len(answers) < len(requests):
            raise ControlError(stderr.decode(errors="replace").strip() or "it did not answer")
        for answer in answers.values():
            if answer["subtype"] == "error":
                raise ControlError(answer["error"])
        return [answers[str(n)].get("response", {}) for n in range(len(requests))]

    def key_source(self) -> str | None:
        """Where the API key comes from, as `system/init` names it. We never see the key."""
        try:
            status = json.loads(self._run(["auth", "status", "--json"])[0])
            return str(status.get("apiKeySource", "none"))
        except (ControlError, ValueError):
            return None

    def close(self) -> None:
        """End those that are still running."""
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.terminate()
            try:
                process.wait(GRACE)
            except subprocess.TimeoutExpired:
                process.kill()

    def _given(self, *fields: str) -> list[str]:
        given = {field: self._config.given(field) for field in fields}
        return [
            w
            for field, values in given.items()
            if values is not None
            for w in spell(field, *values)
        ]

    def _run(self, argv: list[str], stdin: str = "") -> tuple[bytes, bytes]:
        """Its stdout and stderr."""
        try:
            with self._lock:
                if self._closed:
                    raise ControlError("the run is over")
                files = self._files(with_agents=bool(stdin))
                process = subprocess.Popen(
                    [self._claude, *files, *self._given(*_FOR_SETTINGS), *argv],
                    env=self._env,
                    cwd=self._config.cwd,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                )
                self._processes.append(process)
            return process.communicate(stdin.encode(), _PATIENCE)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ControlError(f"cannot ask Claude Code: {error}") from None

    def _files(self, with_agents: bool) -> list[str]:
        """The flags whose values go in files, since anyone can read a command line."""
        inert = json.dumps(settings.callers(self._config) | INERT)
        flags = spell("settings", self._folder.write(f"inert-{SETTINGS_FILE}", inert))
        for agents in (self._config.given("agents") or ())[-1:] if with_agents else ():
            is_inline = settings.is_inline(agents)
            flags += spell("agents", self._folder.write("agents", agents) if is_inline else agents)
        return flags
