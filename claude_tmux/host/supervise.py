"""Reaching a run from another program. The command and the library share this, and it blocks."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

from claude_tmux.codec import decode
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, ProcessError, RunTimeoutError, UsageError
from claude_tmux.host import wire
from claude_tmux.registry import GRACE, outcomes
from claude_tmux.registry.lookup import FINISHED
from claude_tmux.registry.outcomes import ENTRY, HEADER, Entry, Header
from claude_tmux.registry.status import UNUSED, RunStatus, live

if TYPE_CHECKING:
    from _socket import socket

_KILLED = ProcessError("the run was killed before it was over")
_TICK = 0.2  # seconds: Windows interrupts no wait for a signal


class Ended(UsageError):
    """The run is no longer alive."""


def detach(config: Config, prompt: str, notice: Callable[[str], None]) -> str:
    """Make a detached call for a client with no terminal, and return the run's id."""
    from claude_tmux.host.discovery import host_for

    connection = host_for(config, notice)
    assert connection
    with contextlib.closing(connection), contextlib.suppress(EOFError, ConnectionError):
        connection.sendall(wire.call(config, renders=True) + wire.frame("prompt", prompt))
        while True:
            match wire.receive(connection.recv_into):
                case ("detached", (str(run_id), _)):
                    return run_id
                case ("exit", (_, error)):
                    raise wire.unpack_error(error)
                case ("notice", text):
                    notice(text)
    raise wire.lost()


def send(run: RunStatus, text: str) -> None:
    _request(run, "send", text).close()


def answer(run: RunStatus, words: Sequence[str], question: str) -> None:
    _request(run, "answer", (list(words), question)).close()


def stop(env: dict[str, str], run: RunStatus | None) -> None:
    """End a run, or every run and daemon."""
    from claude_tmux.host.discovery import end
    from claude_tmux.registry import processes

    if run and run.state in FINISHED:
        return
    runs = [run] if run else live(env)
    with contextlib.ExitStack() as stack:
        readers = []
        for each in (each for each in runs if each.state not in (*UNUSED, "live")):
            with contextlib.suppress(ClaudeTmuxError):
                readers.append(stack.enter_context(contextlib.closing(_request(each, "end"))))
        end(env, run.id if run else "all")  # a daemon knows best how to end what is waiting in it
        processes.stop(runs if run else live(env), GRACE)
        for reader in readers:  # each hangs up once its outcome is stored
            with contextlib.suppress(OSError):
                reader.settimeout(GRACE)
                reader.recv(1)


def show_all(env: dict[str, str]) -> list[RunStatus]:
    """Give each run a tmux session, if it lets us. Returns those that have one."""
    shown = []
    for run in (each for each in live(env) if each.state not in UNUSED):
        with contextlib.suppress(UsageError, ProcessError):
            _request(run, "show").close()
            shown.append(run)
    return shown


def attach(env: dict[str, str], run: RunStatus | None) -> NoReturn:
    """Become a tmux client of a run, or else of the only one or a list of all."""
    import sys

    from claude_tmux.terminal import NO_TMUX_ON_WINDOWS

    if sys.platform == "win32":
        raise UsageError(NO_TMUX_ON_WINDOWS)
    from claude_tmux.terminal.tmux.server import Server

    if not os.isatty(0):
        raise UsageError("attaching needs a terminal: use --logs NAME --follow")
    server = Server(env)
    if run:
        _request(run, "show").close()
    if not (shown := [run] if run else show_all(env)):
        raise UsageError("there is no run to attach to: see --list")
    newest = max(shown, key=lambda each: each.began)
    server.attach(newest.id, len(shown) > 1, env)


def journal(config: Config, run: RunStatus, follows: bool = True) -> tuple[Header, Iterator[Entry]]:
    """A run's latest call. If it `follows`, the last entry is always an exit."""
    try:
        lines = _lines(config, _request(run, "journal", follows))
    except Ended:
        paths = [path for path, each in outcomes.stored(config.env).items() if each.id == run.id]
        if not paths:
            raise
        lines = _stored_lines(run.path if run.path in paths else paths[-1])
    if not (first := next(lines, None)):
        raise _KILLED

    def entries() -> Iterator[Entry]:
        with contextlib.closing(lines):
            for entry in (decode(line, ENTRY) for line in lines):
                yield entry
                if entry.exit:
                    return
        if follows:
            yield Entry(exit=(_KILLED.exit_code, wire.pack_error(_KILLED)))

    return decode(first, HEADER), entries()


def collected(header: Header) -> None:
    if header.file:
        outcomes.remove(header.file)


def conversation(config: Config, run: RunStatus, follows: bool) -> Iterator[str]:
    """As text for a person: what was saved before the latest call, and then that call."""
    from claude_tmux.claude.transcript import as_text
    from claude_tmux.protocol import readable

    header, entries = journal(config, run, follows)
    yield from as_text(header.transcript, before=header.run.began) if header.transcript else ()
    for entry in entries:
        if entry.prompt is not None:
            yield readable.prompt(entry.prompt)
        elif entry.message and not entry.message.get("fatal"):
            yield readable.message(entry.message)
        elif text := entry.notice or (entry.exit and entry.exit[1] and entry.exit[1][1]):
            yield readable.harmless(f"! {text}\n\n")


def _request(run: RunStatus, kind: str, value: object = None) -> socket:
    gone = Ended(f"{run.name} has ended: see --logs, or go on with --resume {run.session_id}")
    if not run.path:
        raise UsageError(f"{run.name} was started by an older claude-tmux, which cannot do that")
    try:
        if run.state in FINISHED or not (dialled := wire.dial(run.path, wire.ENDPOINT)):
            raise gone
    except OSError:
        raise ProcessError(f"{run.name} does not answer: it may be suspended") from None
    connection = dialled[0]
    try:
        connection.sendall(wire.frame(kind, value))
        reply, error = wire.receive(connection.recv_into)
    except (EOFError, OSError):
        reply, error = "", None
    if reply != "ok":
        connection.close()
        raise wire.unpack_error(error) if error else gone
    return connection


def _stored_lines(path: str) -> Generator[bytes, None, None]:
    with open(path, "rb") as file:
        yield from file


def _lines(config: Config, connection: socket) -> Generator[bytes, None, None]:
    """A thread reads ahead, since a run that has ended does not wait for a slow reader."""
    import socket
    import threading
    from queue import Empty, SimpleQueue

    lines: SimpleQueue[bytes] = SimpleQueue()
    stream = socket.socket(fileno=connection.detach())

    def read() -> None:
        with contextlib.suppress(OSError), stream, stream.makefile("rb") as file:
            for line in file:
                lines.put(line)
        lines.put(b"")

    threading.Thread(target=read, daemon=True).start()
    try:
        while time.time() < config.deadline:
            with contextlib.suppress(Empty):
                if not (line := lines.get(timeout=_TICK)).endswith(b"\n"):
                    return
                yield line
        raise RunTimeoutError(f"timed out after {config.timeout:g} s. The run goes on")
    finally:
        with contextlib.suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)
