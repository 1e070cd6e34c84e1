"""Start-up dialogs, and `--doctor`."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest
from support.marks import posix, quick

from claude_tmux.terminal.base import KEYS
from claude_tmux.testing import Reply, finish
from claude_tmux.testing.home import DUMMY_KEY

pytestmark = [posix, pytest.mark.slow]  # Wine's console garbles a dialog's redraws


def untrust(home):
    config = json.loads(home.config.read_text())
    home.write(home.config, {**config, "projects": {}})


def unapprove_key(home):
    config = json.loads(home.config.read_text())
    del config["customApiKeyResponses"]
    home.write(home.config, config)


def untrusted_repository(home):
    untrust(home)
    subprocess.run(["git", "init", "-q", home.project], env=home.env, check=True)


def import_from_outside(home):
    home.write("~/outside.md", "marker-outside")
    home.write("CLAUDE.md", "@~/outside.md")


def empty_home(home):
    """As in a CI job. Without the helper, first-run set-up calls Anthropic whatever the URL."""
    untrusted_repository(home)
    home.config.unlink()
    home.write("~/.claude/settings.json", {"apiKeyHelper": "echo $ANTHROPIC_API_KEY"})


QUESTIONS = {
    untrust: "trust the folder",
    untrusted_repository: "trust the folder",
    unapprove_key: "use ANTHROPIC_API_KEY",
    import_from_outside: "import files from outside",
    empty_home: "first-run set-up",
}


@pytest.mark.parametrize("situation", QUESTIONS)
def test_what_is_saved_for_good_needs_a_yes(api, home, claude_tmux, backend, situation):
    situation(home)
    for _ in range(2):  # the first refusal must not have been saved as a no
        done = claude_tmux("hello", "-o", "json")
        assert (done.code, done.stdout, api.requests) == (2, "", [])
        assert QUESTIONS[situation] in done.stderr
        assert "--trust" in done.stderr
    assert claude_tmux("hello", "--trust").stdout == "OK\n"
    assert claude_tmux("hello").stdout == "OK\n"
    assert len(api.requests) == 2
    assert ("marker-outside" in str(api.requests)) == (situation is import_from_outside)


@pytest.mark.parametrize(("answer", "code"), [(b"y\r", 0), (b"\r", 2), (b"no\r", 2)])
def test_a_person_is_asked(api, home, claude_tmux, person, answer, code):
    untrust(home)
    user = person(*claude_tmux.argv, "hello")
    user.see("[y/N]")
    assert f"trust the folder {home.project}" in user.screen.replace("\n", "")
    user.type(answer)
    assert (user.wait(), len(api.requests)) == (code, int(code == 0))


def test_a_conversation_that_quotes_a_dialog(api, claude_tmux):
    quote = "Trust this folder?\n\n❯ No, exit\n\n  Yes, I trust this folder\n\nenter to confirm"
    api.script(f"{quote}")
    claude_tmux("hello")
    assert claude_tmux("again", "--continue", "--max-turns", "1").stdout == "OK\n"


FAKE = """#!{python}
import sys, tty
tty.setraw(0)
print({screen!r}.replace("\\n", "\\r\\n"), end="", flush=True)
open("keys", "wb", 0).write(sys.stdin.buffer.read(1))
"""


@pytest.mark.parametrize(
    ("screen", "cause"),
    [
        ("Limit reached\n❯ Upgrade your plan\n  Wait\nenter to confirm", "that we do not know"),
        ("Limit reached\nkey: sk-ant-secret", "did not start in 2 s"),
    ],
)
def test_an_unknown_screen_gets_no_key(home, claude_tmux, screen, cause):
    """No release has such a screen yet, so a script plays a later one."""
    fake = home.write("fake", FAKE.format(python=sys.executable, screen=screen))
    fake.chmod(0o755)
    done = claude_tmux("hello", "--trust", "--claude-path", fake, "--startup-timeout", "2")
    assert (done.code, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "| Limit reached" in done.stderr
    assert "secret" not in done.stderr
    assert (home.project / "keys").read_bytes() == b""


def lines_of(report):
    return {line.split()[1]: line for line in report.stdout.splitlines()}


def test_doctor(api, home, claude_tmux):
    report = claude_tmux("--doctor")
    assert (report.code, api.requests) == (0, [])
    assert list(lines_of(report)) == ["claude", "login", "terminals", "folder", "turn", "warm"]
    assert "the driver is the relay" in report.stdout
    assert list(home.path.rglob("*.jsonl")) == []


def test_doctor_says_what_to_do(home, claude_tmux):
    untrust(home)
    report = claude_tmux("--doctor", env={"ANTHROPIC_API_KEY": ""})
    lines = lines_of(report)
    assert report.code == 2
    assert lines["login"].startswith("FAIL") and "claude auth login" in lines["login"]
    assert lines["folder"].startswith("FAIL") and "--trust" in lines["folder"]
    assert lines["turn"].startswith("ok")


def configure(home, **fields):
    home.write(home.config, json.loads(home.config.read_text()) | fields)


@pytest.mark.parametrize("after", quick(0.05, others=[0, 0.2, 0.35]))
def test_a_pause_as_a_dialog_opens(home, claude_tmux, after):
    untrust(home)
    process = claude_tmux.start("hello", "--trust", "--trace", bufsize=0)
    assert b"yes, Claude Code may trust" in process.stderr.readline()
    [claude] = psutil.Process(process.pid).children()
    time.sleep(after)
    claude.suspend()
    time.sleep(0.45)
    claude.resume()
    assert finish(process).stdout == "OK\n"


def test_the_key_that_submits_means_nothing_to_a_dialog(home, person, claude_path):
    untrust(home)
    user = person(claude_path)
    user.see("❯ No")
    time.sleep(0.5)  # until it takes Enter
    user.type(KEYS["ctrl+x ctrl+s"] + KEYS["ctrl+enter"])
    user.type(KEYS["down"])
    user.see("❯ Yes")


@pytest.mark.parametrize("flags", [("--permission-mode=plan",), ()], ids=str)
def test_the_users_default_mode_is_left_alone(home, claude_tmux, flags):
    settings = {"permissions": {"defaultMode": "acceptEdits" if flags else "plan"}}
    file = home.write("~/.claude/settings.json", settings)
    assert claude_tmux("hello", *flags).stdout == "OK\n"
    assert json.loads(file.read_text()) == settings


def test_a_costly_run_opens_no_notice(api, home, claude_tmux):
    configure(home, oauthAccount={"organizationRole": "admin", "workspaceRole": "workspace_admin"})
    api.script(Reply("One.", output_tokens=500_000))
    two = '{"type": "user", "message": {"content": "go"}}\n' * 2
    done = claude_tmux("--input-format=stream-json", "-o", "stream-json", stdin=two)
    assert (done.result["result"], done.result["total_cost_usd"] > 5) == ("OK", True)


def test_a_pinned_model_stays(api, home, claude_tmux):
    pinned = "claude-sonnet-4-5@20250929"
    home.env |= dict.fromkeys(("CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_SKIP_VERTEX_AUTH"), "1")
    home.env |= {"ANTHROPIC_VERTEX_PROJECT_ID": "lab", "CLOUD_ML_REGION": "global"}
    home.env |= {"ANTHROPIC_VERTEX_BASE_URL": api.url, "ANTHROPIC_DEFAULT_SONNET_MODEL": pinned}
    assert claude_tmux("hello").stdout == "OK\n"
    assert api.requests[-1].body["model"] == pinned
    assert not (home.path / ".claude/settings.json").exists()


@pytest.mark.parametrize("where", ["variable", "settings"])
def test_a_screen_reader_in_an_untrusted_folder(home, claude_tmux, where):
    untrust(home)
    reader = {"CLAUDE_AX_SCREEN_READER": "1"}
    home.write("~/.claude/settings.json", {"env": reader} if where == "settings" else {})
    done = claude_tmux("hello", "--trust", env=reader if where == "variable" else {})
    assert done.stdout == "OK\n"


def test_a_key_helper_that_would_ask_at_the_terminal(api, home, claude_tmux, backend):
    helper = "read key </dev/tty || key=sk-ant-unasked; echo $key"
    home.write("~/.claude/settings.json", {"apiKeyHelper": helper})
    if os.geteuid() == 0:  # who may open any terminal, unless in a container
        claude_tmux.argv = ("setpriv", "--bounding-set=-sys_admin", *claude_tmux.argv)
    assert claude_tmux("hello", env={"ANTHROPIC_API_KEY": ""}).stdout == "OK\n"
    assert "sk-ant-unasked" in api.requests[0].headers.values()


def test_the_advice_in_the_home_folder(home, claude_tmux):
    done = claude_tmux("hello", cwd=home.path)
    assert "pass --trust to say yes, or work outside your home folder" in done.stderr
    assert claude_tmux("hello", "--trust", cwd=home.path).stdout == "OK\n"


def test_a_key_that_was_once_declined(home, claude_tmux):
    configure(home, customApiKeyResponses={"approved": [], "rejected": [DUMMY_KEY[-20:]]})
    done = claude_tmux("hello")
    assert (done.code, "once told not to use it" in done.stderr) == (1, True)


def test_a_sandbox_that_cannot_start_is_reported(home, claude_p, claude_tmux):
    home.write("~/.claude/settings.json", {"sandbox": {"enabled": True}})
    warned = ["Sandbox disabled" in command("hello").stderr for command in (claude_p, claude_tmux)]
    assert warned[0] == warned[1]


def test_the_users_debug_log(home, claude_tmux):
    claude_tmux("hello", "--debug-file", "logs/mine")
    claude_tmux("hello", "--debug")
    [usual] = home.path.glob(".claude/debug/*.txt")
    for log in (usual, home.project / "logs/mine"):
        assert "[DEBUG]" in log.read_text()
