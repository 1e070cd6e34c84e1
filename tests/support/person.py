"""A person at a terminal."""

import os
import select
import struct
import subprocess
import time

from claude_tmux.terminal.screen import render

PATIENCE = 30  # seconds


class Person:
    """Has run `argv` on a terminal of their own, and reads its screen."""

    def __init__(self, argv, env, cwd=None):
        self._master, slave = os.openpty()
        self.output = b""
        self.resize(130, 45)
        # Opening it by name makes it the controlling terminal of the new session.
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", f'exec "$@" <>{os.ttyname(slave)} >&0 2>&0', "sh", *argv],
            env={"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8", **env},
            cwd=cwd,
            start_new_session=True,
            pass_fds=[slave],
        )
        os.close(slave)

    @property
    def screen(self):
        return render(self.output, self._size)

    def type(self, keys):
        os.write(self._master, keys)

    def resize(self, columns, rows):
        import fcntl
        import termios

        self._size = (columns, rows)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def see(self, text):
        self._read_until(lambda: text in self.screen, f"{text!r} never came")

    def see_no(self, *texts):
        self._read_until(lambda: not any(t in self.screen for t in texts), f"{texts} never went")

    def detach(self):
        """tmux takes keys in order, so afterwards it has dealt with all that were typed."""
        self.type(b"\x02d")
        self.see("[detached")
        assert self.process.wait() == 0

    def wait(self):
        while self._read():
            pass
        return self.process.wait()

    def close(self):
        os.close(self._master)
        self.process.kill()
        self.process.wait()

    def _read_until(self, condition, complaint):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            is_ready = select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]
            assert is_ready and self._read(), f"{complaint}. The screen:\n{self.screen}"

    def _read(self):
        try:
            data = os.read(self._master, 65536)
        except OSError:
            data = b""
        self.output += data
        return data
