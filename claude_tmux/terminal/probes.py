"""Answers the questions that a program, or ConPTY itself, puts to its terminal.

This is csrc/probe.c for where nothing is compiled. Its header explains each probe, and
a test holds the two to the same answers.
"""

from __future__ import annotations

import re

CSI = "\x1b["
CELL_WIDTH, CELL_HEIGHT = 8, 16

_START = r"\x1b\[([ -?]{0,12}"  # longer than any probe
_SEQUENCE = re.compile(_START + "[@-~])")
_UNFINISHED = re.compile(rf"(?:\x1b|{_START}))\Z")
_MODE_QUERY = re.compile(r"\?([0-9]+)\$p")


class ProbeScanner:
    """Finds probes in a stream of output, however it is split."""

    def __init__(self, size: tuple[int, int]) -> None:
        columns, rows = size
        self._unfinished = ""
        self._answers = {
            **dict.fromkeys(("c", "0c"), f"{CSI}?62;22c"),
            **dict.fromkeys((">c", ">0c"), f"{CSI}>1;10;0c"),
            **dict.fromkeys((">q", ">0q"), "\x1bP>|claude-tmux\x1b\\"),
            "5n": f"{CSI}0n",
            "6n": f"{CSI}1;1R",
            "?6n": f"{CSI}?1;1R",
            "14t": f"{CSI}4;{rows * CELL_HEIGHT};{columns * CELL_WIDTH}t",
            "16t": f"{CSI}6;{CELL_HEIGHT};{CELL_WIDTH}t",
            "18t": f"{CSI}8;{rows};{columns}t",
        }

    def scan(self, output: str) -> str:
        """The answers to the probes that end in this next piece of output."""
        output = self._unfinished + output
        unfinished = _UNFINISHED.search(output)
        self._unfinished = unfinished[0] if unfinished else ""
        return "".join(map(self._answer, _SEQUENCE.findall(output)))

    def _answer(self, sequence: str) -> str:
        if query := _MODE_QUERY.fullmatch(sequence):
            return f"{CSI}?{query[1]};0$y"
        return self._answers.get(sequence, "")
