"""Programs call other things on the executable that they were given, or insist on `claude`."""

import json
import os
import re
import shutil

import pytest
from support.marks import posix

from claude_tmux import flags
from claude_tmux.cli.stand_in import run_if_theirs
from claude_tmux.testing import Command

pytestmark = posix


@pytest.fixture
def named_claude(home, claude_path):
    """Puts a link, or a script, before Claude Code on PATH."""
    del home.env["CLAUDE_TMUX_CLAUDE_PATH"]
    first, second = (home.write(f"../{name}/x", "").parent for name in ("first", "second"))
    (second / "claude").symlink_to(claude_path)
    home.env["PATH"] = os.pathsep.join([str(first), str(second), home.env["PATH"]])

    def install(script=None):
        if script:
            home.write(first / "claude", f"#!/bin/sh\n{script}\n").chmod(0o755)
        else:
            (first / "claude").symlink_to(shutil.which("claude-tmux", path=home.env["PATH"]))
        return Command(home, "claude")

    return install


def test_we_know_each_subcommand(home, claude_path):
    listed = Command(home, claude_path)("--help").stdout.partition("Commands:")[2]
    names = {name for row in re.findall(r"(?m)^  ([\w|-]+)", listed) for name in row.split("|")}
    assert "mcp" in names and names <= flags.SUBCOMMANDS


def test_a_subcommand_goes_to_claude_code(api, claude_tmux):
    assert json.loads(claude_tmux("auth", "status", "--json").stdout)["loggedIn"]
    assert "No MCP servers" in claude_tmux("--warm", "--model", "haiku", "mcp", "list").stdout
    assert api.requests == []


@pytest.mark.parametrize(
    "argv",
    [
        ["-p", "doctor"],
        ["doctor", "-p"],
        ["--", "doctor"],
        ["--name", "mcp", "go"],
        ["go", "mcp"],
        ["doctor", "-o", "json"],
    ],
    ids=" ".join,
)
def test_a_prompt_may_be_such_a_word(argv):
    assert run_if_theirs("claude-tmux", argv) is None


@pytest.mark.parametrize(("word", "flag"), [("attach", "--attach"), ("stop", "--stop")])
def test_what_sounds_like_our_flags(claude_tmux, word, flag):
    done = claude_tmux(word, "some-run")
    assert done.code == 2 and f"use {flag}" in done.stderr


@pytest.mark.parametrize("args", [("go", "--wach"), ("--wach", "go")], ids=" ".join)
def test_a_near_miss(claude_tmux, args):
    assert claude_tmux(*args).stderr.endswith("(Did you mean --watch?)\n")


@pytest.mark.parametrize(
    "script", [None, 'exec claude-tmux --as-claude --timeout=60 "$@"'], ids=str
)
def test_under_the_name_claude(api, named_claude, script):
    claude = named_claude(script)
    assert claude("--version").stdout.endswith("(Claude Code)\n")
    assert claude("-p", "go").stdout == "OK\n"
    assert (
        "cli)" in api.requests[0].headers["User-Agent"]
        and "sdk" not in api.requests[0].headers["User-Agent"]
    )


def test_a_persons_claude_opens_as_ever(home, named_claude, person):
    named_claude()
    person("claude").see("for agents")


@pytest.mark.parametrize("args", [("go",), ("mcp", "list")], ids=" ".join)
def test_a_script_that_hides_us_is_no_endless_loop(home, named_claude, args):
    home.write("../inner", '#!/bin/sh\nexec claude-tmux "$@"\n').chmod(0o755)
    done = named_claude(f'exec {home.root}/inner "$@"')(*args)
    assert done.code and "CLAUDE_TMUX_CLAUDE_PATH" in done.stderr
