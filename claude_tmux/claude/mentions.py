"""Which `@` words of a prompt Claude Code might expand. The rest need not go through its box."""

from __future__ import annotations

import os
import re

from claude_tmux.claude.program import home
from claude_tmux.config import Config

_NO_FILE = re.compile(r'agent-|"|[\w.:-]+:\S')  # an agent, a quoted name, an MCP server's resource
_ENDS = re.compile(r"(?a)\W|$")


def may_name_something(mention: str, folder: str, config: Config) -> bool:
    """In doubt it may: any start of the word that is a file will do. This blocks."""
    return any(_is_named(mention[at.end() :], folder, config) for at in re.finditer("@", mention))


def _is_named(word: str, folder: str, config: Config) -> bool:
    if _NO_FILE.match(word):
        return True
    word = home(config) + word[1:] if word.startswith("~") else word
    for end in _ENDS.finditer(word, 1):
        path, rest = os.path.join(folder, word[: end.start()]), word[end.start() :]
        # A folder is named only by the whole word, unlike `app` in `@app.route`.
        is_whole = not re.search(r"(?a)\w", rest.partition("#")[0]) or not rest.isascii()
        if os.path.isfile(path) or (is_whole and os.path.lexists(path)):
            return True
    return False
