"""Draws docs/watch.svg: what a real tmux client shows of a real run, with a scripted model.

Run `python docs/picture.py`, with the `dev` extra and tmux installed.
"""

from __future__ import annotations

import fcntl
import os
import re
import struct
import sys
import termios
from html import escape
from itertools import groupby
from pathlib import Path

import pyte

from claude_tmux import testing
from claude_tmux.testing import Reply, ToolUse
from claude_tmux.testing.script import Step

COLUMNS, ROWS = 100, 29
WIDTH, HEIGHT, MARGIN = 8.4, 18, 12  # pixels
INK, PAPER = "e6edf3", "0d1117"
NAMED = {"black": PAPER, "green": "3fb950", "red": "f85149", "white": INK}
RARE_GLYPHS = str.maketrans("⎿⏵", "└▸")  # which few fonts have

EDIT = {"file_path": "stats.py", "old_string": "(len(xs) - 1)", "new_string": "len(xs)"}
SCRIPT: list[Step] = [
    ToolUse("Read", {"file_path": "stats.py"}),
    Reply("The mean divides by one too few.", ToolUse("Edit", EDIT), input_tokens=30_000),
    Reply("Running the tests again.", ToolUse("Bash", {"command": "pytest -q"})),
]
LAST_WORDS = ("Do you want to proceed?", "allow Bash(pytest -q)?", "keyboard is yours", " $0.1")


def watch() -> pyte.Screen:
    with testing.StandIn(*SCRIPT) as api, testing.Home(api.url) as home:
        home.write("stats.py", "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n")
        flags = ("--detach", "--ask", "--name=tests", "--permission-mode=acceptEdits")
        command = testing.Command(home, sys.executable, "-m", "claude_tmux")
        command("fix the failing tests", f"--size={COLUMNS}x{ROWS - 2}", *flags)
        api.wait_for_requests(len(SCRIPT))

        ours, theirs = os.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        env = {"TERM": "screen-256color"}
        client = command.start("--attach", "tests", env=env, stdin=theirs, stdout=theirs)
        screen = pyte.Screen(COLUMNS, ROWS)
        stream = pyte.ByteStream(screen)
        while not all(text in str(screen.display) for text in LAST_WORDS):
            output = re.sub(rb"\x1b\[[>?][0-9;]*[a-z]", b"", os.read(ours, 65536))
            stream.feed(re.sub(rb"\x1b\[(\d*)S", _scroll, output))
        command("--stop", "tests")
        testing.finish(client)
    return screen


def _scroll(found: re.Match[bytes]) -> bytes:
    """pyte lacks this sequence, so go to the foot of the pane and feed lines."""
    return b"\x1b7\x1b[%d;1H%b\x1b8" % (ROWS - 2, b"\n" * int(found[1] or 1))


def draw(screen: pyte.Screen) -> str:
    def colour(name: str, default: str) -> str:
        return "#" + (name if re.fullmatch("[0-9a-f]{6}", name) else NAMED.get(name, default))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" '
        f'height="{ROWS * HEIGHT + 2 * MARGIN}" font-size="14" xml:space="preserve" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        f'<rect width="100%" height="100%" rx="6" fill="#{PAPER}"/>',
    ]
    for row in range(ROWS):
        cells, x, y = (
            [screen.buffer[row][n] for n in range(COLUMNS)],
            MARGIN + 0.0,
            MARGIN + row * HEIGHT,
        )
        for (fg, bg, bold), run in groupby(cells, lambda cell: (cell.fg, cell.bg, cell.bold)):
            text = "".join(cell.data or " " for cell in run).translate(RARE_GLYPHS)
            width = len(text) * WIDTH
            if bg != "default":
                box = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="{HEIGHT}"'
                parts.append(f'<rect {box} fill="{colour(bg, PAPER)}"/>')
            if text.strip():
                place = f'x="{x:.1f}" y="{y + 14}" textLength="{width:.1f}"'
                style = f'fill="{colour(fg, INK)}"' + ' font-weight="bold"' * bold
                parts.append(f"<text {place} {style}>{escape(text)}</text>")
            x += width
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    testing.isolate_network()
    Path(__file__).with_name("watch.svg").write_text(draw(watch()), encoding="utf-8")
