"""The user's hooks that run beside one of ours. None is told what another answers.

Claude Code starts an event's hooks together, and logs each one's answer as it ends. So ours can go
last, by waiting for the processes that were started with it.
"""

from __future__ import annotations

import asyncio
import contextlib

import psutil

from claude_tmux.claude.debug_log import DebugLog
from claude_tmux.claude.hook_host import HookCall
from claude_tmux.waiting import first, in_thread

_TOGETHER = 1  # seconds between the starts of an event's hooks, on a busy machine
_LONGEST = 600  # seconds, which is Claude Code's default timeout for a hook
_LOOK_AGAIN = 0.2  # seconds after which one may have gone to the background
_OF_A_TOOL = "shell-snapshots"  # in its command line


class Rivals:
    def __init__(self, folder: str, log: DebugLog) -> None:
        self._folder, self._log = folder, log
        self._servers: set[psutil.Process] = set()

    async def note_servers(self, call: HookCall) -> None:
        """What runs as the first prompt is submitted is no hook of a tool's, however young."""
        self._servers = set(await in_thread(lambda: self._beside(call.pid)))

    async def wait(self, call: HookCall) -> None:
        """Until the debug log has what they answered."""
        await first(self._exits(call.pid), asyncio.sleep(_LONGEST))
        await self._log.catch_up(call.pid, call.echo)  # it deals with their exits before that

    async def _exits(self, ours: int) -> None:
        def wait_for_some() -> bool:
            rivals = [each for each in self._beside(ours) if each.pid not in unawaited]
            return bool(psutil.wait_procs(set(rivals) - self._servers, _LOOK_AGAIN)[1])

        while True:
            self._log.read()
            unawaited = set(self._log.background_hooks)
            if not await in_thread(wait_for_some):
                return

    def _beside(self, ours: int) -> list[psutil.Process]:
        found = []
        with contextlib.suppress(psutil.Error):
            hook = psutil.Process(ours)
            for other in psutil.Process(hook.ppid()).children():
                with contextlib.suppress(psutil.NoSuchProcess):
                    is_young = abs(other.create_time() - hook.create_time()) < _TOGETHER
                    found += [other] * (is_young and self._may_be_theirs(other))
        return found

    def _may_be_theirs(self, process: psutil.Process) -> bool:
        try:
            line, variables = " ".join(process.cmdline()), process.environ()
        except (psutil.AccessDenied, psutil.ZombieProcess):
            return True
        if self._folder in line or _OF_A_TOOL in line or line.startswith("caffeinate"):
            return False
        return not variables or "CLAUDE_PROJECT_DIR" in variables  # macOS hides those of `sh`
