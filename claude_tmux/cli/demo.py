"""`--demo`: the real Claude Code, with a scripted model and a throwaway home."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from claude_tmux.claude.program import find_claude
from claude_tmux.cli import stdio
from claude_tmux.options import Options
from claude_tmux.testing import Home, Request, StandIn
from claude_tmux.testing.script import Step


def demo(options: Options, run: Callable[[Options], int]) -> int:
    stdio.err(stdio.line("this is the real Claude Code, but the model's reply is scripted"))
    with staged(options, _reply) as rehearsal:
        return run(rehearsal)


@contextmanager
def staged(options: Options, reply: Step) -> Iterator[Options]:
    """These options, moved to where they touch no account and none of the user's files."""
    claude = find_claude(options)
    with StandIn(default=reply) as api, Home(api.url) as home:
        # Nothing may outlive the home.
        rehearsal = options.changed({"--claude-path": [claude], "--keep": None, "--warm": None})
        rehearsal.settings_env = {}
        rehearsal.cwd = str(home.project)
        rehearsal.env = {name: value for name, value in home.env.items() if name != "TMUX_TMPDIR"}
        if "TMUX_TMPDIR" in options.env:  # so that --list and --attach find the run
            rehearsal.env["TMUX_TMPDIR"] = options.env["TMUX_TMPDIR"]
        yield rehearsal


def _reply(request: Request) -> str:
    return f"Hello from the stand-in model. Claude Code sent me your prompt: {request.prompt[:200]}"
