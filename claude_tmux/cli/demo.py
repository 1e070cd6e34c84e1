"""`--demo`: the real Claude Code, with a scripted model and a throwaway home."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from claude_tmux.claude.program import find_claude
from claude_tmux.cli import stdio
from claude_tmux.config import Config, replace
from claude_tmux.testing import Home, Request, StandIn
from claude_tmux.testing.script import Step


def demo(config: Config, run: Callable[[Config], int]) -> int:
    stdio.err(stdio.line("this is the real Claude Code, but the model's reply is scripted"))
    with staged(config, _reply) as rehearsal:
        return run(rehearsal)


@contextmanager
def staged(config: Config, reply: Step) -> Iterator[Config]:
    """This config, moved to where it touches no account and none of the user's files."""
    claude = find_claude(config)
    with StandIn(default=reply) as api, Home(api.url) as home:
        env = {name: value for name, value in home.env.items() if name != "TMUX_TMPDIR"}
        if "TMUX_TMPDIR" in config.env:  # so that --list and --attach find the run
            env["TMUX_TMPDIR"] = config.env["TMUX_TMPDIR"]
        config = replace(config, cli_path=claude, cwd=str(home.project), env=env, settings_env={})
        yield replace(config, keep=False, warm=False)  # nothing may outlive the home


def _reply(request: Request) -> str:
    return f"Hello from the stand-in model. Claude Code sent me your prompt: {request.prompt[:200]}"
