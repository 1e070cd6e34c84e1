"""Each run's private folder, which holds its socket, its settings and its status.

A folder is alive while somebody holds its lock. The system drops a lock however its holder
ends, so the next run can sweep up after one that was killed.
"""

from __future__ import annotations

import os
import stat
import sys

from claude_tmux.errors import StartupError

# A socket's path holds about 100 bytes, and a run's name and socket take 30 of them.
_LONGEST_ROOT = 70
MOVED_BY = "TEMP" if sys.platform == "win32" else "TMUX_TMPDIR"
STATUS = "card"  # the file's name, which runs of other versions share


def is_elevated() -> bool:
    """Whether we run "as administrator" on Windows, while the user's other programs do not."""
    if sys.platform == "win32":
        import ctypes

        own_token, elevation_type, full = ctypes.c_void_p(-4), 18, 2
        found, size = ctypes.c_ulong(), ctypes.c_ulong()
        ask = ctypes.windll.advapi32.GetTokenInformation
        ask(own_token, elevation_type, ctypes.byref(found), 4, ctypes.byref(size))
        return found.value == full
    else:
        return False


def root(env: dict[str, str]) -> str:
    """This user's folder. As with tmux, cron and a login shell must agree on it, so /tmp leads."""
    if sys.platform == "win32":
        # Ordinary programs cannot enter a folder that an elevated one has made, nor should they.
        name = "claude-tmux-elevated" if is_elevated() else "claude-tmux"
        path = os.path.join(env.get("TEMP") or env.get("LOCALAPPDATA", ""), name)
        os.makedirs(path, 0o700, exist_ok=True)
        return path
    else:
        user = os.geteuid()
        for parent in (
            env.get("TMUX_TMPDIR"),
            "/tmp",
            env.get("XDG_RUNTIME_DIR"),
            env.get("TMPDIR"),
        ):
            path = f"{parent}/claude-tmux-{user}"
            if not os.path.isabs(path) or len(os.fsencode(path)) > _LONGEST_ROOT:
                continue
            try:
                os.mkdir(path, 0o700)
            except FileExistsError:
                pass
            except OSError:
                continue
            found = os.lstat(path)
            private = found.st_uid == user and found.st_mode == stat.S_IFDIR | 0o700
            if private and os.access(path, os.W_OK):
                return path
        raise StartupError(
            "cannot make a private folder in /tmp: set TMUX_TMPDIR to a short path that you own"
        )


class RunFolder:
    """A new, locked folder, named after `cwd`. The name is the run's id."""

    def __init__(self, env: dict[str, str], cwd: str) -> None:
        self.root = root(env)
        stem = "".join(c for c in os.path.basename(cwd) if c.isascii() and c.isalnum())
        while True:
            self.name = f"{stem[:12] or 'run'}-{os.urandom(3).hex()}"
            self.path = os.path.join(self.root, self.name)
            self.lock = os.path.join(self.path, "lock")
            try:
                os.mkdir(self.path, 0o700)
            except FileExistsError:
                continue
            if self._take_lock():
                return

    def _take_lock(self) -> bool:
        """False if a sweep took the folder away first."""
        try:
            self._held = os.open(self.lock, os.O_CREAT | os.O_RDONLY, 0o600)
        except FileNotFoundError:
            return False
        if sys.platform != "win32":  # there, an open file is a lock
            import fcntl

            fcntl.flock(self._held, fcntl.LOCK_SH)
        if os.path.exists(self.lock):
            return True
        os.close(self._held)
        return False

    def share(self) -> RunFolder:
        """The same folder for one more holder. It lasts until each has closed it."""
        other = object.__new__(RunFolder)
        vars(other).update(vars(self))
        other._take_lock()
        return other

    def remove(self, *names: str) -> None:
        for name in set(names).intersection(os.listdir(self.path)):
            os.remove(os.path.join(self.path, name))

    def write(self, name: str, content: str | bytes) -> str:
        """Put a whole file in place, and return its path."""
        path = os.path.join(self.path, name)
        data = content if isinstance(content, bytes) else os.fsencode(content)
        with open(path + "~", "wb") as file:
            file.write(data)
        try:
            os.replace(path + "~", path)
        except PermissionError:  # Windows replaces no file that somebody is reading
            with open(path, "wb") as file:
                file.write(data)
        return path

    def close(self) -> None:
        """Let go of the folder, and remove it unless somebody else holds it too."""
        if self._held >= 0:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(self._held, fcntl.LOCK_UN)  # a child that is being forked has a copy
            os.close(self._held)
            self._held = -1
            _remove_if_dead(self.path)


def wait_for_lock(root: str, name: str) -> int:
    """A descriptor that keeps our other processes waiting until it is closed."""
    lock = os.open(os.path.join(root, name), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock, msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        os.close(lock)
        raise
    return lock


def sweep(root: str) -> list[str]:
    """Remove the folders of dead runs, and return those of the living."""
    folders = [entry.path for entry in os.scandir(root) if entry.is_dir() and "-" in entry.name]
    return [path for path in folders if not _remove_if_dead(path)]


def statuses(root: str) -> list[bytes]:
    """The status of each live run, as JSON."""
    return [status for path in sweep(root) if (status := _status(path))]


def status_at(path: str) -> bytes | None:
    """That of a live run. After a reboot the path may be anybody's, so nothing is removed."""
    lock = os.path.join(path, "lock")
    try:
        if sys.platform == "win32":
            os.rename(lock, lock)
        else:
            import fcntl

            if os.lstat(os.path.dirname(path)).st_uid == os.geteuid():
                with open(lock, "rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return _status(path)
    except OSError:
        pass
    return None


def _status(path: str) -> bytes | None:
    try:
        with open(os.path.join(path, STATUS), "rb") as file:
            return file.read()
    except OSError:
        return None  # just starting, or just ended


def _remove_if_dead(path: str) -> bool:
    lock = os.path.join(path, "lock")
    try:
        if sys.platform == "win32":
            os.remove(lock)
            _remove(path, os.listdir(path))
        else:
            import fcntl

            with open(lock, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(path, os.listdir(path))
    except FileNotFoundError:
        try:
            # Windows keeps a file that is open, so a removal may have stopped after the lock.
            if "lock" not in (names := os.listdir(path)):
                _remove(path, names)
        except OSError:
            pass  # gone already, or just being born
    except OSError:
        return False
    return True


def _remove(path: str, names: list[str]) -> None:
    for name in sorted(names, key="lock".__eq__):
        if os.path.isdir(entry := os.path.join(path, name)) and not os.path.islink(entry):
            _remove(entry, os.listdir(entry))
        else:
            os.remove(entry)
    os.rmdir(path)
