"""How often warm calls have hit, and why they have missed. The daemon keeps it in its folder."""

from __future__ import annotations

import contextlib
import os
from collections import Counter

from claude_tmux.claude.settings import text_if_any
from claude_tmux.codec import decode, encode
from claude_tmux.registry.folder import RunFolder, root, sweep

_FILE = "tally"
_HIT = ""
_MOST_REASONS = 100  # some name a file, so there is no end of them


class Tally:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._counts: Counter[str] = Counter()

    def count(self, why_missed: str) -> None:
        is_new = why_missed not in (_HIT, *self._counts)
        is_full = is_new and len(self._counts) > _MOST_REASONS
        self._counts["something else" if is_full else why_missed] += 1
        with contextlib.suppress(OSError):
            self._folder.write(_FILE, encode(self._counts))


def summary(env: dict[str, str]) -> str:
    """Of all the daemons that are running, for a person."""
    texts = (text_if_any(os.path.join(folder, _FILE)) for folder in sweep(root(env)))
    counts: Counter[str] = sum((Counter(decode(text)) for text in texts if text), Counter())
    if not (calls := counts.total()):
        return "no daemon has served a call"
    hits = counts.pop(_HIT, 0)
    reasons = (f"; the commonest miss ({n}): {why}" for why, n in counts.most_common(1))
    return f"{hits} of {calls} calls hit ({hits / calls:.0%}){''.join(reasons)}"
