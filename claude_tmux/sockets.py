"""Local sockets that only this user can reach.

They are Unix sockets in a private folder. Windows gets loopback, where the token is the only
defence. `_socket` loads in no time, unlike `socket`.
"""

from __future__ import annotations

import _socket
import os
import sys


class Listener:
    """Listens at `path`, or on Windows at a loopback port. `address` says which."""

    def __init__(self, path: str) -> None:
        self.token = os.urandom(16).hex()
        if sys.platform == "win32":
            self.socket = _socket.socket(_socket.AF_INET)
            self.socket.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{self.socket.getsockname()[1]}"
        else:
            self.socket = _socket.socket(_socket.AF_UNIX)
            self.socket.bind(path)
            self.address = path
        self.socket.listen(128)
        self.contact = f"{self.token} {self.address}"  # all that a peer needs


def call_up(contact_file: str) -> tuple[_socket.socket, bytes]:
    """A connection to the `Listener` whose `contact` is in a file, and its token."""
    with open(contact_file, "rb") as file:
        token, _, address = file.read().partition(b" ")
    return connect(os.fsdecode(address)), token


def connect(address: str) -> _socket.socket:
    """Connect to a `Listener`'s address."""
    target: str | tuple[str, int] = address
    if sys.platform == "win32":
        client = _socket.socket(_socket.AF_INET)
        client.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        target = ("127.0.0.1", int(address.partition(":")[2]))
    else:
        client = _socket.socket(_socket.AF_UNIX)
    try:
        client.connect(target)
    except OSError:
        client.close()
        raise
    return client


def pair() -> tuple[_socket.socket, _socket.socket]:
    if sys.platform == "win32":
        import socket

        return socket.socketpair()
    else:
        return _socket.socketpair()


def peer_pid(connection: _socket.socket) -> int | None:
    """The process at the other end, or None where the system cannot tell."""
    if sys.platform == "linux":
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        return int.from_bytes(credentials[:4], sys.byteorder)
    elif sys.platform == "darwin":
        try:
            return connection.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
        except OSError as error:  # once it has closed its end
            raise ConnectionResetError(error.errno, error.strerror) from None
    else:
        return None


def owner_pid(connection: _socket.socket) -> int | None:
    """`peer_pid`, on Windows too, where it blocks to search the table of all connections."""
    if sys.platform == "win32":
        import psutil

        ends = connection.getpeername(), connection.getsockname()
        found = (
            each for each in psutil.net_connections("tcp4") if (each.laddr, each.raddr) == ends
        )
        return next((each.pid for each in found), None)
    else:
        return peer_pid(connection)
