"""What every terminal does: host one program, take keys, keep recent output, report the exit.

A terminal knows nothing of Claude Code. Spawning is synchronous and imports next to nothing,
so that the program boots while the caller is still loading asyncio.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Key = Literal["enter", "up", "down", "escape"]

SCROLLBACK = 256 * 1024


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


class Terminal(ABC):
    """A running program. The constructor spawns it, or raises `StartupError`.

    The program does not outlive this process, however this process ends.
    """

    @property
    @abstractmethod
    def pid(self) -> int:
        """The program's own process id."""

    @abstractmethod
    def press(self, key: Key) -> None:
        """Press one key. There is no way to type text, on purpose."""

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
