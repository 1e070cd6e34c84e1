"""Running a command in a throwaway home."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from typing import Any

from claude_tmux.testing.home import Home

Argument = str | os.PathLike[str]


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The lines of `json` or `stream-json` output."""
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def result(self) -> dict[str, Any]:
        """The last `result` message."""
        return [message for message in self.messages if message["type"] == "result"][-1]


class Command:
    """`argv`, run in the home's project and environment. `env` adds to that environment."""

    def __init__(self, home: Home, *argv: Argument) -> None:
        self.home = home
        self.argv = argv

    def __call__(
        self, *args: Argument, stdin: str | bytes = b"", timeout: float = 90, **popen: Any
    ) -> Finished:
        """Run it to its end."""
        process = self.start(*args, **{"stdin": subprocess.PIPE, **popen})
        return finish(process, stdin.encode() if isinstance(stdin, str) else stdin, timeout)

    def start(
        self, *args: Argument, env: dict[str, str] | None = None, **popen: Any
    ) -> subprocess.Popen[bytes]:
        """Start it, with pipes for its output. Pass the process to `finish`."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.argv, *args],
            env={**self.home.env, **(env or {})},
            **{"cwd": self.home.project, **pipes, **popen},
        )


def finish(
    process: subprocess.Popen[bytes], stdin: bytes | None = None, timeout: float = 90
) -> Finished:
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except BaseException:
            process.kill()
            raise
    return Finished(process.returncode, (stdout or b"").decode(), (stderr or b"").decode())
