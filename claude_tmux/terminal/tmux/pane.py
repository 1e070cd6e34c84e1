"""What tmux runs in the pane. It copies between its tty and the host, and ends when either does."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import os
import select
import tty

# Among the keys, this frames what tmux has to say: a window's size, or a command's name.
OPEN, CLOSE = b"\x1b_claude-tmux ", b"\x1b\\"
_CHUNK = 64 * 1024


def main(path: str) -> None:
    host = _socket.socket(_socket.AF_UNIX)
    host.connect(path)
    tty.setraw(0)  # the program's own pty does the echoing and translating
    resized, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    _signal.set_wakeup_fd(wakeup)
    _signal.signal(_signal.SIGWINCH, lambda *_: None)
    os.write(wakeup, b".")
    with open(1, "wb") as screen:
        while True:
            source = select.select([resized, 0, host.fileno()], [], [])[0][0]
            if not (data := os.read(source, _CHUNK)):
                os._exit(0)
            if source == resized:
                host.sendall(b"%b%dx%d%b" % (OPEN, *os.get_terminal_size(0), CLOSE))
            elif source == 0:
                host.sendall(data)
            else:
                screen.write(data)
                screen.flush()
