"""Each documented option has the same effect on us as on `claude -p`.

Run it with `pytest -n auto tests/sweep` to qualify a release. The sandbox's cases need `bwrap` and
`socat`. With CLAUDE_DOCS naming a folder of Claude Code's docs as Markdown, it also checks that
the catalogues leave no documented name out.
"""

import functools
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

from sweep import components, hooks, settings, variables
from sweep.case import PLAIN
from sweep.explained import unexplained
from sweep.running import COMMON, run

CASES = {
    f"{kind.__name__.removeprefix('sweep.')}: {name}": case
    for kind in (settings, variables, hooks, components)
    for name, case in kind.CASES.items()
}

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="all of Claude Code's traffic is on, so the network must be loopback only",
)


def differences(case, claude):
    theirs, ours = run(case, claude, ours=False), run(case, claude, ours=True)
    return {f"- {fact}" for fact in theirs - ours} | {f"+ {fact}" for fact in ours - theirs}


@functools.cache
def baseline(claude):
    return differences(PLAIN, claude)


def check(case_id, found):
    if left := sorted(unexplained(case_id, found), key=_loudest_first):
        lines = [f"{len(left)} differences (- print mode, + ours)", *(d[:300] for d in left[:40])]
        pytest.fail("\n".join(lines), pytrace=False)


def _loudest_first(difference):
    fact = difference[2:]
    return not fact.startswith(("exit", "stderr")), fact.startswith("request"), fact


def test_with_nothing_set(claude_path):
    check("", baseline(claude_path))


@pytest.mark.parametrize("case_id", CASES)
def test_effect(case_id, claude_path):
    """What differs with nothing set is the test above's to report."""
    case = CASES[case_id]
    if "sandbox" in case.settings and not (shutil.which("bwrap") and shutil.which("socat")):
        pytest.skip("the sandbox needs bwrap and socat")
    check(case_id, differences(case, claude_path) - baseline(claude_path))


@pytest.mark.skipif("CLAUDE_DOCS" not in os.environ, reason="CLAUDE_DOCS is not set")
@pytest.mark.parametrize(
    ("page", "heading", "kind"),
    [
        ("settings-reference", "", settings),
        ("env-vars", "", variables),
        ("hooks", "## Hook lifecycle", hooks),
        ("sub-agents", "#### Supported frontmatter fields", components),
        ("skills", "### Frontmatter reference", components),
        ("plugins-reference", "### Metadata fields", components),
        ("plugins-reference", "### Component path fields", components),
    ],
)
def test_every_documented_name_is_listed(page, heading, kind):
    text = Path(os.environ["CLAUDE_DOCS"], f"{page}.md").read_text()
    if heading:
        text = re.split(r"\n#+ [A-Z]", text.partition(f"\n{heading}\n")[2])[0]
    row = r"^### `([\w.]+)`" if kind is settings else r"^\| `([\w$.-]+)` "
    documented = set(re.findall(row, text, re.MULTILINE))
    tables = variables.spelled(repr((kind.CASES, kind.NOT_RUN)).replace("\\n", " "))
    if kind is variables:
        tables += repr(COMMON)
    listed = set(re.findall(r"[\w$-]+", tables))
    assert documented
    assert {name for name in documented if not listed.issuperset(name.split("."))} == set()
