"""The manual says what the code does. The library's examples are run in tests/sdk."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from claude_tmux import flags
from claude_tmux.claude.capabilities import CALLBACKS, HOOK_EVENTS, HOOKS, NEEDS, PLUGIN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_each_of_print_modes_flags_has_its_status():
    rows = [
        line.split("|")[1:4] for line in read("docs/differences.md").splitlines() if "| `--" in line
    ]
    statuses = {
        name: (relay.strip(), transcript.strip())
        for names, relay, transcript in rows
        for name in re.findall(r"`(--[\w-]+)`", names)
    }
    assert set(statuses) == {flag.name for flag in flags.PRINT_MODE}
    for flag in flags.PRINT_MODE:
        relay, transcript = statuses[flag.name]
        refused = flag.role == flags.REFUSED
        assert (relay == "refused") == refused, flag.name
        needs = NEEDS.get(flag.field)
        assert (transcript == "refused") == (refused or needs in (PLUGIN, HOOK_EVENTS)), flag.name
        assert ("with hooks" in transcript) >= (needs in (HOOKS, CALLBACKS)), flag.name
        assert ("passed" in (relay, transcript)) == (flag.role == flags.PASSED), flag.name


def test_each_of_our_flags_is_described():
    manual = read("docs/command.md") + read("docs/warm.md")
    assert [flag.name for flag in flags.OURS if f"`{flag.name}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", read(page)):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", read(target))
        assert not anchor or anchor in [
            re.sub("['`]", "", each.lower().replace(" ", "-")) for each in headings
        ]


def test_the_example_of_a_users_own_test(home):
    [example] = re.findall(r"```python\n(.*?)```", read("docs/command.md"), re.DOTALL)
    home.write("test_example.py", example)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    done = subprocess.run(command, env=home.env, cwd=home.project, capture_output=True, text=True)
    assert "1 passed" in done.stdout
