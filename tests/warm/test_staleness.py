"""Warm is never wrong: after any change, the request is the one that a cold call sends."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import mcp_server
from support.marks import posix, quick
from support.steps import bash, hooks, write

from claude_tmux.argv import parse
from claude_tmux.host.snapshot import Snapshot
from claude_tmux.testing import Command

pytestmark = pytest.mark.slow

FLAGS = ("--append-system-prompt-file", "extra.txt", "--system-prompt-snapshot", "off")
SKILL = "---\nname: new\ndescription: marker\n---\nDo it."

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(home, *commands):
    for command in commands:
        subprocess.run(["git", *command.split()], cwd=home.project, env=home.env, check=True)


def repository(home):
    git(home, "init -q", "config user.name Ann", "config user.email ann@example.com")
    git(home, "add .", "commit -q --allow-empty -m one")


def sent(api, command, *args, **popen):
    """A call's outcome, and its one request without the conversation's id."""
    api.script()
    done = command("again", *args, **popen)
    (request,) = api.requests
    return done, json.loads(re.sub(r"[0-9a-f-]{36}", "ID", json.dumps(request.body)))


def apart(home):
    """For a cold call that must not find the live conversation, which it would end."""
    return {"TMUX_TMPDIR": str(home.root)}


def add_user_server(home):
    home.write(home.config, json.loads(home.config.read_bytes()) | mcp_server.config())


def move(home):
    home.write("CLAUDE.md", "An import from outside the folder would need consent.")
    home.project = home.write("inner/extra.txt", "old").parent


CHANGES = {
    "CLAUDE.md": lambda home: home.write("CLAUDE.md", "marker"),
    "notes.md": lambda home: home.write("docs/notes.md", "marker"),
    "settings.local.json": lambda home: home.write(
        ".claude/settings.local.json", {"permissions": {"deny": ["Bash"]}}
    ),
    "settings.json": lambda home: home.write(
        "~/.claude/settings.json", hooks(UserPromptSubmit="echo marker")
    ),
    "SKILL.md": lambda home: home.write(".claude/skills/old/SKILL.md", SKILL),
    "skills": lambda home: home.write("~/.claude/skills/new/SKILL.md", SKILL),
    ".mcp.json": lambda home: home.write(".mcp.json", mcp_server.config()),
    ".claude.json": add_user_server,
    "extra.txt": lambda home: home.write("extra.txt", "marker"),
    "$ANTHROPIC_MODEL": lambda home: home.env.update(ANTHROPIC_MODEL="sonnet"),
    "the folder": move,
}


@pytest.fixture
def project(home):
    home.write("CLAUDE.md", "See @docs/notes.md")
    home.write("docs/notes.md", "old")
    home.write(".claude/skills/old/SKILL.md", "---\ndescription: old\n---\nOld.")
    home.write("extra.txt", "old")


@pytest.mark.parametrize(
    "what", quick("notes.md", "settings.local.json", ".claude.json", others=CHANGES)
)
def test_a_change_reaches_new_and_live_conversations(warm, claude_tmux, api, home, project, what):
    resume = ("--resume", warm.ready(*FLAGS))
    before = api.requests[0].body
    CHANGES[what](home)

    new, request = sent(api, warm, *FLAGS)
    assert what in new.verdict or was_renewed(new)
    assert request == sent(api, claude_tmux, *FLAGS)[1]
    assert len(json.dumps(request)) != len(json.dumps(before)), "the change shows in a request"

    fresh = sent(api, claude_tmux, *FLAGS, *resume, "--fork-session", env=apart(home))[1]
    resumed, request = sent(api, warm, *FLAGS, *resume)
    assert what in resumed.verdict
    assert request == fresh


@needs_git
def test_with_no_change_both_hit_and_send_what_cold_calls_do(warm, claude_tmux, api, home, project):
    repository(home)
    resume = ("--resume", warm.ready(*FLAGS))
    noise = {"_": "/usr/bin/time", "OLDPWD": "/elsewhere", "SHLVL": "7"}
    cold = sent(api, claude_tmux, *FLAGS)[1]
    fresh = sent(api, claude_tmux, *FLAGS, *resume, "--fork-session", env=apart(home))[1]

    new, request = sent(api, warm, *FLAGS, env=noise)
    assert (new.verdict, request) == ("hit: spare", cold)
    resumed, request = sent(api, warm, *FLAGS, *resume, env=noise)
    assert (resumed.verdict, request) == ("hit: live", fresh)


@needs_git
@pytest.mark.parametrize(
    "case",
    quick(
        ("commit -q --allow-empty -m two", "hit"),
        ("checkout -q -b other", "miss"),
        others=[
            ("rm -q --cached CLAUDE.md", "hit"),
            ("config user.name Bob", "miss"),
            ("update-ref refs/remotes/origin/master HEAD", "miss"),
        ],
    ),
)
def test_git_state(warm, claude_tmux, api, home, project, case):
    command, verdict = case
    repository(home)
    warm.ready()
    git(home, command)
    new, request = sent(api, warm)
    assert request == sent(api, claude_tmux)[1]
    assert new.verdict.startswith(verdict) or was_renewed(new)  # so a hit is certain


def was_renewed(done):
    """A slow test may find that the daemon has replaced the spare already."""
    return done.verdict == "hit: spare"


def test_an_outdated_spare_is_replaced_before_it_is_needed(warm, claude_tmux, api, home, project):
    warm.ready()
    outdated = warm.statuses("spare")
    home.write("docs/notes.md", "marker")
    warm.until(lambda: [s.id for s in warm.statuses("spare")] not in ([], [outdated[0].id]))
    new, request = sent(api, warm)
    assert (new.verdict, request) == ("hit: spare", sent(api, claude_tmux)[1])


@posix
def test_another_claude(warm, home, claude_path):
    def install(version):
        script = f'#!/bin/sh\nexport ANTHROPIC_MODEL={version}\nexec {claude_path} "$@"\n'
        home.write(f"~/{version}", script).chmod(0o755)
        link.unlink(missing_ok=True)
        link.symlink_to(version)

    link = home.path / "claude"
    home.env["CLAUDE_TMUX_CLAUDE_PATH"] = str(link)
    install("claude-old")
    conversation = warm.ready()
    install("claude-new")
    assert list(warm("new").result["modelUsage"]) == ["claude-new"]
    assert warm("on", "--resume", conversation).verdict == f"miss: {link} has changed"


def test_other_flags_restart_a_conversation(warm, api):
    conversation = warm.ready()
    again = warm("again", "--resume", conversation, "--model", "claude-other")
    assert again.verdict == "miss: the live conversation differs in --model"
    assert api.requests[-1].body["model"] == "claude-other"
    assert "first" in json.dumps(api.requests[-1].body["messages"])


@posix
def test_what_cannot_use_a_spare_says_why(warm, home):
    warm.ready()
    chosen = "11111111-2222-4333-a444-555555555555"
    assert "--session-id" in warm("hi", "--session-id", chosen).verdict
    assert warm("more", "--resume", chosen).verdict == "hit: live"
    assert "--safe-mode" in warm("hi", "--safe-mode").verdict
    assert "cannot load under --safe-mode" in warm("hi", "--safe-mode").verdict
    assert "--raw-log" in warm("hi", "--raw-log", home.tmp / "raw").verdict


def test_a_spare_has_its_mcp_servers_unless_one_has_failed(warm, api, home):
    working = ("--mcp-config", json.dumps(mcp_server.config()))
    warm.ready(*working)
    assert warm("hi", *working).verdict == "hit: spare"
    assert "mcp__lab__echo" in json.dumps(api.requests[-1].body)

    warm.command("--stop", "all")
    late = {"mcpServers": {"lab": {"command": sys.executable, "args": ["server.py"]}}}
    warm.ready("--mcp-config", json.dumps(late))
    shutil.copy(mcp_server.__file__, home.project / "server.py")
    warm("hi", "--mcp-config", json.dumps(late))
    assert "mcp__lab__echo" in json.dumps(api.requests[-1].body)


@posix
def test_nothing_passes_from_one_conversation_to_another(warm, api, home):
    home.write("inner/file", "")
    flags = ("--allowedTools", "Bash")
    warm.ready(*flags)
    api.script(bash("cd inner"))
    warm("a secret", *flags)
    warm.parked("spare")
    api.script(bash("pwd"))
    assert warm("where?", *flags).verdict == "hit: spare"
    assert api.requests[-1].tool_results[0]["content"] == str(home.project)
    assert "a secret" not in json.dumps(api.requests[-1].body)


def in_a_worktree(home):
    """Moves the project into a worktree, and returns the main checkout."""
    main = home.project
    repository(home)
    git(home, "worktree add -q ../tree")
    home.project = home.root / "tree"
    home.trust(home.project)
    return main


@needs_git
@posix
def test_a_rule_that_is_revoked_in_the_main_checkout(warm, api, home):
    local = in_a_worktree(home) / ".claude/settings.local.json"
    home.write(local, {"permissions": {"allow": ["Bash(touch *)"]}})
    resume = ("--resume", warm.ready())
    home.write(local, {})
    for flags in ((), resume):
        api.script(bash("touch made"))
        done = warm("go", *flags)
        assert str(local) in done.verdict or (was_renewed(done) and not flags)
        assert not (home.project / "made").exists()


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"CLAUDE.md": "See **@rules.md** first", "rules.md": "old"}, "rules.md"),
        ({"CLAUDE.md": "See **@rules.md** first"}, "rules.md"),
        ({"~/.claude/settings.json": {"autoMemoryDirectory": "~/notes"}}, "~/notes/MEMORY.md"),
    ],
    ids=["import", "missing import", "memory"],
)
def test_instructions_in_other_places(warm, api, home, files, changed):
    for name, content in files.items():
        home.write(name, content)
    warm.ready()
    home.write(changed, "marker")
    assert "marker" in json.dumps(sent(api, warm)[1])


def test_the_script_of_an_mcp_server(warm, api, home):
    script = home.write("server.py", Path(mcp_server.__file__).read_text())
    server = {"command": sys.executable, "args": ["${SCRIPT:-server.py}"]}
    home.write(".mcp.json", {"mcpServers": {"lab": server}})
    warm.ready()
    script.write_text(script.read_text().replace('"echo":', '"marker":'))
    assert "mcp__lab__marker" in json.dumps(sent(api, warm)[1])


@posix
def test_a_resume_starts_in_the_calls_folder(warm, api, home):
    home.write("notes.txt", "marker-outer")
    home.write("sub/notes.txt", "marker-inner")
    api.script(bash("cd sub"))
    first = warm("go", "--allowedTools=Bash")
    api.script(bash("pwd"))
    warm("read @notes.txt", "--allowedTools=Bash", "--resume", first.id)
    assert re.findall(r"marker-\w+", json.dumps(api.requests[0].body)) == ["marker-outer"]
    assert api.requests[1].tool_results[0]["content"] == str(home.project)


@posix
def test_a_grant_ends_with_its_call(warm, api, home):
    update = {"type": "setMode", "mode": "acceptEdits", "destination": "session"}
    decision = {"behavior": "allow", "updatedPermissions": [update]}
    output = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
    once = f"test -e one || echo '{json.dumps(output)}'"
    home.write(".claude/settings.json", hooks(PermissionRequest=once))
    api.script(write("one"))
    first = warm("go")
    api.script(write("two"))
    warm("more", "--resume", first.id)
    assert [(home.project / name).exists() for name in ("one", "two")] == [True, False]


# What Claude Code reads that shapes no request: its own state and caches, and git's, which
# `Repository` checks.
ITS_OWN = re.compile(
    r"/\.claude\.json|/\.git(/|$)|/\.gitconfig|/git/ignore|/keybindings\.json|^/tmp/|\.jsonl$|/\.in_use"
    r"|/\.claude/(backups|cache|sessions|plugins/(store|data)|shell-snapshots|session-env)\b"
)


@needs_git
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_every_file_that_claude_code_reads_is_checked(home, claude_tmux, claude_path):
    main = in_a_worktree(home)
    for folder in ("~/.claude", main / ".claude", ".claude", "../added/.claude", "~/market/kit"):
        home.write(f"{folder}/settings.json", {"env": {"FROM": "settings"}})
        for name in ("skills/s/SKILL.md", "commands/c.md", "agents/a.md", "output-styles/o.md"):
            home.write(f"{folder}/{name}", SKILL)
        home.write(f"{folder}/rules/r.md", "A rule, with *@../more.txt*")
        home.write(f"{folder}/more.txt", "More.")
        home.write(f"{folder}/CLAUDE.md", "Instructions.")
    home.write(main / ".claude/settings.local.json", {"model": "sonnet"})
    home.write("CLAUDE.local.md", "See (@docs/local.md)")
    home.write("docs/local.md", "Local.")
    home.write(".mcp.json", mcp_server.config())
    home.write("~/notes/MEMORY.md", "Remembered.")
    home.write("~/.claude/settings.json", {"autoMemoryDirectory": "~/notes"})
    home.write("~/market/kit/.claude-plugin/plugin.json", {"name": "kit"})
    market = {"name": "m", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    home.write("~/market/.claude-plugin/marketplace.json", market)
    plugin = Command(home, claude_path, "plugin")
    assert plugin("marketplace", "add", home.path / "market").code == 0
    assert plugin("install", "kit@m").code == 0

    argv, trace = ["go", "--trust", "--add-dir=../added"], home.root / "trace"
    traced = Command(home, "strace", "-f", "-z", "-e", "trace=open,openat", "-o", trace)
    assert traced(*claude_tmux.argv, *argv).stdout == "OK\n"
    opened = re.findall(rf'"({home.root}/[^"]*)", O_RDONLY', trace.read_text())
    read = {path for path in map(os.path.normpath, opened) if os.path.isfile(path)}
    checked = Snapshot(parse(argv, home.env, str(home.project)), time.time()).paths
    unchecked = (p.removeprefix(str(home.root)) for p in read - set(map(os.path.normpath, checked)))
    assert len(read) > 20
    assert sorted(path for path in unchecked if not ITS_OWN.search(path)) == []
