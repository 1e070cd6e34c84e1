"""From a command line to an exit code. Each path imports only what it needs, when it needs it."""

from __future__ import annotations

import os
import time

from claude_tmux import __version__
from claude_tmux.claude import variables
from claude_tmux.cli import prompt, stdio
from claude_tmux.errors import ClaudeTmuxError, UsageError
from claude_tmux.options import Options, parse


def run(argv: list[str]) -> int:
    stdio.reserve()
    try:
        return _dispatch(parse(argv, dict(os.environ), _current_folder()))
    except ClaudeTmuxError as error:
        stdio.err(stdio.explain(error))
        return error.exit_code
    except KeyboardInterrupt:
        return 130


def _dispatch(options: Options) -> int:
    if "--version" in options:
        stdio.out(f"claude-tmux {__version__}\n".encode())
        return 0
    if "--help" in options:
        from claude_tmux.cli.help import help_text

        stdio.out(help_text(everything=options.get("--help") == "all").encode())
        return 0
    if "--list" in options or "--attach" in options or "--stop" in options:
        from claude_tmux.cli.manage import manage

        return manage(options)
    options = variables.applied(options)
    if "--doctor" in options:
        from claude_tmux.cli.doctor import doctor

        return doctor(options)
    if "--demo" in options:
        from claude_tmux.cli.demo import demo

        return demo(options, run_cold)
    return run_warm(options) if "--warm" in options else run_cold(options)


def run_warm(options: Options) -> int:
    began = time.time()
    from claude_tmux.warm import Miss
    from claude_tmux.warm.client import Client
    from claude_tmux.warm.rendezvous import reach

    text = _prompt_at_hand(options)
    try:
        connection = reach(options)
    except Miss as miss:
        if "--trace" in options:
            stdio.err(stdio.trace_line(f"miss: {miss}", began))
        return _run_here(options, text)
    return Client(connection, options).call(text, began)


def run_cold(options: Options) -> int:
    return _run_here(options, _prompt_at_hand(options))


def _prompt_at_hand(options: Options) -> str | None:
    """What is at hand is checked first. A pipe may be slow, so it is read as Claude Code boots."""
    return None if prompt.is_piped(options) else prompt.read(options)


def _run_here(options: Options, text: str | None) -> int:
    from claude_tmux.claude.launch import Launch

    launch = Launch(options)
    try:
        from claude_tmux.cli.cold import finish
    except BaseException:
        launch.close()
        raise
    return finish(launch, text)


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError as error:
        raise UsageError(f"cannot use the current folder: {error.strerror}") from None
