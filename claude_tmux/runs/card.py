"""What a run tells `--list`, `--attach` and `--stop` about itself."""

from __future__ import annotations

import os

import msgspec

from claude_tmux.codec import encode
from claude_tmux.runs.folder import RunFolder, root, sweep


class Card(msgspec.Struct):
    name: str
    state: str  # starting, running, waiting, idle or kept; in the daemon, warming, spare or live
    started: float
    folder: str
    session_id: str
    pid: int = 0  # Claude Code's
    prompt: str = ""  # the start of the latest one
    watchable: bool = False


def post(card: Card, folder: RunFolder) -> None:
    try:
        folder.write("card", encode(card))
    except OSError:
        pass  # a full disk is no reason to fail a run


def live(env: dict[str, str]) -> list[Card]:
    """This user's runs, oldest first."""
    cards = []
    for path in sweep(root(env)):
        try:
            with open(os.path.join(path, "card"), "rb") as file:
                cards.append(msgspec.json.decode(file.read(), type=Card))
        except (OSError, msgspec.DecodeError):
            continue  # just starting, or just ended
    return sorted(cards, key=lambda card: card.started)
