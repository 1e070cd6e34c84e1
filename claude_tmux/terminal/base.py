"""What every terminal does: host one program, take keys, keep recent output, report the exit.

A terminal knows nothing of Claude Code. Spawning is synchronous and imports next to nothing,
so that the program boots while the caller is still loading asyncio.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod

from claude_tmux.errors import StartupError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Key = Literal["enter", "ctrl+enter", "escape", "down", "shift+tab", "ctrl+x ctrl+s"]

SCROLLBACK = 256 * 1024

KEYS: dict[Key, bytes] = {
    "enter": b"\r",
    "ctrl+enter": b"\x1b[13;5u",
    "escape": b"\x1b",
    "down": b"\x1b[B",
    "shift+tab": b"\x1b[Z",
    "ctrl+x ctrl+s": b"\x18\x13",
}


class Program:
    """What to run, and where. `env` is the whole environment: nothing is inherited."""

    def __init__(
        self,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        *,
        size: tuple[int, int] = (120, 40),
        stdin: str | None = None,
        raw_log: str | None = None,
    ) -> None:
        self.argv = argv  # argv[0] is an absolute path
        self.env = env
        self.cwd = cwd
        self.size = size  # columns, rows
        self.stdin = stdin  # a file to read in place of the keyboard
        self.raw_log = raw_log  # gets a copy of all output; only its owner can read it

    def failure(self, step: str, reason: str | None) -> StartupError:
        """The error for a step of spawning that the system refused."""
        action = {
            "pty": "open a terminal",
            "log": f"write the raw log {self.raw_log}",
            "stdin": f"read {self.stdin}",
            "cwd": f"enter the folder {self.cwd}",
            "exec": f"run {self.argv[0]}",
        }[step]
        return StartupError(f"cannot {action}: {reason}")


class Terminal(ABC):
    """A running program. The constructor spawns it, or raises `StartupError`.

    The program does not outlive this process, however this process ends.
    """

    @property
    @abstractmethod
    def pid(self) -> int:
        """The program's own process id."""

    def press(self, key: Key) -> None:
        """Press one key. There is no way to type text, on purpose."""
        self._send(KEYS[key])

    def paste_path(self, path: str) -> None:
        """Paste the path of a file of ours, as dropping it on the window would."""
        if not (os.path.isabs(path) and path.isprintable()):
            raise ValueError(f"{path!r} is not safe to paste")
        self._send(b"\x1b[200~%b\x1b[201~" % path.encode())

    @abstractmethod
    def _send(self, keys: bytes) -> None: ...

    @abstractmethod
    def output(self) -> bytes:
        """The last `SCROLLBACK` bytes that the program wrote."""

    @abstractmethod
    def screen(self) -> str:
        """What a person would see now. Much slower than `output`."""

    @abstractmethod
    async def changed(self) -> None:
        """Wait until there is output that came after the last call, or the program has ended."""

    @abstractmethod
    async def wait(self) -> int:
        """Wait for the program's exit code, negative for a signal. Any number may wait."""

    @abstractmethod
    def terminate(self) -> None:
        """Ask the program to end, giving it the chance to save its work."""

    @abstractmethod
    def close(self) -> None:
        """Kill the program if it still runs, reap it and free everything. Idempotent."""
