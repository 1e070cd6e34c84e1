"""From a command line to an exit code. Each path imports only what it needs, when it needs it."""

from __future__ import annotations

import _thread
import os

from claude_tmux import __version__, sockets
from claude_tmux.argv import parse
from claude_tmux.claude.settings import with_variables
from claude_tmux.cli import prompt, stand_in, stdio
from claude_tmux.cli.client import Client
from claude_tmux.config import Config
from claude_tmux.errors import ClaudeTmuxError, UsageError


def run(argv: list[str], program: str = "") -> int:
    stdio.reserve()
    try:
        if (code := stand_in.run_if_theirs(program, argv)) is not None:
            return code
        return _dispatch(parse(argv, dict(os.environ), _current_folder()))
    except ClaudeTmuxError as error:
        stdio.err(stdio.explain(error))
        return error.exit_code


def _dispatch(config: Config) -> int:
    match config.command:
        case ("version", _):
            stdio.out(f"claude-tmux {__version__}\n".encode())
            return 0
        case ("help", topic):
            from claude_tmux.cli.help import help_text

            stdio.out(help_text(everything=topic == "all").encode())
            return 0
        case ("list" | "attach" | "logs" | "send" | "answer" | "wait" | "stop", *_):
            from claude_tmux.cli.manage import manage

            return manage(config)
        case ("doctor", _):
            from claude_tmux.cli.doctor import doctor

            return doctor(with_variables(config))
        case ("demo", _):
            from claude_tmux.cli.demo import demo

            return demo(config, _call)
    return _call(with_variables(config))


def _call(config: Config) -> int:
    # What is at hand is checked first. A pipe may be slow, so it is read as Claude Code boots.
    text = None if prompt.is_piped(config) else prompt.read(config)
    if config.warm or config.detach or config.keep:
        from claude_tmux.host.discovery import host_for

        if connection := host_for(config, lambda miss: stdio.err(stdio.line(miss))):
            return Client(connection, config).call(text)
    from claude_tmux.host.claim import launch

    booting = launch(config)
    ours, theirs = sockets.pair()

    def host() -> None:
        try:
            import asyncio

            from claude_tmux.host import cold

            asyncio.run(cold.serve(theirs, booting))
        finally:
            theirs.close()

    _thread.start_new_thread(host, ())
    return Client(ours, config).call(text)


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError as error:
        raise UsageError(f"cannot use the current folder: {error.strerror}") from None
