"""Watching, with a real tmux client attached on a pty."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
import pytest
from support.person import Person

if sys.platform == "win32":
    pytest.skip("tmux needs POSIX", allow_module_level=True)

import fcntl

from claude_tmux.errors import StartupError, UsageError
from claude_tmux.terminal import Watch
from claude_tmux.terminal.tmux import attach

if TYPE_CHECKING:
    from .conftest import Stage

RUN = Watch("run-1", "fix the tests")
PREFIX, PAGE_UP = b"\x02", b"\x1b[5~"

# Asks for pastes, clicks and focus as Claude Code does, and reports all input at each Enter.
LISTENER = r"""
    raw()
    signal.signal(signal.SIGWINCH, lambda *_: say('resized to', *os.get_terminal_size()))
    say('\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[?1004h' + 'up')
    while True:
        say('got', read_until(b'\r'))
"""


Watching = Callable[..., Person]


@pytest.fixture
def backend() -> str:
    return "tmux"


@pytest.fixture
def watching(stage: Stage) -> Iterator[Watching]:
    watchers: list[Person] = []

    def start(command: str, **env: str) -> Person:
        watchers.append(Person(["env", *shlex.split(command)], env))
        watchers[-1].see("detaches")
        return watchers[-1]

    yield start
    for watcher in watchers:
        watcher.close()
    tmux("kill-server")  # the test's private one, for what it released


def tmux(*words: str) -> str:
    command = ["tmux", "-L", "claude-tmux", *words]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def sessions() -> list[str]:
    return tmux("list-sessions", "-F", "#{session_name}").split()


def socket_folder() -> Path:
    return Path(os.environ["TMUX_TMPDIR"], f"tmux-{os.getuid()}").resolve()


def is_held(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


# Watching


def test_the_status_line(stage: Stage, watching: Watching) -> None:
    watcher = watching(stage.start(LISTENER, watch=RUN).attach_command)
    watcher.see("run-1 | keys are ignored, Esc interrupts | C-b d detaches | fix the tests")


@pytest.mark.parametrize(
    "label", ["#{pid} #(echo ran) #[fg=red]x ## #S #", "100% %Y %%", "; kill-server ;", "-a \\;"]
)
def test_a_label_stays_text(stage: Stage, watching: Watching, label: str) -> None:
    terminal = stage.start(LISTENER, watch=Watch("run", f"a\x1b\n\0\udcffb {label}"))
    watching(terminal.attach_command).see(f"| a    b {label}")


@pytest.mark.parametrize(
    "keys",
    [
        b"typed\r",
        b"\x03\x04\x1a\x1b[Z\x1b[A\t",  # Ctrl-C, Ctrl-D, Ctrl-Z, Shift+Tab, Up, Tab
        b"\x1b[200~pasted\rtext\x1b[201~",
        b"\x1b[<0;3;1M\x1b[<0;3;1m\x1b[<2;3;1M\x1b[<2;3;1m",  # clicks
        b"\x1b[O\x1b[I",  # focus
        PREFIX + b"xy" + PREFIX + b"&y" + PREFIX + b"c" + PREFIX + b":kill-server\r",
    ],
    ids=["text", "control", "paste", "mouse", "focus", "tmux"],
)
def test_a_watcher_cannot_type(stage: Stage, watching: Watching, keys: bytes) -> None:
    terminal = stage.start(LISTENER, watch=RUN)
    watcher = watching(terminal.attach_command)
    watcher.type(keys)
    watcher.detach()
    terminal.press("enter")
    stage.see(terminal, "got")
    assert terminal.screen() == "up\ngot b'\\r'"
    assert tmux("list-panes", "-a", "-F", "#{session_name}") == RUN.name


def test_escape_gets_through_alone(stage: Stage, watching: Watching) -> None:
    code = "raw(); say('up'); say('got', read_until(b'\\x1b')); say('then', read_until(b'\\r'))"
    terminal = stage.start(code, watch=RUN)
    watcher = watching(terminal.attach_command)
    watcher.type(b"before\x1b")
    watcher.see("got b'\\x1b'")
    watcher.type(b"after")
    watcher.detach()
    terminal.press("enter")
    stage.see(terminal, "then b'\\r'")


@pytest.mark.parametrize("scroll", [PAGE_UP, b"\x1b[<64;3;3M" * 9], ids=["key", "wheel"])
def test_scrolling_does_not_hold_up_the_run(
    stage: Stage, watching: Watching, scroll: bytes
) -> None:
    terminal = stage.start("    say('long ago' + '\\r\\n' * 45)" + LISTENER, watch=RUN)
    watcher = watching(terminal.attach_command)
    watcher.type(scroll)
    watcher.see("long ago")
    terminal.press("enter")
    stage.see(terminal, "got b'\\r'")
    watcher.detach()


def test_a_watchers_size_is_not_the_programs(stage: Stage, watching: Watching) -> None:
    terminal = stage.start(LISTENER, watch=RUN, size=(70, 20))
    watcher = watching(terminal.attach_command)
    watcher.resize(100, 15)
    stage.start(LISTENER, watch=Watch("run-2", ""), size=(60, 10))
    watcher.detach()
    assert tmux("list-panes", "-a", "-F", "#{pane_width}x#{pane_height}") == "70x20\n60x10"
    assert terminal.screen() == "up"


def test_sharing_the_keyboard_and_taking_it_back(stage: Stage, watching: Watching) -> None:
    terminal = stage.start(LISTENER, watch=RUN)
    watcher = watching(terminal.attach_command)
    terminal.share_keyboard(True)
    watcher.see("the keyboard is yours")
    watcher.type(b"yes\r")
    watcher.see("got b'yes\\r'")

    terminal.share_keyboard(False)
    watcher.see("keys are ignored")
    watcher.type(b"no\r")
    watcher.detach()
    terminal.press("enter")
    stage.see(terminal, "got b'yes\\r'\ngot b'\\r'")


def test_attaching_from_inside_another_tmux(stage: Stage, watching: Watching) -> None:
    terminal = stage.start(LISTENER, watch=RUN)
    inside = {"TMUX": f"{socket_folder()}/default,1,0", "TMUX_TMPDIR": os.environ["TMUX_TMPDIR"]}
    code = "from claude_tmux.terminal.tmux import attach; attach('run-1')"
    watching(shlex.join([sys.executable, "-c", code]), **inside).detach()
    watching(terminal.attach_command, **inside).detach()
    with pytest.raises(UsageError, match="no run called run"):
        attach("run")


# The server


def test_tmux_learns_no_secret_and_reads_no_config(
    stage: Stage, monkeypatch: pytest.MonkeyPatch
) -> None:
    (stage.folder / ".tmux.conf").write_text("set -g @config read")
    monkeypatch.setenv("HOME", str(stage.folder))
    monkeypatch.setenv("HOSTS_KEY", "hunter2")
    stage.start("linger()", "hunter2", env={"KEY": "hunter2"})
    assert tmux("display-message", "-p", "[#{@config}]") == "[]"
    server = psutil.Process(int(tmux("display-message", "-p", "#{pid}")))
    for process in (server, *server.children()):
        assert "hunter2" not in f"{process.cmdline()} {process.environ()}"


@pytest.mark.parametrize(("server", "passed_on"), [("default", True), ("claude-tmux", False)])
def test_a_caller_inside_tmux(
    stage: Stage, monkeypatch: pytest.MonkeyPatch, server: str, passed_on: bool
) -> None:
    inside = f"{socket_folder()}/{server},1,0"
    monkeypatch.setenv("TMUX", inside)
    terminal = stage.start("say('TMUX' in os.environ); linger()", env={"TMUX": inside}, watch=RUN)
    stage.see(terminal, str(passed_on))
    assert sessions() == [RUN.name]


def test_runs_that_start_as_the_server_leaves(stage: Stage) -> None:
    def run(code: int) -> int:
        terminal = stage.start(f"sys.exit({code})")
        return stage.wait(terminal)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(30))) == list(range(30))


def test_a_name_is_refused_while_in_use_and_free_afterwards(stage: Stage) -> None:
    first = stage.start("linger()", watch=RUN)
    with pytest.raises(StartupError, match="duplicate session"):
        stage.start("linger()", watch=RUN)
    assert sessions() == [RUN.name]
    first.close()
    assert stage.wait(stage.start("pass", watch=RUN)) == 0


def test_an_unsafe_name_is_refused(stage: Stage) -> None:
    with pytest.raises(UsageError, match="cannot name a run"):
        stage.start("pass", watch=Watch("a;b", ""))


def test_a_folder_that_others_can_enter_is_refused(stage: Stage) -> None:
    socket_folder().mkdir()
    socket_folder().chmod(0o755)
    with pytest.raises(StartupError, match="not private"):
        stage.start("pass")


# Ending


@pytest.mark.parametrize("command", ["kill-session", "kill-server"])
def test_a_run_outlives_its_pane_until_it_needs_a_person(stage: Stage, command: str) -> None:
    terminal = stage.start("raw(); say('up'); read_until(b'\\r'); say('still here'); linger()")
    stage.see(terminal, "up")
    pane = psutil.Process(int(tmux("list-panes", "-a", "-F", "#{pane_pid}")))
    tmux(command)
    psutil.wait_procs([pane], timeout=1)
    terminal.press("enter")
    stage.see(terminal, "still here")
    terminal.share_keyboard(True)
    assert stage.wait(terminal) == -signal.SIGHUP


def test_a_killed_supervisor_takes_the_program_with_it(stage: Stage) -> None:
    terminal = stage.start("linger()")
    os.kill(psutil.Process(terminal.pid).ppid(), signal.SIGKILL)
    assert stage.wait(terminal) == -signal.SIGHUP
    stage.outlive(terminal.pid)


def test_a_killed_host_leaves_no_session_or_file(stage: Stage) -> None:
    host = "terminal = start(); print(terminal.pid, flush=True); input()"
    command = stage.host_command(host, "say('up'); linger()")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        program = psutil.Process(int(process.stdout.readline()))
        pids = [program.pid, program.ppid(), int(tmux("display-message", "-p", "#{pid}"))]
        process.kill()
    for pid in pids:
        stage.outlive(pid)
    assert os.listdir(socket_folder()) == ["claude-tmux"]  # tmux never removes its own


def test_a_released_program_outlives_its_host(stage: Stage, watching: Watching) -> None:
    hold = stage.folder / "hold"
    host = f"""
        terminal = start(Watch("kept", "", {str(hold)!r}))
        terminal.release()
        terminal.close()
        print(terminal.pid, terminal.attach_command)
    """
    # This returns only once nothing holds the host's pipes.
    run = subprocess.run(stage.host_command(host, LISTENER), capture_output=True, text=True)
    pid, command = run.stdout.strip().split(" ", 1)
    supervisor = psutil.Process(int(pid)).ppid()
    assert is_held(hold)

    watcher = watching(command)
    watcher.see("resized to 130 44")
    watcher.type(b"mine\r")
    watcher.see("mine\\r'")
    watcher.type(PREFIX + b"&")
    watcher.see("kill-window")
    watcher.type(b"y")
    stage.outlive(supervisor)
    assert not is_held(hold)
    assert not psutil.pid_exists(int(pid))
