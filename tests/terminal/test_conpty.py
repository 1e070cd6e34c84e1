"""What the ConPTY terminal owes beyond the contract. Away from Windows, use `.ci/wine python`."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from subprocess import PIPE
from typing import Any

import psutil
import pytest
from hypothesis import given, strategies as st

from claude_tmux.errors import StartupError
from claude_tmux.terminal import Program, Terminal, spawn
from claude_tmux.terminal.base import SCROLLBACK
from claude_tmux.terminal.probes import ProbeScanner
from claude_tmux.testing import Home, Pause, Reply, StandIn

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs ConPTY")

SIZE = (120, 40)
PYTHON: str = getattr(sys, "_base_executable", sys.executable)  # not a virtual env's launcher
PROBES = [f"\x1b[{p}" for p in "c 0c >c >0c >q >0q 5n 6n ?6n 14t 16t 18t ?2026$p".split()]  # noqa: SIM905
NEAR_MISSES = ["\x1b[?u", "\x1b[1c", "\x1b[?$p", "\x1b[6\x1b[m", "\x1b[?" + "1" * 11 + "$p", "[c"]

# Starts a process that has left the console and whose parent is gone, and then waits.
ORPHAN = """
import subprocess, sys
middle = '''
import subprocess, sys
sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
print(subprocess.Popen(sleeper, creationflags=subprocess.DETACHED_PROCESS).pid)
'''
pid = subprocess.Popen([sys.executable, "-c", middle], stdout=subprocess.PIPE).stdout.readline()
open("orphan", "wb").write(pid)
print("ready")
input()
"""

Start = Callable[..., Terminal]


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    """Runs Python code in a ConPTY, in `tmp_path`."""
    terminals: list[Terminal] = []

    def start(code: str, *arguments: str, **options: Any) -> Terminal:
        options = {"env": dict(os.environ), "cwd": str(tmp_path), **options}
        terminals.append(spawn("conpty", Program([PYTHON, "-c", code, *arguments], **options)))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


async def shown(terminal: Terminal, text: bytes) -> None:
    while text not in terminal.output():
        await terminal.changed()


def run_host(code: str, *arguments: str, cwd: Path | None = None) -> subprocess.Popen[str]:
    """Runs `code` in another process, where `start(code)` spawns a terminal."""
    prelude = f"""
import asyncio, os, sys
from claude_tmux.terminal import Program, spawn
def start(code):
    terminal = spawn("conpty", Program([{PYTHON!r}, "-c", code], dict(os.environ), os.getcwd()))
    while b"ready" not in terminal.output():
        asyncio.run(terminal.changed())
    return terminal
"""
    argv = [sys.executable, "-c", prelude + code, *arguments]
    return subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, cwd=cwd)


def orphan_in(folder: Path) -> psutil.Process:
    return psutil.Process(int((folder / "orphan").read_text()))


def survivors(*processes: psutil.Process) -> list[psutil.Process]:
    return psutil.wait_procs(processes, timeout=30)[1]


# Probes


@given(st.lists(st.sampled_from([*PROBES, *NEAR_MISSES, "text"])), st.lists(st.integers(0, 60)))
def test_probes_are_answered_however_they_are_split(parts: list[str], cuts: list[int]) -> None:
    output, cuts = "".join(parts), sorted(cuts)
    scanner = ProbeScanner(SIZE)
    pieces = (output[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    expected = "".join(ProbeScanner(SIZE).scan(part) for part in parts if part in PROBES)
    assert "".join(map(scanner.scan, pieces)) == expected


def test_probes_get_the_native_terminals_answers(tmp_path: Path) -> None:
    pytest.importorskip("claude_tmux.terminal._pty")
    output = "".join([*NEAR_MISSES, *PROBES])
    code = """
import os, sys, tty
tty.setraw(0)
os.write(1, sys.argv[1].encode())
answers = b""
while not answers.endswith(b"2026;0$y"):
    answers += os.read(0, 1024)
open("answers", "wb").write(answers)
"""
    program = Program([PYTHON, "-c", code, output], {}, str(tmp_path), size=SIZE)
    with closing(spawn("native", program)) as terminal:
        assert asyncio.run(terminal.wait()) == 0
    assert ProbeScanner(SIZE).scan(output) == (tmp_path / "answers").read_text()


@windows_only
def test_an_answer_reaches_the_program(start: Start) -> None:
    code = r"""
import ctypes, msvcrt, os
kernel32 = ctypes.windll.kernel32
kernel32.SetConsoleMode(msvcrt.get_osfhandle(0), 0x200)  # raw, with escape sequences
os.write(1, b"\x1b[18t")
answer = b""
while not answer.endswith(b"t"):
    answer += os.read(0, 1)
os._exit(0 if answer.endswith(b"[8;40;120t") else 1)
"""
    assert asyncio.run(start(code, size=SIZE).wait()) == 0


# Starting


@windows_only
def test_arguments_folder_and_environment_arrive_untouched(start: Start, tmp_path: Path) -> None:
    folder = tmp_path / "Zoë's 項目 & 100%"
    folder.mkdir()
    arguments = ["%PATH%", "a & b", "a | b", '"{\\"k\\": 1}"', "", "C:\\a b\\", "^!\n", "é😀"]
    code = """
import json, os, sys
json.dump([sys.argv[1:], os.getcwd(), os.environ["VALUE"]], open("seen", "w"))
"""
    env = {**os.environ, "VALUE": "é=😀"}
    assert asyncio.run(start(code, *arguments, cwd=str(folder), env=env).wait()) == 0
    assert json.loads((folder / "seen").read_text()) == [arguments, str(folder), "é=😀"]


@windows_only
def test_a_program_whose_path_needs_quoting(tmp_path: Path) -> None:
    folder = tmp_path / "Programs für Zoë"
    folder.mkdir()
    path = shutil.copy(os.environ["COMSPEC"], folder / "a shell.exe")
    program = Program([str(path), "/c", "exit", "7"], dict(os.environ), str(tmp_path))
    with closing(spawn("conpty", program)) as terminal:
        assert asyncio.run(terminal.wait()) == 7


@windows_only
@pytest.mark.parametrize("name", ["claude.cmd", "claude.BAT", "claude.cmd. "])
def test_a_batch_file_is_refused(tmp_path: Path, name: str) -> None:
    with pytest.raises(StartupError, match=r"cmd\.exe"):
        spawn("conpty", Program([str(tmp_path / name)], dict(os.environ), str(tmp_path)))


@windows_only
@pytest.mark.parametrize(
    ("option", "action"), [("cwd", "enter"), ("stdin", "read"), ("raw_log", "write the raw log")]
)
def test_a_missing_path_is_named(start: Start, tmp_path: Path, option: str, action: str) -> None:
    with pytest.raises(StartupError, match=f"cannot {action} .*nowhere"):
        start("", **{option: str(tmp_path / "nowhere" / "file")})


@windows_only
def test_the_hosts_standard_handles_survive() -> None:
    # A child given no handles of its own takes the host's from Windows, not from Python.
    host = run_host("""
import subprocess
start("print('ready')").close()
echo = "import sys; print(input()); print('error', file=sys.stderr)"
subprocess.run([sys.executable, "-c", echo], stderr=sys.stderr)
""")
    assert host.communicate("input\n") == ("input\n", "error\n")


# Running


@windows_only
def test_a_flood_is_logged_to_its_last_line_and_bounded(start: Start, tmp_path: Path) -> None:
    log = tmp_path / "raw.log"
    code = "import os; [print('x' * 100) for _ in range(4000)]; print('last'); os._exit(3)"
    terminal = start(code, raw_log=str(log))
    assert asyncio.run(terminal.wait()) == 3
    assert len(terminal.output()) == SCROLLBACK
    assert log.read_bytes().endswith(terminal.output())
    assert terminal.screen().endswith("last")


@windows_only
def test_any_loop_can_wait_and_so_can_the_next(start: Start) -> None:
    terminal = start("print('one'); input(); print('two'); input()")
    for loop, text in ((asyncio.SelectorEventLoop(), b"one"), (asyncio.new_event_loop(), b"two")):
        with closing(loop):
            loop.run_until_complete(shown(terminal, text))
        terminal.press("enter")
    assert asyncio.run(terminal.wait()) == 0


# Ending


@windows_only
def test_terminate_works_in_a_host_that_ignores_ctrl_c() -> None:
    code = """
import ctypes
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
terminal = start(sys.argv[1])
terminal.terminate()
print(asyncio.run(terminal.wait()))
"""
    program = """
import signal, sys, time
signal.signal(signal.SIGINT, lambda *_: sys.exit(5))
print("ready")
while True:
    time.sleep(0.1)
"""
    assert run_host(code, program).communicate() == ("5\n", "")


@windows_only
def test_close_ends_the_whole_tree(start: Start, tmp_path: Path) -> None:
    terminal = start(ORPHAN)
    asyncio.run(shown(terminal, b"ready"))
    tree = psutil.Process(terminal.pid), orphan_in(tmp_path)
    terminal.close()
    assert asyncio.run(terminal.wait()) != 0
    assert survivors(*tree) == []


@windows_only
def test_a_killed_host_takes_the_whole_tree(tmp_path: Path) -> None:
    code = "print(os.getpid(), start(sys.argv[1]).pid, flush=True); input()"
    with run_host(code, ORPHAN, cwd=tmp_path) as launcher:
        assert launcher.stdout is not None
        host, program = (psutil.Process(int(pid)) for pid in launcher.stdout.readline().split())
        tree = program, psutil.Process(program.ppid()), orphan_in(tmp_path)
        host.kill()
        assert survivors(*tree) == []


@windows_only
def test_a_killed_supervisor_ends_the_wait(start: Start) -> None:
    terminal = start("input()")
    program = psutil.Process(terminal.pid)
    psutil.Process(program.ppid()).kill()
    asyncio.run(terminal.wait())
    assert survivors(program) == []


# Claude Code


@windows_only
def test_claude_code_saves_its_conversation_when_terminated_in_mid_turn(claude_path: str) -> None:
    with StandIn(Reply("Let me think", Pause(600))) as api, Home(api.url) as home:
        program = Program([claude_path, "Remember this"], home.env, str(home.project))
        with closing(spawn("conpty", program)) as terminal:
            api.wait_for_requests()
            terminal.terminate()
            assert asyncio.run(terminal.wait()) == 0
        (transcript,) = home.path.glob(".claude/projects/*/*.jsonl")
        assert b"Remember this" in transcript.read_bytes()
        assert b'"cost-state"' in transcript.read_bytes()  # written only on a gentle exit


@windows_only
def test_claude_code_takes_keys(claude_path: str) -> None:
    async def decline_to_trust(terminal: Terminal) -> int:
        await shown(terminal, b"Trust")
        ended = asyncio.ensure_future(terminal.wait())
        while not ended.done():  # the dialog ignores its first keys, and does not say until when
            terminal.press("enter")
            await asyncio.wait([ended], timeout=0.5)
        return ended.result()

    with StandIn() as api, Home(api.url) as home:
        with closing(spawn("conpty", Program([claude_path], home.env, str(home.tmp)))) as terminal:
            assert asyncio.run(decline_to_trust(terminal)) == 1
        assert api.requests == []


@windows_only
def test_claude_code_refuses_a_file_in_place_of_the_keyboard(claude_path: str) -> None:
    with StandIn() as api, Home(api.url) as home:
        prompt = str(home.write("prompt", "Hello"))
        program = Program([claude_path], home.env, str(home.project), stdin=prompt)
        with closing(spawn("conpty", program)) as terminal:
            assert asyncio.run(terminal.wait()) == 1
            assert "stdin is not a terminal" in terminal.screen()
