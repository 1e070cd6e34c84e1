"""Finding a run's processes. We end a process only by its id, and only once we know it is ours.

Claude Code starts each tool in a session of its own, so once it is killed nothing ties them to
it but a variable that they inherited. macOS hides the variables of its own programs, such as `sh`,
so a driver also notes the descendants that it sees while a tool runs.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable

import psutil

from claude_tmux.registry import MARK
from claude_tmux.registry.status import RunStatus


def descends_from(pid: int, ancestor: int) -> bool:
    try:
        return any(parent.pid == ancestor for parent in psutil.Process(pid).parents())
    except psutil.Error:
        return False


def is_running(pid: int) -> bool:
    """Whether a process is neither dead nor stopped."""
    if sys.platform == "win32":  # where asking for its status lists every thread on the machine
        return psutil.pid_exists(pid)
    else:
        try:
            return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED)
        except psutil.Error:
            return False


def descendants(pid: int) -> set[psutil.Process]:
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def kill_leftovers(status: RunStatus, known: Iterable[psutil.Process] = ()) -> None:
    """Kill whatever a run's Claude Code left behind when it died. `known` were its descendants."""
    for root in filter(psutil.Process.is_running, known):
        _kill_tree(root)
    seen: set[psutil.Process] = set()
    # Again, in case one of them forked while we looked.
    while found := {p for p in psutil.process_iter() if _belongs(p, status)} - seen:
        seen |= found
        for process in found:
            try:
                process.kill()
            except psutil.Error:
                continue


def wait_for(pids: set[int], run: str) -> None:
    """Wait until those of these processes that are the run's have been reaped."""
    psutil.wait_procs(of_run(pids, run))


def kill_trees(pids: set[int], run: str, known: Iterable[psutil.Process] = ()) -> None:
    """Kill those of these processes that are the run's, and their descendants."""
    for root in (*of_run(pids, run), *(p for p in known if p.pid in pids and p.is_running())):
        _kill_tree(root)


def _kill_tree(root: psutil.Process) -> None:
    for process in (root, *descendants(root.pid)):
        with contextlib.suppress(psutil.Error):
            process.kill()


def of_run(pids: set[int], run: str) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            # One that has ended has no environment left to tell by.
            if process.status() == psutil.STATUS_ZOMBIE or process.environ().get(MARK) == run:
                found.append(process)
    return found


def terminate(pid: int, status: RunStatus) -> psutil.Process | None:
    """Ask a process to end, if it is this run's."""
    try:
        if pid and _belongs(process := psutil.Process(pid), status):
            if sys.platform == "win32":  # where `terminate` kills
                from claude_tmux.terminal.conpty_supervisor import interrupt

                if interrupt(pid):
                    return process
            process.terminate()
            return process
    except psutil.Error:
        pass
    return None


def stop(statuses: list[RunStatus], grace: float) -> None:
    """End these runs' Claude Codes: gently, and by force after `grace` seconds."""
    asked = {process: status for status in statuses if (process := terminate(status.pid, status))}
    for process in psutil.wait_procs(list(asked), grace)[1]:
        kill_leftovers(asked[process])


def _belongs(process: psutil.Process, status: RunStatus) -> bool:
    try:
        # The system rounds start times, and works them out from a clock that may since have moved.
        young = process.create_time() > status.started - 3600
        return young and process.environ().get(MARK) == status.id
    except (psutil.Error, OSError):
        return False
