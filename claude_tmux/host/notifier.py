"""`--notify`: the caller's command, which gets an event on its stdin and is never waited for."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading

from claude_tmux.codec import Json, encode
from claude_tmux.config import Config


def notify(config: Config, event: Json) -> None:
    """Start it. A file holds the event, since a pipe that is not read would hold us up."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(encode(event) + b"\n")
        stdin.seek(0)
        command = subprocess.Popen(
            config.notify,
            shell=True,
            cwd=config.cwd,
            env=config.env,
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=sys.platform != "win32",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    threading.Thread(target=command.wait, daemon=True).start()
