"""A descriptor as the supervisor needs it, since nothing there may block or raise."""

import os

_CHUNK = 64 * 1024


class End:
    """One end of a pty, pipe or file. Once it fails it is closed, and then ignores all use."""

    def __init__(self, fd: int = -1) -> None:
        self._fd = fd
        self.unsent = b""
        if self:
            os.set_blocking(fd, False)

    def __bool__(self) -> bool:
        return self._fd >= 0

    def fileno(self) -> int:
        return self._fd

    def read(self) -> bytes:
        try:
            if data := os.read(self._fd, _CHUNK):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass  # Linux says EIO where macOS says end of file
        self.close()
        return b""

    def write(self, data: bytes = b"") -> None:
        """Send what there is room for, and leave the rest in `unsent`."""
        self.unsent += data
        try:
            self.unsent = self.unsent[os.write(self._fd, self.unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            self.close()

    def close(self) -> None:
        if self:
            os.close(self._fd)
        self._fd, self.unsent = -1, b""
