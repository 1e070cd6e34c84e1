"""The program behind our ordinary hooks. It passes an event to the host, and prints the reply."""

from __future__ import annotations

import os

from claude_tmux.own_programs import python_command
from claude_tmux.sockets import call_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

STATUS_LINE = "StatusLine"  # in place of an event's name
ECHO = b"?"  # from the host, before its reply: print a first line, which Claude Code logs
ADDRESS = "hooks"  # a file in the run's folder: a token, then where the host listens

_FOR_EVER = 2_000_000  # seconds: a hook that times out is skipped, and a person may take days
_GONE = "claude-tmux is no longer running"
_STOP = f'{{"continue": false, "stopReason": "{_GONE}"}}'
_DENIALS = {
    "PermissionRequest": f'"decision": {{"behavior": "deny", "message": "{_GONE}"}}',
    "PreToolUse": f'"permissionDecision": "deny", "permissionDecisionReason": "{_GONE}"',
}


def settings(folder: str, events: tuple[str, ...]) -> dict[str, list[dict[str, object]]]:
    """What goes under `hooks`, for a run in this folder."""

    def entry(event: str) -> dict[str, object]:
        command, *args = python_command(__name__, folder, event)
        return {"type": "command", "command": command, "args": args, "timeout": _FOR_EVER}

    return {event: [{"hooks": [entry(event)]}] for event in events if event != STATUS_LINE}


def status_line(folder: str) -> dict[str, object]:
    """What goes under `statusLine`. It is told the cost, and no hook is."""
    import shlex

    command, *args = python_command(__name__, folder, STATUS_LINE)
    line = shlex.join([command.replace(os.sep, "/"), *args])
    return {"type": "command", "command": line, "refreshInterval": 1}


def main(folder: str, event: str) -> None:
    reply, has_begun = b"", False
    try:
        for piece in _ask(folder, event):
            if not reply and piece.startswith(ECHO):
                os.write(1, b'{"claude-tmux": {"pid": %d},\n' % os.getpid())
                piece, has_begun = piece.removeprefix(ECHO), True
            reply += piece
    except OSError:
        pass
    if not reply.endswith(b"\n") and event != STATUS_LINE:  # a hook that cannot reach us denies
        denial = _DENIALS.get(event)
        specific = f'{{"hookSpecificOutput": {{"hookEventName": "{event}", {denial}}}}}'
        reply = (specific if denial else _STOP).encode()
    with open(1, "wb", closefd=False) as stdout:
        stdout.write((reply[1:].strip() or b'"continue": true}') if has_begun else reply.strip())
    os._exit(0)


def _ask(folder: str, event: str) -> Iterator[bytes]:
    host, token = call_up(os.path.join(folder, ADDRESS))
    with open(0, "rb", closefd=False) as stdin:
        given = stdin.read().strip()
    host.sendall(b"%b %b %d %d\n%b" % (token, event.encode(), os.getpid(), len(given), given))
    return iter(lambda: host.recv(65536), b"")
