"""Start-up dialogs, and `--doctor`."""

import json
import subprocess
import sys

import pytest
from support.marks import posix

pytestmark = posix  # Wine's console garbles a dialog's redraws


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
    api.script(f"{quote}\n\nUnknown command: /claude-tmux-project-000000")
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
    assert list(lines_of(report)) == ["claude", "login", "terminals", "folder", "turn"]
    assert "the link is the relay" in report.stdout
    assert list(home.path.rglob("*.jsonl")) == []


def test_doctor_says_what_to_do(home, claude_tmux):
    untrust(home)
    report = claude_tmux("--doctor", env={"ANTHROPIC_API_KEY": ""})
    lines = lines_of(report)
    assert report.code == 2
    assert lines["login"].startswith("FAIL") and "claude auth login" in lines["login"]
    assert lines["folder"].startswith("FAIL") and "--trust" in lines["folder"]
    assert lines["turn"].startswith("ok")
