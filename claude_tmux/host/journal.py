"""All that one call has printed, for whoever asks with `--wait` or `--logs`.

It is in memory, and past a point in a file that has no name, so nothing outlives the run.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO

from claude_tmux.codec import Json, encode
from claude_tmux.errors import StartupError
from claude_tmux.protocol.client import Client
from claude_tmux.registry.folder import root
from claude_tmux.registry.outcomes import Entry
from claude_tmux.waiting import Changes

LONGEST = 256 * 1024 * 1024  # bytes, after which only results are added
_IN_MEMORY = _PIECE = 1024 * 1024
_BATCH = 256  # entries that wait to be encoded. A short call with no reader encodes none.
_LEFT_OUT = Entry(notice="there was no room for all of the output: from here on, only results")
_FOR_THE_CLIENT = ("control_", "transcript_mirror")


class Journal(Client):
    """Stands between a run and its client. `on_message` sees each message after the client."""

    def __init__(
        self, client: Client, env: dict[str, str], on_message: Callable[[Json], None]
    ) -> None:
        self.result: Json | None = None  # the latest
        self.is_over = False
        self._client, self._env, self._on_message = client, env, on_message
        self._pending: list[Entry] = []
        self._file: IO[bytes] | None = None
        self._size = 0  # of the file
        self._overflow = bytearray()
        self._lock = threading.Lock()  # a thread stores it while others read
        self._changes = Changes()

    def emit(self, message: Json) -> None:
        self._client.emit(message)
        if not message["type"].startswith(_FOR_THE_CLIENT):
            self.result = message if message["type"] == "result" else self.result
            self.add(Entry(message=message))
            self._on_message(message)

    def notice(self, text: str) -> None:
        self._client.notice(text)
        self.add(Entry(notice=text))

    def hint(self, text: str) -> None:
        self._client.hint(text)
        self.add(Entry(hint=text))

    def trace(self, text: str) -> None:
        self._client.trace(text)

    def detach(self, run_id: str, name: str) -> None:
        self._client.detach(run_id, name)

    async def confirm(self, question: str) -> bool | None:
        return await self._client.confirm(question)

    def add(self, entry: Entry) -> None:
        self._pending.append(entry)
        self.is_over |= entry.exit is not None
        if len(self._pending) >= _BATCH:
            self._read(self._size + len(self._overflow))
        self._changes.notify()

    def ended_with(self, last: Entry) -> Iterator[bytes]:
        """The entries so far and one more, as JSON lines."""
        position = 0
        while piece := self._read(position):
            position += len(piece)
            yield piece
        yield from _lines([last])

    async def pieces(self, follows: bool) -> AsyncIterator[bytes]:
        """The entries so far, or up to the call's exit."""
        position = 0
        while (piece := self._read(position)) or (follows and not self.is_over):
            position += len(piece)
            if piece:
                yield piece
            else:
                await self._changes.next()

    def _read(self, position: int) -> bytes:
        with self._lock:
            if self._pending:
                self._write()
            if self._file and position < self._size:
                self._file.seek(position)
                return self._file.read(min(_PIECE, self._size - position))
            return bytes(self._overflow[position - self._size :])

    def _write(self) -> None:
        entries, self._pending = self._pending, []
        if not self._overflow and self._size < LONGEST:
            try:
                if not self._file:
                    from tempfile import SpooledTemporaryFile

                    self._file = SpooledTemporaryFile(_IN_MEMORY, dir=root(self._env))  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                self._file.seek(self._size)
                self._file.writelines(_lines(entries))
                self._file.flush()
                self._size = self._file.tell()
                return
            except (OSError, StartupError):
                pass  # a full disk is no reason to fail a run
        kept = [e for e in entries if e.exit or (e.message and e.message["type"] == "result")]
        self._overflow += b"".join(_lines(kept if self._overflow else [_LEFT_OUT, *kept]))


def _lines(entries: list[Entry]) -> Iterator[bytes]:
    return (encode(entry) + b"\n" for entry in entries)
