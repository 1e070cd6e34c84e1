"""Asking `claude -p` what interactive Claude Code tells no plugin, such as the models on offer.

It gets no prompt, hook, agent or MCP server, so it makes no request. All of this blocks.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from typing import Any

from claude_tmux.argv import spell
from claude_tmux.claude import settings
from claude_tmux.config import Config
from claude_tmux.errors import ControlError
from claude_tmux.names import SETTINGS_FILE

INERT = {"disableAllHooks": True, "agent": ""}
_PATIENCE = 30  # seconds
_ALWAYS = ("print", "verbose", "no_session_persistence", "strict_mcp_config")
_FOR_SETTINGS = ("bare", "safe_mode", "restricted", "setting_sources")
_FOR_ANSWERS = ("model", "effort", "add_dirs", "plugin_dir", "disable_slash_commands")
_STARTS_A_TURN = "CLAUDE_CODE_RESUME_INTERRUPTED_TURN"


class PrintMode:
    def __init__(self, config: Config, claude: str, env: dict[str, str]) -> None:
        self._config, self._claude = config, claude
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
        done = self._run(argv, "".join(f"{line}\n" for line in lines))
        said = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
        answers = {m["response"]["request_id"]: m["response"] for m in said if "response" in m}
        if len(answers) < len(requests):
            raise ControlError(done.stderr.decode(errors="replace").strip() or "it did not answer")
        for answer in answers.values():
            if answer["subtype"] == "error":
                raise ControlError(answer["error"])
        return [answers[str(n)].get("response", {}) for n in range(len(requests))]

    def key_source(self) -> str | None:
        """Where the API key comes from, as `system/init` names it. We never see the key."""
        try:
            status = json.loads(self._run(["auth", "status", "--json"]).stdout)
            return str(status.get("apiKeySource", "none"))
        except (ControlError, ValueError):
            return None

    def _given(self, *fields: str) -> list[str]:
        given = {field: self._config.given(field) for field in fields}
        return [
            w
            for field, values in given.items()
            if values is not None
            for w in spell(field, *values)
        ]

    def _run(self, argv: list[str], stdin: str = "") -> subprocess.CompletedProcess[bytes]:
        config, files = (
            self._config,
            {"settings": json.dumps(settings.callers(self._config) | INERT)},
        )
        if stdin and (agents := config.given("agents")):
            is_inline = settings.is_inline(agents[-1])
            files["agents"] = (
                agents[-1] if is_inline else settings.read_text(config.path(agents[-1]))
            )
        try:
            with tempfile.TemporaryDirectory() as folder:  # anyone can read a command line
                first = []
                for field, text in files.items():
                    with open(
                        path := os.path.join(
                            folder, SETTINGS_FILE if field == "settings" else field
                        ),
                        "wb",
                    ) as file:
                        file.write(text.encode(errors="replace"))
                    first += spell(field, path)
                return subprocess.run(
                    [self._claude, *first, *self._given(*_FOR_SETTINGS), *argv],
                    input=stdin.encode(),
                    env=self._env,
                    cwd=config.cwd,
                    capture_output=True,
                    timeout=_PATIENCE,
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ControlError(f"cannot ask Claude Code: {error}") from None
