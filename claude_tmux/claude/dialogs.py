"""The dialogs that interactive Claude Code may open, and what we do about each.

Others are kept from opening by our settings. A key is pressed only in a dialog from the table,
and Enter only once the cursor is seen on the right choice.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from claude_tmux.claude.screen import plain, redact, shown
from claude_tmux.errors import StartupError
from claude_tmux.names import SETTINGS_FILE
from claude_tmux.terminal import Terminal
from claude_tmux.waiting import first


class Dialog(NamedTuple):
    title: str
    choice: str | None = None  # None if there is nothing to choose
    question: str | None = None  # for the user, since Claude Code saves the answer for good
    saved_as: str = ""  # the answer's field in `state_file.Project`
    warns: bool = False


_TRUST = ("trust the folder {cwd}", "has_trust_dialog_accepted")
_SET_UP = "complete its first-run set-up"

DIALOGS = [
    Dialog("Choose the text style", question=_SET_UP),
    Dialog("Security notes:", question=_SET_UP),
    Dialog("Do you want to use this API key?", "Yes", question="use ANTHROPIC_API_KEY"),
    Dialog("Trust this folder?", "Yes", *_TRUST),
    Dialog("Trust this repository?", "Yes", *_TRUST),
    Dialog("Quick safety check", "Yes", *_TRUST),  # 2.1.200
    Dialog(
        "Allow external CLAUDE.md file imports?",
        "Yes",
        "let CLAUDE.md import files from outside {cwd}",
        "has_claude_md_external_includes_approved",
    ),
    # Print mode skips what is wrong in a settings file, with a warning.
    Dialog("Settings Error", "Continue without", warns=True),
    Dialog("Settings Warning", "Continue", warns=True),
    # The caller named the folder, and the answer lasts for one session.
    Dialog("Your answer holds for this session", "Yes"),
    # Print mode keeps the model that the user has pinned.
    Dialog("Currently pinned:", "No"),
]

_CANCELLED = ("sandbox request", "input needed")  # the second is an MCP server's question
_CLASSIFIER_NOTICE = "We're changing auto mode to no longer charge for classifier requests"
_ESCAPES = re.compile(r"(?i)esc to cancel|\(esc\)")
_LIMIT_MENU = "/rate-limit-options"
_LOGIN = "Select login method"
_PROMPT_BOX = re.compile(r"shift\+tab ?to ?cycle|for ?shortcuts")
_FOOTER = re.compile(r"(?i)enter ?to ?(confirm|continue|select)")
_CURSOR = re.compile(r"(?m)^\W*?❯ +(?:\d\. )?(.*)")
# For its first 0.15 s a dialog ignores Enter, and then puts the cursor back where it began
# (2.1.358). Nothing shows that this is over.
_SETTLED = 0.3


async def dialogs(terminal: Terminal, on_output: Callable[[], object]) -> AsyncIterator[Dialog]:
    """Each dialog as it opens. It must be answered before the next is asked for."""
    while True:
        await changed(terminal)
        on_output()
        text = plain(terminal.output())
        # Rendering is slow, and most starts need none.
        if _FOOTER.search(text) or _LOGIN.replace(" ", "") in text.replace(" ", ""):
            while dialog := _open_dialog(terminal):
                yield dialog


async def dismiss(terminal: Terminal, waiting_for: str, warn: Callable[[str], None]) -> None:
    """Do what print mode does about a dialog in mid-run, if we know it. Only a key closes one."""
    # It is drawn later than it is reported, if a key was pressed a moment ago.
    await _until(terminal, lambda: bool(_ESCAPES.search(terminal.screen()[-300:])))
    await asyncio.sleep(_SETTLED)
    if waiting_for in _CANCELLED:
        terminal.press("escape")
    elif _CLASSIFIER_NOTICE in " ".join(terminal.screen().split()):
        warn(
            f"{_CLASSIFIER_NOTICE}: see https://code.claude.com/docs/en/auto-mode-classifier-billing"
        )
        terminal.press("enter")


async def changed(terminal: Terminal) -> None:
    """Wait for new output. Once the program has ended there is none, and others report that."""
    await terminal.changed()
    await asyncio.sleep(0)


def _open_dialog(terminal: Terminal) -> Dialog | None:
    screen = terminal.screen()
    if _LOGIN in screen and "Welcome to Claude Code" in screen:
        raise StartupError("Claude Code is not logged in: run `claude`, or set ANTHROPIC_API_KEY")
    # A resumed conversation may quote a dialog, but it has the prompt box at the bottom.
    if not _FOOTER.search(screen.rpartition("\n")[2]):
        return None
    words = " ".join(screen.split())  # a title may wrap
    if known := [dialog for dialog in DIALOGS if dialog.title in words]:
        return max(known, key=lambda dialog: words.rindex(dialog.title))
    if _PROMPT_BOX.search(plain(terminal.output())) or _LIMIT_MENU in screen:
        return None  # the start-up is over, and it may be that the turn is too
    raise StartupError(
        "Claude Code opened a dialog that we do not know, so we pressed nothing. "
        f"Run `claude` in this folder once to answer it:{shown(terminal)}"
    )


def warning(screen: str, dialog: Dialog) -> str:
    """What a dialog says between its title and its choices."""
    text = screen.rpartition(dialog.title)[2].partition("❯")[0]
    said = redact(f"{dialog.title}: {' '.join(text.split())}")
    # Ours would be skipped along with the caller's, and Claude Code would start in auto mode.
    if dialog.title == "Settings Error" and SETTINGS_FILE in "".join(text.split()):
        raise StartupError(f"Claude Code refuses what --settings holds. {said}")
    return said


async def point_at_choice(terminal: Terminal, dialog: Dialog) -> None:
    if dialog.choice:
        await _until(terminal, lambda: bool(_cursor(terminal)))
        await _settle(terminal)
        while [label.startswith(dialog.choice) for label in _cursor(terminal)] != [True]:
            await _move_down(terminal)


async def confirm(terminal: Terminal, dialog: Dialog) -> None:
    chosen = _cursor(terminal)
    terminal.press("enter")
    # The next dialog may be another of the same kind.
    await _until(terminal, lambda: (_open_dialog(terminal), _cursor(terminal)) != (dialog, chosen))


async def _settle(terminal: Terminal) -> None:
    """Wait until the dialog takes keys for good, and none of ours is still on its way.

    A still screen proves nothing, since Claude Code may be paused. So we see the cursor go round,
    and then stay where it began. From there it cannot be put back.
    """
    start = _cursor(terminal)
    while True:
        await first(_move_down(terminal), asyncio.sleep(_SETTLED))
        if _cursor(terminal) != start:
            while _cursor(terminal) != start:
                await first(_move_down(terminal), asyncio.sleep(_SETTLED))
            await asyncio.sleep(_SETTLED)
            if _cursor(terminal) == start:
                return


async def _move_down(terminal: Terminal) -> None:
    before = _cursor(terminal)
    terminal.press("down")
    await _until(terminal, lambda: _cursor(terminal) not in ([], before))


def _cursor(terminal: Terminal) -> list[str]:
    """The choice under the cursor, if any. A paused Claude Code draws the dialog again, below."""
    return _CURSOR.findall(terminal.screen())[-1:]


async def _until(terminal: Terminal, condition: Callable[[], bool]) -> None:
    while not condition():
        await changed(terminal)
