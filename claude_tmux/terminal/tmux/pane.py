"""What tmux runs in the pane: it lends the pane's tty to the supervisor, and ends when that does.

The tty goes as a descriptor because its name may mean another one in the supervisor's sandbox.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import tty

from claude_tmux.terminal.tmux.channel import Channel


def main(path: str) -> None:
    socket = _socket.socket(_socket.AF_UNIX)
    socket.connect(path)
    supervisor = Channel(socket)
    tty.setraw(0)  # the program's own pty does the echoing and translating
    supervisor.tell("adopt_tty", give=[0])
    _signal.signal(_signal.SIGWINCH, lambda *_: supervisor.tell("follow_size"))
    socket.recv(1)
