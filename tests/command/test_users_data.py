"""A run keeps nothing of the user's that print mode does not keep, and loses nothing."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.marks import posix
from support.steps import write

from claude_tmux.testing import Command, ToolUse

pytestmark = posix


def holding(home, marker):
    files = (path for path in home.path.rglob("*") if path.is_file())
    return {path.parts[len(home.path.parts) + 1] for path in files if marker in path.read_bytes()}


@pytest.mark.parametrize("flags", [(), ("--no-session-persistence",)], ids=str)
def test_only_the_conversation_is_kept(api, home, claude_tmux, flags):
    home.write(".env", "marker-secret")
    api.script(ToolUse("Read", {"file_path": ".env"}), write(".env"))
    done = claude_tmux("--permission-mode=acceptEdits", *flags, stdin="marker-stdin\n" * 200)
    assert (done.code, (home.project / ".env").read_text()) == (0, "x")
    for marker in (b"marker-secret", b"marker-stdin"):
        assert holding(home, marker) == (set() if flags else {"projects"})
    assert not (home.path / ".claude/history.jsonl").exists()


def test_every_turn_is_saved_and_none_is_in_the_history(api, home, claude_p, claude_tmux):
    prompts = [f"marker-{number}" for number in range(6)]
    lines = (json.dumps({"type": "user", "message": {"content": text}}) for text in prompts)
    api.default = lambda request: f"re-{request.prompt}"
    claude_tmux("--input-format=stream-json", "-o", "stream-json", stdin="\n".join(lines))
    claude_p("again", "--continue")
    heard = re.findall(r"(?:re-)?marker-\d", json.dumps(api.requests[-1].body))
    assert heard == [text for prompt in prompts for text in (prompt, f"re-{prompt}")]
    assert not (home.path / ".claude/history.jsonl").exists()


def test_a_plan_is_not_named_after_us(api, claude_tmux):
    claude_tmux("go", "--permission-mode=plan")
    [name] = set(re.findall(r"plans/([\w-]+)\.md", json.dumps(api.requests[0].body)))
    assert "tmux" not in name


def test_the_exit_does_not_rewrite_the_configuration(home, claude_tmux):
    """Those writes take no lock, and only they record a session's figures."""
    claude_tmux("go")
    assert "lastSessionId" not in home.config.read_text()


def test_parallel_calls_undo_no_change_to_the_configuration(home, claude_tmux, claude_path):
    names = [f"server{number}" for number in range(4)]
    add_server = Command(home, claude_path, "mcp", "add", "--scope=user")

    folders = {name: home.write(f"../{name}/file", "").parent.resolve() for name in names}

    def work(name):
        assert claude_tmux("go", "--trust", cwd=folders[name]).code == 0
        assert add_server(name, "true").code == 0

    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(work, names))
    config = json.loads(home.config.read_text())
    assert not home.config.with_name(".claude.json.lock").exists()
    assert sorted(config["mcpServers"]) == names
    assert all(config["projects"][str(f)]["hasTrustDialogAccepted"] for f in folders.values())
