"""A network with nothing on it but loopback, so that no test can reach a real service."""

from __future__ import annotations

import ctypes
import os
import socket
import struct
import sys
from pathlib import Path

_NEW_USERS, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


def isolate_network() -> bool:
    """Move this process and its future children there, if the system allows it.

    Call it before starting any thread.
    """
    if sys.platform == "linux":
        import fcntl

        if [name for _, name in socket.if_nameindex()] == ["lo"]:
            return True
        user, group = os.geteuid(), os.getegid()
        if ctypes.CDLL(None).unshare(_NEW_NETWORK | (_NEW_USERS if user else 0)) != 0:
            return False
        if user:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
            Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        with socket.socket() as probe:
            fcntl.ioctl(probe, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        return True
    else:
        return False
