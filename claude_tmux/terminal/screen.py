"""Turns a program's output into the text that a person would see."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pyte

# Control strings (OSC, DCS, SOS, PM, APC) never move the cursor, and pyte prints some of them.
_STRING = r"\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?"
_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]?|\x1b[ -/]*[0-~]?"
# The ones that place or erase text. pyte mistakes private ones, such as kitty's, for others.
_LAYOUT = r"\x1b\[(?:[0-9]*[@A-GJ-MPSTXade]|[0-9]*(?:;[0-9]*)?[Hfr]|\?7[hl])|\x1b[78DEMc]"
# pyte has one screen, so a switch to the other is best shown as a blank one.
_SWITCH_SCREEN = r"\x1b\[\?(?:47|1047|1049)[hl]"
_CLEAR = "\x1b[2J\x1b[H"
# pyte takes a C1 control for the start of a sequence, and drops all text after the others.
_INVISIBLE = "[\x80-\x9f\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]"
_SCROLL = r"\x1b\[([0-9]{0,4})([ST])"


def render(data: bytes, size: tuple[int, int]) -> str:
    """The screen after `data`, without trailing blanks. `data` may start or stop anywhere."""
    import re

    import pyte

    text = data.decode(errors="replace")
    text = re.sub(_SWITCH_SCREEN, _CLEAR, text)
    text = re.sub(f"({_LAYOUT})|{_STRING}|{_SEQUENCE}|{_INVISIBLE}", r"\1", text)

    screen = pyte.Screen(*size)
    stream = pyte.Stream(screen)
    for piece in re.split("(?=\x1b)", text):
        if scroll := re.match(_SCROLL, piece):
            _scroll(screen, int(scroll[1] or 1), up=scroll[2] == "S")
        try:
            stream.feed(piece)
        except (LookupError, TypeError, UnboundLocalError, ValueError):
            pass  # pyte trips on odd parameters, and resets its parser: only this piece is lost

    # Not `screen.display`, which fails on a wide character that is half overwritten.
    rows = (screen.buffer[y] for y in range(screen.lines))
    lines = ("".join(row[x].data for x in range(screen.columns)).rstrip() for row in rows)
    return "\n".join(lines).rstrip()


def _scroll(screen: pyte.Screen, count: int, *, up: bool) -> None:
    """SU and SD, which pyte ignores."""
    top, bottom = screen.margins or (0, screen.lines - 1)
    row = screen.cursor.y
    screen.cursor.y, step = (bottom, screen.index) if up else (top, screen.reverse_index)
    for _ in range(min(count, screen.lines)):
        step()
    screen.cursor.y = row
