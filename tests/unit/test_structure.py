"""The shape of the code, as docs/architecture.md draws it."""

import ast
import re
from pathlib import Path

import pytest

import claude_tmux
from claude_tmux import flags

ROOT = Path(claude_tmux.__file__).parent
MODULES = {path.relative_to(ROOT).as_posix(): path for path in sorted(ROOT.rglob("*.py"))}

# Each may import those in the rows below it, and none beside it.
LAYERS = [
    ["__main__"],
    ["cli", "sdk"],
    ["host", "testing"],
    ["runner"],
    ["claude"],
    ["registry"],
    ["rules", "terminal"],
    ["protocol"],
    ["argv", "server"],
    ["config", "flags", "errors", "codec", "names", "own_programs", "sockets", "waiting"],
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def nodes(module):
    return ast.walk(ast.parse(MODULES[module].read_bytes()))


def imports(module):
    for node in nodes(module):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down():
    upward = [
        (module, name)
        for module in MODULES.keys() - {"__init__.py"}
        for name in imports(module)
        if name.startswith("claude_tmux.") and name != "claude_tmux.__version__"
        if (own := re.split("[/.]", module)[0]) != (other := name.split(".")[1])
        if DEPTH[other] <= DEPTH[own]
    ]
    assert upward == []


@pytest.mark.parametrize("package", ["rules/", "runner/"])
def test_the_middle_does_no_io_of_its_own(package):
    names = {n for m in MODULES if m.startswith(package) for n in imports(m)}
    used = {name.partition(".")[0] for name in names - {"os.path.join", "os.path.normpath"}}
    forbidden = {"os", "socket", "subprocess", "psutil", "pathlib"}
    assert used & (forbidden | ({"asyncio"} if package == "rules/" else set())) == set()


def test_only_the_table_spells_flags():
    """A sentence for a person may mention one."""
    spelled = [
        (module, node.value)
        for module in MODULES.keys() - {"flags.py"}
        for node in nodes(module)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if node.value.startswith("--") and node.value.partition("=")[0] in flags.FLAGS
    ]
    assert spelled == []


def test_nothing_above_the_drivers_knows_their_kinds():
    kinds = re.compile(r"(relay|transcript)_driver|claude\.relay\b")
    outside = (module for module in MODULES if not module.startswith("claude/"))
    assert [name for module in outside for name in imports(module) if kinds.search(name)] == []
