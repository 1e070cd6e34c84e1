"""The folder that Claude Code loads the relay from.

It reads the script before it runs it, so the names of events and of variables must be literals.
Where a run needs others than the installed script has, it gets a copy.
"""

from __future__ import annotations

import os

from claude_tmux.registry.folder import RunFolder

INSTALLED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "plugin")

_SCRIPT = "hooks/relay.js"


def copy(folder: RunFolder, without: tuple[str, ...], variables: list[str], is_spare: bool) -> str:
    """One that has no hooks on some events, and can set these variables."""
    script = _read(_SCRIPT)
    for event in without:
        script = script.partition(f"<{event}>")[0] + script.partition(f"</{event}>")[2]
    setters = (
        f"'{n}' in values && $.env.set('{n}', values['{n}'] ?? undefined)" for n in variables
    )
    script = script.replace("/* variables */", ", ".join(setters))
    if is_spare:
        script = script.replace("IS_SPARE = false", "IS_SPARE = true")
    for name in (".claude-plugin/plugin.json", "hooks/hooks.json", _SCRIPT):
        os.makedirs(os.path.join(folder.path, "plugin", os.path.dirname(name)), exist_ok=True)
        folder.write(f"plugin/{name}", (script if name == _SCRIPT else _read(name)).encode())
    return os.path.join(folder.path, "plugin")


def _read(name: str) -> str:
    with open(os.path.join(INSTALLED, name), "rb") as file:
        return file.read().decode()
