"""Where our tmux server is, and how to give it commands. The user's own is never touched."""

from __future__ import annotations

import os
import stat

from claude_tmux.errors import StartupError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from claude_tmux.terminal.tmux.commands import Commands

NAME = "claude-tmux"

_DEFAULT_TMPDIR = "/tmp"


def find_tmux() -> str | None:
    """The path of tmux. `shutil.which` is too slow an import."""
    for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
        path = os.path.join(folder, "tmux")
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def bare_environment() -> dict[str, str]:
    """For the server, which outlives its starter: what a shell or Python cannot start without."""
    return {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}


class Server:
    """The server that `tmux -L claude-tmux` reaches. It runs for as long as it has sessions."""

    def __init__(self, tmux: str, tmpdir: str) -> None:
        self._tmux = tmux
        self._tmpdir = tmpdir
        self._folder = os.path.join(os.path.realpath(tmpdir), f"tmux-{os.getuid()}")
        self._socket = os.path.join(self._folder, NAME)

    @classmethod
    def locate(cls, env: Mapping[str, str]) -> Server:
        """Look where tmux would, with these variables."""
        tmux = find_tmux()
        if tmux is None:
            raise StartupError("tmux is not on PATH: install it, e.g. with apt or Homebrew")
        tmpdir = env.get("TMUX_TMPDIR", "")
        return cls(tmux, os.path.abspath(tmpdir) if os.path.exists(tmpdir) else _DEFAULT_TMPDIR)

    def hosts(self, env: Mapping[str, str]) -> bool:
        """Whether these are the variables of a shell in one of our own panes."""
        return env.get("TMUX", "").startswith(f"{self._socket},")

    def pane_socket(self) -> str:
        """A fresh path for a socket that only this user can reach.

        It is beside the server's and no longer, so it is visible and fits wherever that is.
        """
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            found = os.lstat(self._folder)
        except OSError as error:
            problem = error.strerror
        else:
            private = found.st_uid == os.getuid() and not found.st_mode & 0o077
            if stat.S_ISDIR(found.st_mode) and private:
                return os.path.join(self._folder, f".{os.urandom(5).hex()}")
            problem = "it is not private"
        raise StartupError(
            f"cannot use {self._folder}: {problem}. Set TMUX_TMPDIR to another place"
        )

    def attach_command(self, session: str) -> str:
        command = f"tmux -L {NAME} attach -t {session}"
        if self._tmpdir == _DEFAULT_TMPDIR:
            return command
        import shlex

        return f"TMUX_TMPDIR={shlex.quote(self._tmpdir)} {command}"

    def argv(self, commands: Commands) -> list[str]:
        """A command line for them, for where libtmux is too slow an import."""
        return [self._tmux, "-S", self._socket, "-f", os.devnull, *_chain(commands)]

    def run(self, commands: Commands) -> bool:
        """Run them in order, up to the first that fails, as all do once the session has ended."""
        import libtmux

        server = libtmux.Server(socket_path=self._socket, config_file=os.devnull)
        return server.cmd(*_chain(commands)).returncode == 0


def _chain(commands: Commands) -> list[str]:
    """tmux ends a command at any word that ends in an unescaped semicolon."""
    words = []
    for command in commands:
        words += [word[:-1] + r"\;" if word.endswith(";") else word for word in command]
        words.append(";")
    return words[:-1]
