"""How the host and the supervisor talk to each other.

Both are the same Python run by the same user, so a message is a marshalled tuple, with
descriptors attached. Each answer comes through a pipe of its own: a question that Ctrl-C cuts
short cannot leave its answer for the next one to find.
"""

from __future__ import annotations

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_INT = 4  # bytes in a length, and in a descriptor
_MOST_FDS = 1
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)


class Refusal(Exception):
    """The other side could not do it. The arguments are those of `Program.failure`."""


class Channel:
    """One end of a connection."""

    def __init__(self, socket: _socket.socket) -> None:
        socket.setblocking(True)  # whatever the host gave to `socket.setdefaulttimeout`
        self._socket = socket

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        one, other = _socket.socketpair()
        return cls(one), cls(other)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def tell(self, name: str, *args: Any, give: Sequence[int] = ()) -> None:
        """Have the other side call `name(*args, *give)`. The descriptors are closed here."""
        self._send((name, args, False), give)

    def ask(self, name: str, *args: Any) -> Any:
        """The same, and wait for the result. Raises `EOFError` if the other side has gone."""
        ours, theirs = os.pipe()
        with open(ours, "rb") as answer:
            self._send((name, args, True), [theirs])
            result, refusal = marshal.load(answer)
        if refusal:
            raise Refusal(*refusal)
        return result

    def serve(self, handler: object) -> bool:
        """Carry out one message with `handler`'s method. False if the other side has gone."""
        try:
            (name, args, wants_answer), fds = self._receive()
        except (EOFError, ConnectionError):
            return False
        method: Callable[..., Any] = getattr(handler, name)
        if not wants_answer:
            method(*args, *fds)
            return True
        try:
            outcome: Any = method(*args), None
        except Refusal as refusal:
            outcome = None, refusal.args
        try:
            with open(fds[-1], "wb") as answer:
                marshal.dump(outcome, answer)
        except BrokenPipeError:
            pass
        return True

    def _send(self, message: Any, fds: Sequence[int]) -> None:
        body = marshal.dumps(message)
        data = len(body).to_bytes(_INT, sys.byteorder) + body
        packed = b"".join(fd.to_bytes(_INT, sys.byteorder) for fd in fds)
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)] if fds else []
        try:
            sent = self._socket.sendmsg([data], rights, _NO_SIGPIPE)
            if sent < len(data):
                self._socket.sendall(data[sent:], _NO_SIGPIPE)
        except ConnectionError:
            pass  # `tell` does not care, and `ask` finds its pipe closed
        finally:
            for fd in fds:
                os.close(fd)

    def _receive(self) -> tuple[Any, list[int]]:
        header, rights, _, _ = self._socket.recvmsg(_INT, _socket.CMSG_SPACE(_INT * _MOST_FDS))
        fds = [fd for _, _, packed in rights for fd in memoryview(packed).cast("i")]
        for fd in fds:
            os.set_inheritable(fd, False)
        length = int.from_bytes(header, sys.byteorder)
        body = b""
        while len(body) < length and (part := self._socket.recv(length - len(body))):
            body += part
        return marshal.loads(body), fds  # EOFError if it is cut short, or empty
