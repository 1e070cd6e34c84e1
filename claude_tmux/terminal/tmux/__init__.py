"""The terminal that a person can watch.

    host ──channel── supervisor ──pty── program
                       │
                       └──the pane's tty── tmux server ── watchers

tmux only displays the program; it does not start it. A pane would run it with the server's
environment, limits and sandbox, which are those of whichever caller came first. Instead the host
starts a **supervisor**, which starts the program and copies between its pty and a pane's. So the
program boots while tmux does, nothing secret passes through tmux, and keys, output and the exit
code do not depend on what a watcher is doing.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import os

from claude_tmux.errors import UsageError
from claude_tmux.own_programs import python_command
from claude_tmux.terminal.base import Program, Watch
from claude_tmux.terminal.posix import PosixTerminal, encode_command, open_raw_log
from claude_tmux.terminal.tmux import commands
from claude_tmux.terminal.tmux.channel import Channel, Refusal
from claude_tmux.terminal.tmux.server import Server, bare_environment, find_tmux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

__all__ = ["TmuxTerminal", "attach", "find_tmux"]

_TERM = b"screen-256color"  # older macOS has no description of tmux-256color


class TmuxTerminal(PosixTerminal):
    """A program shown in a session of our own tmux server, with the keyboard locked."""

    def __init__(self, program: Program, watch: Watch | None = None) -> None:
        super().__init__(program)
        self._watch = watch or Watch(f"run-{os.urandom(4).hex()}", "")
        self._server = Server.locate({**os.environ, **program.env})
        self._released = False

        argv, env = encode_command(program)
        env[b"TERM"] = _TERM
        if self._server.hosts(program.env):
            del env[b"TMUX"]
            env.pop(b"TMUX_PANE", None)
        cwd, stdin = os.fsencode(program.cwd), program.stdin and os.fsencode(program.stdin)
        pane_socket = self._server.pane_socket()
        pane = python_command(f"{__name__}.pane", pane_socket)
        new_session = self._server.argv(commands.new_session(self._watch, program.size, pane))

        try:
            self._supervisor, self._supervisor_pid = _start_supervisor()
        except OSError as error:
            raise program.failure("pty", error.strerror) from None
        self._pipes: list[int] = []
        try:
            self._changed_fd = self._pipe_from_supervisor("report_changes")
            self._ended_fd = self._pipe_from_supervisor("report_end")
            if (log_fd := open_raw_log(program)) >= 0:
                self._supervisor.tell("log", give=[log_fd])
            self._pid = self._supervisor.ask(
                "start",
                (argv, env, cwd, stdin, program.size),
                [os.fsencode(word) for word in new_session],
                os.fsencode(pane_socket),
            )
        except BaseException as error:
            self._free()
            if isinstance(error, Refusal):
                raise program.failure(*error.args) from None
            if isinstance(error, (OSError, EOFError)):
                raise program.failure("pty", f"its supervisor process failed: {error}") from None
            raise

    @property
    def attach_command(self) -> str:
        return self._server.attach_command(self._watch.name)

    def share_keyboard(self, shared: bool) -> None:
        if not (self._closed or self._released):
            self._supervisor.tell("need_person", shared)
            change = commands.share if shared else commands.lock
            self._server.run(change(self._watch.name))

    def release(self) -> None:
        """Let the program outlive this process, as an ordinary tmux session.

        The raw log ends here. `close` will leave the program alone; `terminate` still ends it.
        """
        with self._lock:
            if self._closed or self._released:
                return
            hold = self._watch.hold
            try:
                self._supervisor.ask("release", give=[] if hold is None else [_lock_shared(hold)])
            except EOFError:
                return  # the program went with its supervisor
            self._released = True
        self._server.run(commands.release(self._watch.name))

    def _pipe_from_supervisor(self, purpose: str) -> int:
        ours, theirs = os.pipe()
        self._pipes.append(ours)
        os.set_blocking(ours, False)
        self._supervisor.tell(purpose, give=[theirs])
        return ours

    def _type(self, keys: bytes) -> None:
        self._supervisor.tell("type", keys)

    def _read_scrollback(self) -> bytes:
        try:
            self._last_output = self._supervisor.ask("output")
        except EOFError:
            pass
        return self._last_output

    def _send_sigterm(self) -> None:
        self._supervisor.tell("terminate")

    def _finish(self) -> int:
        try:
            return int(self._supervisor.ask("finish"))
        except EOFError:
            return -int(_signal.SIGHUP)  # what the supervisor's death did to the program

    def _free(self) -> None:
        self._supervisor.close()
        for fd in self._pipes:
            os.close(fd)
        if self._released:
            _thread.start_new_thread(_reap, (self._supervisor_pid,))
        else:
            _reap(self._supervisor_pid)


def attach(name: str) -> NoReturn:
    """Replace this process with a tmux client that shows the run called `name`."""
    server = Server.locate(os.environ)
    if not server.run([["has-session", "-t", f"={name}"]]):
        raise UsageError(f"there is no run called {name} to watch: see --list")
    # From one of our own panes, a second client would show itself without end.
    verb = "switch-client" if server.hosts(os.environ) else "attach-session"
    env = dict(os.environ)
    if verb == "attach-session":
        env.pop("TMUX", None)
    argv = server.argv([[verb, "-t", f"={name}"]])
    os.execve(argv[0], argv, env)


def _start_supervisor() -> tuple[Channel, int]:
    argv = python_command(f"{__name__}.supervisor")
    ours, theirs = Channel.pair()
    try:
        return ours, os.posix_spawn(
            argv[0],
            argv,
            bare_environment(),
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setsigmask=(),
            setsigdef=_signal.valid_signals() - {_signal.SIGKILL, _signal.SIGSTOP},
        )
    finally:
        theirs.close()


def _lock_shared(path: str) -> int:
    """The lock belongs to the descriptor, and goes wherever that is sent."""
    import fcntl

    fd = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    fcntl.flock(fd, fcntl.LOCK_SH)
    return fd


def _reap(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:
        pass  # this host ignores SIGCHLD, or reaps every child itself
