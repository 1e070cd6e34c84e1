"""The program behind our ordinary hooks. It passes an event to the host, and prints the reply."""

from __future__ import annotations

import os

from claude_tmux.own_programs import python_command
from claude_tmux.sockets import connect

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

    return {event: [{"hooks": [entry(event)]}] for event in events}


def main(folder: str, event: str) -> None:
    try:
        reply = _ask(folder)
    except OSError:
        reply = b""
    if not reply.endswith(b"\n"):  # a hook that cannot reach us denies
        denial = _DENIALS.get(event)
        specific = f'{{"hookSpecificOutput": {{"hookEventName": "{event}", {denial}}}}}'
        reply = (specific if denial else _STOP).encode()
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(reply.strip())
    os._exit(0)


def _ask(folder: str) -> bytes:
    with open(os.path.join(folder, ADDRESS), "rb") as file:
        token, _, address = file.read().partition(b" ")
    with open(0, "rb", closefd=False) as stdin:
        event = stdin.read().strip()
    host = connect(os.fsdecode(address))
    host.sendall(b"%b %d\n%b" % (token, len(event), event))
    return b"".join(iter(lambda: host.recv(65536), b""))
