"""Run the real Claude Code with no account: a scripted API and a throwaway home.

The pytest fixtures are in `claude_tmux.testing.fixtures`.
"""

from claude_tmux.testing.api import StandIn
from claude_tmux.testing.command import Command, Finished, finish
from claude_tmux.testing.home import Home
from claude_tmux.testing.network import isolate_network
from claude_tmux.testing.script import Cut, Failure, Pause, Reply, Request, Thinking, ToolUse

__all__ = [
    "Command",
    "Cut",
    "Failure",
    "Finished",
    "Home",
    "Pause",
    "Reply",
    "Request",
    "StandIn",
    "Thinking",
    "ToolUse",
    "finish",
    "isolate_network",
]
