"""What Claude Code notes of a repository as it starts: the branch, and the main branch.

A spare reads the rest, the status and the commits, only when its call comes. Call this in trusted
folders only, since a repository's configuration can make git run programs.
"""

from __future__ import annotations

import os
import shutil
import subprocess

from claude_tmux.claude.program import home
from claude_tmux.claude.state_file import lineage
from claude_tmux.config import Config
from claude_tmux.host import Miss
from claude_tmux.host.snapshot import Stamps

_PATIENCE = 10  # seconds
_FILES = ("HEAD", "packed-refs", "reftable/tables.list", "refs/remotes/origin/HEAD")
_BRANCHES = ("refs/remotes/origin/main", "refs/remotes/origin/master")  # each push moves one


class Repository:
    """Both methods block."""

    def __init__(self, config: Config) -> None:
        self._config = config
        folders = filter(os.path.isabs, os.get_exec_path(config.env))
        self._git = shutil.which("git", path=os.pathsep.join(folders))
        marks = [
            *(os.path.join(each, ".git") for each in lineage(config.cwd)),
            *self._paths(_BRANCHES),
        ]
        self._exists = {path: os.path.exists(path) for path in marks}
        self._stamps = Stamps(self._paths(_FILES))
        if self._stamps:
            self._stamps.update(Stamps(self._configuration()))

    def check(self) -> None:
        self._stamps.check()
        for path, existed in self._exists.items():
            if os.path.exists(path) != existed:
                raise Miss(f"{path} has changed")

    def _paths(self, names: tuple[str, ...]) -> list[str]:
        wanted = " ".join(f"--git-path {name}" for name in names)
        return [self._config.path(path) for path in self._run(f"rev-parse {wanted}").splitlines()]

    def _configuration(self) -> list[str]:
        origins = self._run("config --list --show-origin --name-only -z").split("\0")
        paths = [origin.removeprefix("file:") for origin in origins if origin.startswith("file:")]
        return [*map(self._config.path, paths), os.path.join(home(self._config), ".gitconfig")]

    def _run(self, command: str) -> str:
        if not self._git:
            return ""
        try:
            done = subprocess.run(
                [self._git, *command.split()],
                cwd=self._config.cwd,
                env=self._config.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Miss(f"cannot run git: {error}") from None
        return os.fsdecode(done.stdout)
