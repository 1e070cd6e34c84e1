"""Where a run lives: in the caller's own process, or for warm calls in a daemon.

Either way the command and the library are its clients, over a socket.
Whatever is in doubt is a *miss*, and the call gets a new Claude Code.
"""


class Miss(Exception):
    """Why a call cannot have a Claude Code that is already running."""
