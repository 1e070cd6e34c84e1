"""What every terminal promises, checked on each that this platform has."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import psutil
import pytest

from claude_tmux.errors import StartupError
from claude_tmux.terminal.base import SCROLLBACK

if TYPE_CHECKING:
    from .conftest import Stage

WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="about POSIX processes")


@pytest.fixture(params=["conpty"] if WINDOWS else ["native", "tmux"])
def backend(request: pytest.FixtureRequest) -> str:
    return str(request.param)


def report(stage: Stage, expression: str, *args: str, **fields: object) -> object:
    """The value of `expression` in a hosted program."""
    file = stage.folder / "report.json"
    code = f"import json; value = {expression}; json.dump(value, open({str(file)!r}, 'w'))"
    terminal = stage.start(code, *args, **fields)
    assert stage.wait(terminal) == 0, terminal.screen()
    return json.loads(file.read_text())


# Starting


def test_arguments_arrive_unchanged(stage: Stage) -> None:
    words = ["", "two words", "ends;", ";", "#{pid}", '"%PATH%" \\', "naïve 日本", "x" * 25_000]
    assert report(stage, "sys.argv[1:]", *words) == words


def test_the_environment_is_the_programs_own(stage: Stage, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("THE_HOSTS", "secret")
    stage.start("linger()", env={"AN_EARLIER_CALLERS": "secret"})
    env = report(stage, "dict(os.environ)", env={"GIVEN": "a=b ü"})
    assert isinstance(env, dict)
    assert env["GIVEN"] == "a=b ü"
    assert not {"THE_HOSTS", "AN_EARLIER_CALLERS", "TMUX", "TMUX_PANE"} & env.keys()


def test_it_runs_in_the_folder(stage: Stage) -> None:
    folder = stage.folder / "a #{b} ü;"
    folder.mkdir()
    assert folder.samefile(str(report(stage, "os.getcwd()", cwd=str(folder))))


def test_the_size_is_set_from_the_start(stage: Stage) -> None:
    assert report(stage, "list(os.get_terminal_size(1))", size=(93, 31)) == [93, 31]


def test_pid_is_the_programs(stage: Stage) -> None:
    assert report(stage, "os.getpid()") == stage.terminals[0].pid


def test_a_file_can_be_stdin(stage: Stage) -> None:
    file = stage.folder / "input"
    file.write_bytes(bytes(range(256)))
    seen = report(stage, "[list(sys.stdin.buffer.read()), os.isatty(1)]", stdin=str(file))
    assert seen == [list(range(256)), True]


@pytest.mark.parametrize("what", ["program", "cwd", "stdin", "raw_log"])
def test_a_missing_path_is_named(stage: Stage, what: str) -> None:
    missing = str(stage.folder / "no" / "such")
    program = stage.program("pass")
    if what == "program":
        program.argv[0] = missing
    else:
        setattr(program, what, missing)
    with pytest.raises(StartupError) as raised:
        stage.spawn(program)
    assert missing in str(raised.value)


def test_a_nul_is_refused_rather_than_cut(stage: Stage) -> None:
    with pytest.raises(StartupError, match="NUL"):
        stage.start("pass", "before\0after")


def test_many_threads_can_spawn_at_once(stage: Stage) -> None:
    count = 4 if WINDOWS else 20
    with ThreadPoolExecutor(count) as pool:
        terminals = list(
            pool.map(
                stage.start,
                [f"raw(); say('up'); read_until(b'\\r'); sys.exit({n})" for n in range(count)],
            )
        )
    for terminal in terminals:  # which have outlived the threads that spawned them
        stage.see(terminal, "up")
        terminal.press("enter")
    assert [stage.wait(terminal) for terminal in terminals] == list(range(count))


@posix_only
def test_no_descriptor_is_inherited(stage: Stage) -> None:
    stage.start("linger()")
    with open(os.devnull) as file:
        os.set_inheritable(file.fileno(), True)
        fds = report(stage, "[n for n in range(256) if os.path.exists(f'/dev/fd/{n}')]")
    assert fds == [0, 1, 2]


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGPIPE", "SIGUSR1"])
def test_signals_start_afresh(stage: Stage, name: str) -> None:
    number = signal.Signals[name]
    program = stage.program("")
    program.argv = ["/bin/sh", "-c", f"kill -{name[3:]} $$"]  # Python would ignore SIGPIPE itself
    handler = signal.signal(number, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    try:
        terminal = stage.spawn(program)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(number, handler)
    assert stage.wait(terminal) == -number


@posix_only
def test_a_killed_supervisor_takes_the_program_with_it(stage: Stage) -> None:
    stage.backend = "tmux"
    terminal = stage.start("linger()")
    os.kill(psutil.Process(terminal.pid).ppid(), signal.SIGKILL)
    assert stage.wait(terminal) == -signal.SIGHUP
    stage.outlive(terminal.pid)


@posix_only
def test_it_has_the_hosts_umask_and_limits(stage: Stage) -> None:
    host = """
        import resource
        os.umask(0o057)
        resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))
        print(start().screen())
    """
    program = "say(oct(os.umask(0)), os.sysconf('SC_OPEN_MAX'), 'up')"
    assert subprocess.check_output(stage.host_command(host, program)) == b"0o57 99 up\n"


@posix_only
def test_spawning_imports_nothing_slow(stage: Stage) -> None:
    slow = {"asyncio", "cffi", "dataclasses", "enum", "json", "libtmux", "pyte", "re", "typing"}
    host = f"""if True:
        import sys
        before = set(sys.modules)
        from claude_tmux.terminal import Program, spawn
        terminal = spawn({stage.backend!r}, Program(["/bin/cat"], {{}}, "/"))
        terminal.press("enter"), terminal.output(), terminal.terminate(), terminal.close()
        print(*set(sys.modules) - before)
    """
    imported = subprocess.check_output([sys.executable, "-c", host], text=True).split()
    assert "claude_tmux.terminal" in imported
    assert not slow.intersection(imported)


# Keys and output


def test_keys(stage: Stage) -> None:
    terminal = stage.start("raw(); say('up'); say(read_until(b'\\r'))")
    stage.see(terminal, "up")
    for key in ("down", "enter"):
        terminal.press(key)
    stage.see(terminal, repr(b"\xe0P\r" if WINDOWS else b"\x1b[B\r"))


@pytest.mark.skipif(WINDOWS, reason="under Wine, a lone ESC never reaches the program")
def test_escape(stage: Stage) -> None:
    terminal = stage.start("raw(); say('up'); read_until(b'\\x1b'); sys.exit(5)")
    stage.see(terminal, "up")
    terminal.press("escape")
    assert stage.wait(terminal) == 5


@posix_only  # ConPTY answers by itself, and how is not ours to say
@pytest.mark.parametrize(
    ("probe", "start", "end"),
    [
        (b"\x1b[c", b"\x1b[?", b"c"),
        (b"\x1b[>c", b"\x1b[>", b"c"),
        (b"\x1b[6n", b"\x1b[1;1", b"R"),
        (b"\x1b[>0q", b"\x1bP>|", b"\x1b\\"),
        (b"\x1b[18t", b"\x1b[8;", b"t"),
    ],
)
def test_probes_are_answered(stage: Stage, probe: bytes, start: bytes, end: bytes) -> None:
    answer = report(stage, f"(raw(), os.write(1, {probe}), read_until({end}).hex())[-1]")
    assert bytes.fromhex(str(answer)).startswith(start)


@posix_only
def test_following_gives_all_output_and_says_when_some_is_lost(stage: Stage) -> None:
    code = "raw(); say('up'); read_until(b'x'); say(*os.get_terminal_size()); read_until(b'y')"
    terminal = stage.start(code + "; os.write(1, b'.' * 300_000); say('end'); linger()")

    async def follow(until: bytes) -> list[tuple[bytes, bool]]:
        pieces = []
        async for piece in terminal.follow():
            pieces.append(piece)
            if until in b"".join(data for data, _ in pieces):
                break
        return pieces

    stage.see(terminal, "up")
    terminal.resize((50, 12))
    terminal.pass_keys(b"x")
    pieces = asyncio.run(follow(b"50 12"))
    assert (pieces[0][0][:2], any(is_lost for _, is_lost in pieces)) == (b"up", False)
    terminal.pass_keys(b"y")
    stage.see(terminal, "end")
    assert asyncio.run(follow(b"end"))[0][1]


def test_the_screen_is_what_a_person_would_see(stage: Stage) -> None:
    terminal = stage.start("say('first'); os.write(1, b'wrong\\rright')")
    stage.wait(terminal)
    assert terminal.screen().split() == ["first", "right"]


def test_the_raw_log_has_everything_and_is_private(stage: Stage) -> None:
    log = stage.folder / "log"
    log.write_text("an older log " * 1000)
    terminal = stage.start("say('first'); say('last')", raw_log=str(log))
    stage.wait(terminal)
    assert b"first" in terminal.output()
    assert log.read_bytes() == terminal.output()
    assert WINDOWS or log.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_does_not_stop_the_run(stage: Stage) -> None:
    terminal = stage.start("say('done')", raw_log="/dev/full")
    assert (stage.wait(terminal), terminal.screen()) == (0, "done")


def test_changed_waits_for_output_or_the_end(stage: Stage) -> None:
    terminal = stage.start("linger()")

    async def main() -> None:
        waiting = asyncio.create_task(terminal.changed())
        for _ in range(10):
            await asyncio.sleep(0)
        assert WINDOWS or not waiting.done()  # ConPTY has things of its own to say
        os.kill(terminal.pid, signal.SIGTERM)
        await waiting
        await terminal.wait()
        await terminal.changed()  # after the end, it never waits

    asyncio.run(main())


def test_a_flood_neither_blocks_the_program_nor_grows_memory(stage: Stage) -> None:
    megabytes = 1 if WINDOWS else 24
    code = f"""
        raw(); say('up'); read_until(b'\\r')
        for _ in range({megabytes} * 16):
            sys.stdout.buffer.write((b'x' * 62 + b'\\r\\n') * 1024)
        sys.stdout.flush(); say('the end')
        linger()
    """
    terminal = stage.start(code)
    stage.see(terminal, "up")
    holder = psutil.Process(terminal.pid).parent() if stage.backend == "tmux" else psutil.Process()
    assert holder is not None
    before = holder.memory_info().rss
    terminal.press("enter")
    while b"the end" not in terminal.output()[-1000:]:
        asyncio.run(terminal.changed())
    assert len(terminal.output()) == SCROLLBACK
    assert holder.memory_info().rss - before < 8 * 2**20


def test_output_is_read_while_the_host_is_busy(stage: Stage) -> None:
    terminal = stage.start("sys.stdout.write('x' * 500_000)")
    stage.outlive(terminal.pid)  # with no event loop, and no call to the terminal
    assert stage.wait(terminal) == 0


# Ending


def test_any_number_may_wait_or_give_up(stage: Stage) -> None:
    terminal = stage.start("raw(); say('up'); read_until(b'\\r'); sys.exit(7)")
    stage.see(terminal, "up")

    async def main() -> list[int]:
        impatient, *others = [asyncio.create_task(terminal.wait()) for _ in range(4)]
        await asyncio.sleep(0)
        impatient.cancel()
        terminal.press("enter")
        return await asyncio.gather(*others)

    assert asyncio.run(main()) == [7, 7, 7]
    assert stage.wait(terminal) == 7


@posix_only
def test_the_exit_does_not_wait_for_a_grandchild(stage: Stage) -> None:
    code = """
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if grandchild := os.fork():
            say(grandchild); sys.exit(3)
        linger()
    """
    terminal = stage.start(code)
    assert stage.wait(terminal) == 3
    os.kill(int(terminal.screen()), signal.SIGKILL)  # which fails unless it is still there


@posix_only
def test_closing_the_tty_is_not_the_exit(stage: Stage) -> None:
    terminal = stage.start("os.closerange(0, 3); time.sleep(0.1); os._exit(4)")
    assert stage.wait(terminal) == 4


def test_terminate_lets_it_save_its_work(stage: Stage) -> None:
    code = """
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: (say('saved'), os._exit(9)))
        say('up'); linger()
    """
    terminal = stage.start(code)
    stage.see(terminal, "up")
    terminal.terminate()
    assert stage.wait(terminal) == 9
    assert "saved" in terminal.screen()


def test_close_kills_wakes_waiters_and_leaves_the_output(stage: Stage) -> None:
    terminal = stage.start("signal.signal(signal.SIGTERM, signal.SIG_IGN); say('up'); linger()")
    stage.see(terminal, "up")

    async def main() -> int:
        waiting = asyncio.create_task(terminal.wait())
        await asyncio.sleep(0)
        terminal.close()
        return await waiting

    assert asyncio.run(main()) == (1 if WINDOWS else -signal.SIGKILL)
    assert WINDOWS or not psutil.pid_exists(terminal.pid)
    terminal.press("enter")
    terminal.terminate()
    terminal.close()
    assert terminal.screen().startswith("up")


@posix_only
def test_nothing_is_left_in_the_host(stage: Stage) -> None:
    host = """
        import psutil
        from claude_tmux.errors import StartupError
        me = psutil.Process()
        before = me.num_fds()
        start().close()
        try:
            spawn(sys.argv[1], Program(["/no/such"], {}, "/", raw_log=os.devnull))
        except StartupError:
            print(me.num_fds() - before, me.children())
    """
    command = [*stage.host_command(host, "say('up'); linger()"), stage.backend]
    assert subprocess.check_output(command) == b"0 []\n"


@posix_only
def test_the_hosts_other_children_are_left_to_it(stage: Stage) -> None:
    other = subprocess.Popen(["/bin/sh", "-c", "exit 6"])
    stage.outlive(other.pid)
    terminal = stage.start("pass")
    stage.wait(terminal)
    terminal.close()
    assert other.wait() == 6


@posix_only
def test_a_host_may_ignore_sigchld_and_have_no_standard_streams(stage: Stage) -> None:
    host = """
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.closerange(0, 3)
        terminal = start()
        terminal.terminate()
        asyncio.run(terminal.wait())
        terminal.close()
        os._exit(42)
    """
    assert subprocess.call(stage.host_command(host, "say('up'); linger()")) == 42


def test_programs_end_with_a_killed_host(stage: Stage) -> None:
    host = "both = start(), start(); print(*(each.pid for each in both), flush=True); input()"
    command = stage.host_command(host, "say('up'); linger()")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        pids = [int(word) for word in process.stdout.readline().split()]
        assert [psutil.pid_exists(pid) for pid in pids] == [True, True]
        process.kill()
    for pid in pids:
        stage.outlive(pid)
