"""Finding the processes that a test started, by the throwaway home that they inherited."""

import contextlib
import os
import time

import psutil


def processes_of(home):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            env = process.environ()
            ours = str(home.path) == env.get("HOME") or str(home.tmp) == env.get("TMUX_TMPDIR")
            if ours and process.pid != os.getpid():
                found.append(process)
    return found


def running(home, words):
    """Those whose command line has these words."""
    found = []
    for process in processes_of(home):
        with contextlib.suppress(psutil.Error):
            found += [process] * (words in " ".join(process.cmdline()))
    return found


def assert_nothing_is_left(home, patience=10):
    """Those that are already on their way out get a moment. The others are killed."""
    deadline = time.monotonic() + patience
    # Not `wait_procs`: an orphan stays a zombie where nothing reaps it, as in a container.
    while (left := processes_of(home)) and time.monotonic() < deadline:
        psutil.wait_procs(left, timeout=0.05)
    commands = []
    for process in left:
        with contextlib.suppress(psutil.Error):
            commands.append(process.cmdline())
            process.kill()
    assert not commands, f"still running: {commands}"


def run_folders(home):
    return sorted(home.tmp.glob("claude-tmux*/*-*"))
