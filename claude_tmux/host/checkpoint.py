"""Where a live conversation stood when its last call ended, to tell if another has gone on with it.

Nothing locks a transcript. Its size says little, since our own Claude Code saves a reply up to
100 ms after the turn. But whatever is dated after the turn is somebody else's.
"""

from __future__ import annotations

import contextlib
import os
import time

from claude_tmux.claude import transcript
from claude_tmux.host.snapshot import stamp

_SAVED_WITHIN = 2  # seconds, with room to spare


class Checkpoint:
    def __init__(self, path: str) -> None:
        self.time = time.time()
        self.path = path
        self._stamp = stamp(self.path)

    def overtaken(self) -> bool:
        """Whether the transcript has been added to, replaced or removed by somebody else."""
        if not (now := stamp(self.path)):
            return bool(self._stamp) or time.time() > self.time + _SAVED_WITHIN
        *_, size, inode = self._stamp or (0, now[-1])
        if now[-1] != inode or now[-2] < size:
            return True
        return any(
            isinstance(record, transcript.User | transcript.Assistant)
            and record.at > self.time * 1000
            for record in transcript.Follower(self.path, size).read()
        )

    def backdate(self) -> None:
        """Claude Code writes as it exits, which would make this the one to `--continue`."""
        if not self.overtaken():
            with contextlib.suppress(OSError):
                os.utime(self.path, (self.time, self.time))
