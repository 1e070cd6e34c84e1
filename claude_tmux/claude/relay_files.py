"""The folder that Claude Code loads the relay from."""

from __future__ import annotations

import os

INSTALLED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "plugin")

_SKIP = "\nfunction skip() { return { catch() {} } }\n"


def copy(folder: str, without: tuple[str, ...]) -> str:
    """A copy in a run's folder, with no hooks on these events. One that is unknown rejects all."""
    import shutil
    from pathlib import Path

    target = shutil.copytree(INSTALLED, os.path.join(folder, "plugin"), dirs_exist_ok=True)
    script = Path(target, "hooks", "relay.js")
    text = script.read_text("utf-8")
    for event in without:
        text = text.replace(f"on('{event}'", f"skip('{event}'")
    script.unlink()  # an installed file may be read-only
    script.write_text(text + _SKIP, "utf-8")
    return target
