import importlib.util
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support.leftovers import assert_nothing_is_left
from support.marks import quick
from support.person import Person

from claude_tmux.testing import isolate_network

pytest_plugins = ["claude_tmux.testing.fixtures"]

_OUR_VARIABLES = ("CLAUDE_TMUX_", "CLAUDE_DOCS")
ISOLATED = isolate_network()

# `&` and `nohup` ignore these, and what the tests start would inherit that. A handler it does not.
for name in ("SIGINT", "SIGHUP"):
    if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        signal.signal(getattr(signal, name), lambda *_: None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# The pinned Claude Code, unless another is being qualified.
if sdk := importlib.util.find_spec("claude_agent_sdk"):
    bundled = Path(sdk.origin).parent / "_bundled" / "claude"
    os.environ.setdefault("CLAUDE_TMUX_CLAUDE_PATH", str(bundled))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Much of a test is waiting for a tool or a timeout."""
    return 2 * (os.cpu_count() or 1)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run only the slow tests")
    parser.addoption("--matrix", action="store_true", help="run every combination, for a release")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        is_slow = bool(item.get_closest_marker("slow"))
        return not item.get_closest_marker("matrix") and is_slow == config.getoption("--slow")

    if not config.getoption("--matrix"):
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)


def pytest_report_header():
    network = "loopback only" if ISOLATED else "not isolated on this system"
    return f"claude: {os.environ.get('CLAUDE_TMUX_CLAUDE_PATH', 'from PATH')}; network: {network}"


@pytest.fixture(autouse=True)
def no_real_account(tmp_path_factory, monkeypatch):
    """The library inherits our environment, so a test that forgets `home` would use the user's."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp()))
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE")) and not name.startswith(_OUR_VARIABLES):
            monkeypatch.delenv(name)


@pytest.fixture
def home(home):
    """Every test that runs Claude Code also checks that it leaves no process behind."""
    yield home
    assert_nothing_is_left(home)


@pytest.fixture(params=["conpty"] if sys.platform == "win32" else quick("native", others=["tmux"]))
def backend(request, home):
    """Runs a test on each of this system's terminals."""
    if request.param == "tmux" and not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    home.env["CLAUDE_TMUX_BACKEND"] = request.param
    return request.param


@pytest.fixture
def person(home):
    """Runs a command on a terminal, in the throwaway home."""
    people = []

    def sit_down(*argv, **env):
        people.append(Person(argv, {**home.env, **env}, home.project))
        return people[-1]

    yield sit_down
    for each in people:
        each.close()
