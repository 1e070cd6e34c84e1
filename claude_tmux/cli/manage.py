"""`--list`, `--attach` and `--stop`."""

from __future__ import annotations

import sys
import time

from claude_tmux.cli import stdio
from claude_tmux.codec import encode
from claude_tmux.errors import UsageError
from claude_tmux.options import Options
from claude_tmux.runs import GRACE
from claude_tmux.runs.card import Card, live
from claude_tmux.terminal import NO_TMUX_ON_WINDOWS

_PROMPT_WIDTH = 50


def manage(options: Options) -> int:
    cards = live(options.env)
    if "--attach" in options:
        if sys.platform == "win32":
            raise UsageError(NO_TMUX_ON_WINDOWS)
        return _attach(cards, options.get("--attach"))
    if "--stop" in options:
        from claude_tmux.runs.processes import stop
        from claude_tmux.warm.rendezvous import end

        name = options.get("--stop")
        named = None if name == "all" else [_named(cards, name)]
        end(options.env, name)  # a daemon knows best how to end what is waiting in it
        stop(named or live(options.env), GRACE)
    elif options.format == "text":
        stdio.out(_table(cards).encode())
    else:
        stdio.out(encode([_entry(card) for card in cards]) + b"\n")
    return 0


def _attach(cards: list[Card], name: str) -> int:
    watchable = [card for card in cards if card.watchable]
    if name and _named(cards, name) not in watchable:
        raise UsageError(f"{name} is not in tmux: start a run with --watch to look in on it")
    if not watchable:
        raise UsageError("there is no run to attach to: start one with --watch")
    from claude_tmux.terminal.tmux import attach

    # A spare is newer than the run that it follows, but there is nothing to see in it.
    newest = max(watchable, key=lambda card: (card.state not in ("warming", "spare"), card.started))
    return attach(name or newest.name)


def _named(cards: list[Card], name: str) -> Card:
    for card in cards:
        if card.name == name:
            return card
    raise UsageError(f"no live run is named {name!r}: see --list")


def _entry(card: Card) -> dict[str, object]:
    fields = ("name", "state", "folder", "prompt", "session_id", "pid", "watchable")
    return {field: getattr(card, field) for field in fields} | {"age": _age(card)}


def _age(card: Card) -> int:
    return max(0, int(time.time() - card.started))


def _table(cards: list[Card]) -> str:
    rows = [("NAME", "STATE", "AGE", "FOLDER", "PROMPT")]
    for card in cards:
        age = "{}:{:02}".format(*divmod(_age(card), 60))
        prompt = _harmless(" ".join(card.prompt.split()))[:_PROMPT_WIDTH]
        rows.append((card.name, card.state, age, _harmless(card.folder), prompt))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _harmless(text: str) -> str:
    """Text that cannot give orders to the terminal that shows it."""
    return "".join(character if character.isprintable() else "?" for character in text)
