"""Waiting for Claude Code to write a file. watchdog is slow to import, so few runs load this."""

from __future__ import annotations

import asyncio
import os

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer


class Watcher(FileSystemEventHandler):
    """Wakes us when anything is written in some folders, which need not exist yet."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._observer = Observer()
        self._watched: set[str] = set()

    def __enter__(self) -> Watcher:
        self._observer.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._observer.stop()
        self._observer.join()

    def watch(self, folder: str) -> None:
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if folder not in self._watched:
            self._watched.add(folder)
            self._observer.schedule(self, folder)
            self._changed.set()  # for whatever happened there before we looked

    async def changed(self) -> None:
        await self._changed.wait()
        self._changed.clear()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in ("created", "modified", "moved"):  # and not our own reading
            self._loop.call_soon_threadsafe(self._changed.set)
