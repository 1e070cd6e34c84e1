"""The state of a repository, which Claude Code notes as it starts and sends with its first request.

Only git can say whether a work tree has changed. Call this in trusted folders only, since a
repository's configuration can make git run programs.
"""

from __future__ import annotations

import os
import shutil
import subprocess

from claude_tmux.claude.program import home
from claude_tmux.config import Config
from claude_tmux.host import Miss
from claude_tmux.host.snapshot import Stamps

_PATIENCE = 10  # seconds
# The branch, the commit and the changes in one process, and as hands-off as Claude Code's own.
_STATUS = "status --porcelain=v2 --branch --no-ahead-behind --ignore-submodules=dirty"
_QUIETLY = "--no-optional-locks -c core.fsmonitor="
# These name the main branch, or show a change that was undone before we looked again.
_FILES = ("index", "packed-refs", *(f"refs/remotes/origin/{n}" for n in ("HEAD", "main", "master")))


class Repository:
    """Both methods block."""

    def __init__(self, config: Config) -> None:
        self._config = config
        folders = filter(os.path.isabs, os.get_exec_path(config.env))
        self._git = shutil.which("git", path=os.pathsep.join(folders))
        self._stamps = Stamps(map(config.path, self._files()))
        self._status = self._run(_STATUS)

    def check(self) -> None:
        if self._run(_STATUS) != self._status:
            raise Miss("git status has changed")
        self._stamps.check()

    def _files(self) -> list[str]:
        config = self._config
        wanted = " ".join(f"--git-path {name}" for name in _FILES)
        if not (paths := self._run(f"rev-parse {wanted}").splitlines()):
            return []
        origins = self._run("config --list --show-origin --name-only -z").split("\0")
        return [
            *paths,
            *(origin.removeprefix("file:") for origin in origins if origin.startswith("file:")),
            os.path.join(home(config), ".gitconfig"),
        ]

    def _run(self, command: str) -> str:
        if not self._git:
            return ""
        try:
            done = subprocess.run(
                [self._git, *_QUIETLY.split(), *command.split()],
                cwd=self._config.cwd,
                env=self._config.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Miss(f"cannot run git: {error}") from None
        return os.fsdecode(done.stdout)
