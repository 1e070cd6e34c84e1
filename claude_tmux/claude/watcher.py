"""Waiting for Claude Code to write a file. watchdog is slow to import, so few runs load this."""

from __future__ import annotations

import asyncio
import os
import threading
from collections import Counter
from functools import cache

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

_WATCH_BEGINS = 0.5  # seconds. On macOS it does so in the background, and can miss the first write.


class _Watches:
    """All of a process's. An observer that is stopped early leaks descriptors (watchdog 7.1)."""

    def __init__(self) -> None:
        self._observer = Observer()
        self._observer.start()
        self._users: Counter[ObservedWatch] = Counter()
        self._lock = threading.Lock()

    def add(self, handler: Watcher, folder: str) -> ObservedWatch:
        with self._lock:
            watch = self._observer.schedule(handler, folder)
            self._users[watch] += 1
        return watch

    def remove(self, handler: Watcher, watch: ObservedWatch) -> None:
        with self._lock:
            self._users -= Counter([watch])
            if self._users[watch]:
                self._observer.remove_handler_for_watch(handler, watch)
            else:
                self._observer.unschedule(watch)


@cache
def _watches_of(pid: int) -> _Watches:
    """A forked child does not get its parent's threads."""
    return _Watches()


class Watcher(FileSystemEventHandler):
    """Wakes us when anything is written in some folders, which need not exist yet."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._watches = _watches_of(os.getpid())
        self._watched: dict[str, ObservedWatch] = {}

    def __enter__(self) -> Watcher:
        return self

    def __exit__(self, *exc_info: object) -> None:
        for watch in self._watched.values():
            self._watches.remove(self, watch)

    def watch(self, folder: str) -> None:
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if folder not in self._watched:
            self._watched[folder] = self._watches.add(self, folder)
            self._changed.set()  # for whatever happened there before we looked
            self._loop.call_later(_WATCH_BEGINS, self._changed.set)

    async def changed(self) -> None:
        await self._changed.wait()
        self._changed.clear()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in ("created", "modified", "moved"):  # and not our own reading
            self._loop.call_soon_threadsafe(self._changed.set)
