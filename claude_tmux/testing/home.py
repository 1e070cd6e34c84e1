"""A throwaway home in which Claude Code is set up, logged in to the stand-in, and trusting."""

from __future__ import annotations

import json
import os
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

DUMMY_KEY = "sk-ant-dummy-key-for-the-stand-in-api"

# All that is inherited: what a program needs to find other programs, and to run on Windows.
INHERITED = ("PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC")

# As in a home that has been used. Otherwise each start tries to clone the plugin marketplace.
_SET_UP = {
    "hasCompletedOnboarding": True,
    "officialMarketplaceAutoInstallAttempted": True,
    "officialMarketplaceAutoInstalled": True,
}


class Home:
    """A home folder and a trusted `project` folder, removed at the end of a `with` block.

    Run Claude Code, or anything that runs it, with `env=home.env` and `cwd=home.project`. Its
    PATH has `claude-tmux`, whether or not Python's environment is activated.
    """

    def __init__(self, api_url: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="home-", ignore_cleanup_errors=True)
        self.root = Path(self._folder.name).resolve()
        self.path = self.root / "home"
        self.project = self.root / "project"
        self.tmp = self.root / "tmp"
        self.config = self.path / ".claude.json"
        for folder in (self.path, self.project, self.tmp):
            folder.mkdir()
        self.env = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.path)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "TMUX_TMPDIR"), str(self.tmp)),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
            "XDG_RUNTIME_DIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": api_url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        approved = {"approved": [DUMMY_KEY[-20:]], "rejected": []}
        self.write(self.config, {**_SET_UP, "customApiKeyResponses": approved})
        self.trust(self.project)

    def trust(self, folder: str | os.PathLike[str]) -> None:
        """Record that the user trusts this folder."""
        config = json.loads(self.config.read_bytes())
        projects = config.setdefault("projects", {})
        projects[Path(folder).resolve().as_posix()] = {"hasTrustDialogAccepted": True}
        self.write(self.config, config)

    def switch_plugins_off(self, is_off: bool = True) -> None:
        """As if Anthropic had, and Claude Code had saved that."""
        saved = {"cachedGrowthBookFeatures": {"tengu_plugin_hooks_modules": not is_off}}
        self.write(self.config, json.loads(self.config.read_bytes()) | saved)
        self.env.pop("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", None)

    def write(self, path: str | os.PathLike[str], content: str | dict[str, Any]) -> Path:
        """Write text or JSON to a file in the project, or in the home if it starts with `~/`."""
        name = os.fspath(path)
        file = self.path / name[2:] if name.startswith("~/") else self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return file

    def __enter__(self) -> Home:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._folder.cleanup()
