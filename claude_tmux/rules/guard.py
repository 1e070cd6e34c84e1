"""An organisation's guard.

On a machine with managed settings, and for Team and Enterprise accounts, Claude Code keeps the
settings hooks' events from a user's plugins (2.1.358). The relay hears all else. So it denies at
the permission check, and the end of a turn is judged by its last row. What needs more is refused.
"""

from __future__ import annotations

from claude_tmux.errors import UsageError
from claude_tmux.options import Options

NEED_HOOK_EVENTS = ("--include-hook-events", "--permission-prompt-tool", "--json-schema")


def check_options(options: Options) -> None:
    needed = [flag for flag in NEED_HOOK_EVENTS if flag in options]
    if needed or options.hooks:
        raise UsageError(
            f"{needed[0] if needed else 'a hook callback'} needs events that managed settings, or "
            "a Team or Enterprise account, keep from plugins: use `claude -p`"
        )
