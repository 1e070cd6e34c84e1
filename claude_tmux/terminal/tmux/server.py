"""Where our tmux server is, and how to give it commands. The user's own is never changed."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from typing import NoReturn

from claude_tmux.errors import StartupError
from claude_tmux.own_programs import bare_environment
from claude_tmux.terminal.tmux import commands
from claude_tmux.terminal.tmux.commands import Commands

NAME = "claude-tmux"
PATIENCE = 30  # seconds for tmux to answer

_DEFAULT_TMPDIR = "/tmp"
_ATTEMPTS = 10
# What a client says when the server it reached was just leaving, having lost its last session.
_SERVER_LEFT = ("server exited", "lost server", "no server running")


class Server:
    """The server that `tmux -L claude-tmux` reaches. It runs for as long as it has sessions."""

    def __init__(self, env: Mapping[str, str]) -> None:
        """Look where tmux would, with these variables."""
        tmux = shutil.which("tmux", path=env.get("PATH")) or shutil.which("tmux")
        if tmux is None:
            raise StartupError("tmux is not on PATH: install it, e.g. with apt or Homebrew")
        tmpdir = env.get("TMUX_TMPDIR", "")
        self._tmux = os.path.abspath(tmux)
        self._tmpdir = os.path.abspath(tmpdir) if os.path.exists(tmpdir) else _DEFAULT_TMPDIR
        self._socket = os.path.join(os.path.realpath(self._tmpdir), f"tmux-{os.getuid()}", NAME)

    def attach_command(self, session: str) -> str:
        command = f"tmux -L {NAME} attach -t {session}"
        if self._tmpdir == _DEFAULT_TMPDIR:
            return command
        return f"TMUX_TMPDIR={shlex.quote(self._tmpdir)} {command}"

    def start(self, session: Commands) -> None:
        """Run commands that may start the server, which keeps its starter's environment."""
        env = bare_environment() | {"TMUX_TMPDIR": self._tmpdir}
        argv = [self._tmux, "-L", NAME, "-f", os.devnull, *_chain(session)]
        for _ in range(_ATTEMPTS):
            try:
                done = subprocess.run(
                    argv, input=b"", env=env, cwd="/", capture_output=True, timeout=PATIENCE
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                said = getattr(error, "strerror", "the server does not answer")
                break
            if not done.returncode:
                return
            if not (said := done.stderr.decode(errors="replace").strip()).startswith(_SERVER_LEFT):
                break
        raise StartupError(f"cannot start a tmux session: {said}")

    def run(self, chain: Commands) -> list[str]:
        """Their output, up to the first that fails, as all do once the session has ended."""
        import libtmux

        server = libtmux.Server(socket_path=self._socket, tmux_bin=self._tmux)
        return server.cmd("-u", *_chain(chain)).stdout

    def attach(self, session: str, chooser: bool, env: Mapping[str, str]) -> NoReturn:
        """Replace this process with a client that shows a session, or a list of all."""
        env, outer = dict(env), env.get("TMUX", "").partition(",")[0]
        if outer == self._socket:  # from one of our panes, a client would show itself without end
            chain = [["switch-client", "-t", f"={session}"]]
        else:
            env.pop("TMUX", None)
            kind = commands.NESTED if outer and self._takes_prefix(outer) else commands.NOT_NESTED
            chain = [["set-option", "-ga", kind, f" {os.getpid()} "]]
            chain += [["attach-session", "-t", f"={session}"]]
        chain += commands.choose(session) if chooser else []
        os.execve(self._tmux, [self._tmux, "-S", self._socket, *_chain(chain)], env)

    def _takes_prefix(self, socket: str) -> bool:
        """Ask the tmux that we are running in."""
        question = [self._tmux, "-S", socket, "display-message", "-p", "#{prefix} #{prefix2}"]
        answer = subprocess.run(question, capture_output=True, timeout=PATIENCE).stdout
        return commands.PREFIX.encode() in answer.split()


def _chain(chain: Commands) -> list[str]:
    """tmux ends a command at any word that ends in an unescaped semicolon."""
    words = []
    for command in chain:
        words += [word[:-1] + r"\;" if word.endswith(";") else word for word in command]
        words.append(";")
    return words[:-1]
