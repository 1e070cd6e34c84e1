"""The dialogs that interactive Claude Code may open as it starts, and what we do about each.

Others are kept from opening by our settings. A key is pressed only in a dialog from the table,
and Enter only once the cursor is seen on the right choice.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Protocol

from claude_tmux.claude import settings
from claude_tmux.claude.screen import plain, redact, shown
from claude_tmux.errors import StartupError
from claude_tmux.terminal import Terminal

if TYPE_CHECKING:
    from claude_tmux.terminal.base import Key


class User(Protocol):
    async def consent(self, question: str) -> None:
        """Raise, unless the user says yes."""

    def warn(self, text: str) -> None: ...


class Dialog(NamedTuple):
    title: str
    choice: str | None = None  # None if there is nothing to choose
    question: str | None = None  # for the user, since Claude Code saves the answer for good


_TRUST = "trust the folder {cwd}"
_SET_UP = "complete its first-run set-up"

DIALOGS = [
    Dialog("Choose the text style", question=_SET_UP),
    Dialog("Security notes:", question=_SET_UP),
    Dialog("Do you want to use this API key?", "Yes", question="use ANTHROPIC_API_KEY"),
    Dialog("Trust this folder?", "Yes", _TRUST),
    Dialog("Trust this repository?", "Yes", _TRUST),
    Dialog("Quick safety check", "Yes", _TRUST),  # 2.1.200
    Dialog(
        "Allow external CLAUDE.md file imports?",
        "Yes",
        "let CLAUDE.md import files from outside {cwd}",
    ),
    # Print mode skips what is wrong in a settings file, with a warning.
    Dialog("Settings Error", "Continue without"),
    Dialog("Settings Warning", "Continue"),
]

_LOGIN = "Select login method"
_PROMPT_BOX = re.compile(r"shift\+tab ?to ?cycle|for ?shortcuts")
_FOOTER = re.compile(r"(?i)enter ?to ?(confirm|continue|select)")
_CURSOR = re.compile(r"(?m)^\W*?❯ +(?:\d\. )?(.*)")
# For its first 0.15 s a dialog ignores Enter, and then puts the cursor back where it began
# (2.1.358). Nothing shows that this is over, so the cursor must stay put for twice as long.
_SETTLED = 0.3


async def answer_dialogs(
    terminal: Terminal, cwd: str, user: User, on_output: Callable[[str], None]
) -> NoReturn:
    """Deal with dialogs until cancelled. `on_output` sees all recent output, as plain text."""
    while True:
        await changed(terminal)
        text = plain(terminal.output())
        on_output(text)
        # Rendering is slow, and most starts need none.
        if not (_FOOTER.search(text) or _LOGIN.replace(" ", "") in text.replace(" ", "")):
            continue
        while dialog := _open_dialog(terminal):
            if dialog.question:
                await user.consent(dialog.question.format(cwd=cwd))
            else:
                user.warn(_warning(terminal.screen(), dialog))
            await _choose(terminal, dialog)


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
    if known := [dialog for dialog in DIALOGS if dialog.title in screen]:
        return max(known, key=lambda dialog: screen.rindex(dialog.title))
    if _PROMPT_BOX.search(plain(terminal.output())):
        return None  # the start-up is over, and it may be that the turn is too
    raise StartupError(
        "Claude Code opened a dialog that we do not know, so we pressed nothing. "
        f"Run `claude` in this folder once to answer it:{shown(terminal)}"
    )


def _warning(screen: str, dialog: Dialog) -> str:
    """What a dialog says between its title and its choices."""
    text = screen.rpartition(dialog.title)[2].partition("❯")[0]
    warning = redact(f"{dialog.title}: {' '.join(text.split())}")
    # Ours would be skipped along with the caller's, and Claude Code would start in auto mode.
    if dialog.title == "Settings Error" and settings.FILE_NAME in "".join(text.split()):
        raise StartupError(f"Claude Code refuses what --settings holds. {warning}")
    return warning


async def _choose(terminal: Terminal, dialog: Dialog) -> None:
    def cursor() -> list[str]:
        return _CURSOR.findall(terminal.screen())

    async def moves(key: Key | None = None) -> bool:
        before = cursor()
        if key:
            terminal.press(key)
        return await _soon(terminal, lambda: cursor() != before)

    # Seeing the cursor move shows that keys are heard, so that one Enter will do. It wraps around.
    heard = False
    while dialog.choice:
        if heard and [label.startswith(dialog.choice) for label in cursor()] == [True]:
            if not await moves():
                break
        else:
            heard = await moves("down") or heard
    terminal.press("enter")
    await _until(terminal, lambda: _open_dialog(terminal) != dialog)


async def _until(terminal: Terminal, condition: Callable[[], bool]) -> None:
    while not condition():
        await changed(terminal)


async def _soon(terminal: Terminal, condition: Callable[[], bool]) -> bool:
    try:
        await asyncio.wait_for(_until(terminal, condition), _SETTLED)
    except asyncio.TimeoutError:
        return condition()
    return True
