"""This process's own streams and terminal, as UTF-8 bytes whatever the locale or code page."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which is slow
import errno
import os
import sys

from claude_tmux.errors import ClaudeTmuxError, InputError, SignalError, UsageError

_SIGPIPE = 13
_CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def stop_signals() -> dict[int, SignalError]:
    """The signals that end a run, but for those that our parent ignores for us, as nohup does."""
    numbers = {name: getattr(_signal, name) for name in _STOP_SIGNALS if hasattr(_signal, name)}
    return {
        number: SignalError(f"stopped by {name}", number)
        for name, number in numbers.items()
        if _signal.getsignal(number) != _signal.SIG_IGN
    }


def reserve() -> None:
    """Fill the place of a closed stream, or what we write to it could reach a socket or the pty."""
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(spare)


def explain(error: ClaudeTmuxError) -> bytes:
    """An error's line for stderr. Those that print mode has too are in its words."""
    return line(str(error), prefix=not isinstance(error, InputError))


def line(text: str, prefix: bool = True) -> bytes:
    return f"{'claude-tmux: ' if prefix else ''}{text}\n".encode(errors="replace")


def status_line(text: str) -> bytes:
    """Replaces a terminal's current line. Wrapping is off meanwhile, so that it stays one line."""
    return (
        f"\r\x1b[K\x1b[?7l\x1b[2m{''.join(filter(str.isprintable, text))}\x1b[22m\x1b[?7h".encode()
    )


def out(data: bytes) -> None:
    try:
        _write(1, data)
    except OSError as error:
        if isinstance(error, BrokenPipeError) or error.errno == _CLOSED_PIPE:
            raise SignalError("stdout was closed", _SIGPIPE) from None
        raise UsageError(f"cannot write to stdout: {error.strerror}") from None


def err(data: bytes) -> None:
    try:
        _write(2, data)
    except OSError:
        pass  # there is nowhere left to say so


def read() -> bytes:
    """The next piece of stdin, or nothing at its end."""
    while True:
        try:
            return os.read(0, 1024 * 1024)
        except BlockingIOError:
            _wait_until_ready([0], [])
        except OSError:
            return b""  # closed


def has_person(env: dict[str, str]) -> bool:
    """Whether stderr is a terminal that somebody is looking at."""
    if not os.isatty(2) or env.get("CI") or env.get("TERM") == "dumb":
        return False
    try:
        return sys.platform == "win32" or os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return False


def confirm(question: str) -> bool | None:
    """Ask at the terminal itself, since stdin may be the prompt. None if that cannot be done."""
    try:
        with open("CONIN$" if sys.platform == "win32" else "/dev/tty", "rb", 0) as terminal:
            err(line(f"{question} [y/N] ").removesuffix(b"\n"))
            return terminal.readline().strip().lower() in (b"y", b"yes")
    except OSError:
        return None


def _write(descriptor: int, data: bytes) -> None:
    # On a Windows console, `open` gives a stream that takes UTF-8.
    with open(descriptor, "wb", 0, closefd=False) as stream:
        rest = memoryview(data)
        while rest:
            written: int | None = stream.write(rest)
            if written is None:
                _wait_until_ready([], [descriptor])
            rest = rest[written or 0 :]


def _wait_until_ready(readers: list[int], writers: list[int]) -> None:
    """A parent such as Node may have made the pipe that we share non-blocking."""
    import select

    select.select(readers, writers, [])
