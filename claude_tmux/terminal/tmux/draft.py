"""A line that a watcher types. tmux's own prompt would take a `%2` in it for a placeholder."""

from __future__ import annotations

import re

_KEY = re.compile(rb"\x1b\[200~(.*?)(?:\x1b\[201~|\Z)|\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)|.", re.DOTALL)


class Draft:
    def __init__(self) -> None:
        self.is_entered = self.is_cancelled = False
        self._typed = b""
        self._is_pasting = False  # a paste may come in pieces

    @property
    def text(self) -> str:
        return self._typed.decode(errors="replace")

    def take(self, keys: bytes) -> None:
        for found in _KEY.finditer(b"\x1b[200~" * self._is_pasting + keys):
            key = found[0]
            if found[1] is not None:
                self._typed += found[1].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                self._is_pasting = not key.endswith(b"\x1b[201~")
            elif key in (b"\r", b"\x1b", b"\x03"):
                self.is_entered, self.is_cancelled = key == b"\r", key != b"\r"
                return
            elif key in (b"\x7f", b"\b"):
                self._typed = self.text[:-1].encode()
            elif key == b"\x15":  # Ctrl-U
                self._typed = b""
            elif key >= b" ":
                self._typed += key
