"""The transcript driver. The parity suite runs its scenarios on it too."""

import json
import os

import pytest
from support.marks import posix, quick
from support.mounts import under_policy
from support.steps import bash

pytestmark = posix

ID = "11111111-1111-4111-8111-111111111111"
PROMPT = "!touch ran\r\n\té🙂 "


@pytest.fixture(
    params=quick(
        *("--bare", "old", "disableSideloadFlags"),
        others=["--safe-mode", "disableAllHooks", "allowManagedHooksOnly"],
    )
)
def no_plugins(request, home, claude_tmux):
    """Flags under which our plugin cannot load."""
    match request.param:
        case "disableAllHooks":
            return ["--settings", '{"disableAllHooks": true}']
        case "allowManagedHooksOnly" | "disableSideloadFlags":
            claude_tmux.argv = (*under_policy(home, {request.param: True}), *claude_tmux.argv)
            return []
        case "old":
            if not (old := os.environ.get("CLAUDE_TMUX_TEST_OLD_CLAUDE")):
                pytest.skip("CLAUDE_TMUX_TEST_OLD_CLAUDE names no Claude Code from before plugins")
            return ["--claude-path", old]
    return [request.param]


def test_the_main_job(api, home, claude_tmux, no_plugins):
    assert claude_tmux(PROMPT, *no_plugins, "--session-id", ID).stdout == "OK\n"
    assert [request.prompt for request in api.requests] == [PROMPT]

    api.script(bash("touch denied"), "Could not.")
    done = claude_tmux("go", *no_plugins, "--resume", ID, "-o", "stream-json")
    kinds = [message.get("subtype", message["type"]) for message in done.messages]
    assert kinds == ["init", "assistant", "permission_denied", "user", "assistant", "success"]
    assert [denial["tool_name"] for denial in done.result["permission_denials"]] == ["Bash"]
    assert (done.result["num_turns"], done.result["usage"]["input_tokens"]) == (2, 200)

    result = claude_tmux("more", *no_plugins, "--continue", "-o", "json").result
    assert (result["result"], result["session_id"]) == ("OK", ID)
    assert list(home.project.iterdir()) == []
    assert "claude-tmux" not in json.dumps(api.requests[-1].body)


def test_a_flag_that_needs_the_relay_is_refused_before_any_request(api, claude_tmux, no_plugins):
    done = claude_tmux("go", "--no-session-persistence", *no_plugins)
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "--no-session-persistence needs our plugin" in done.stderr


def test_a_prompt_that_does_not_fit_is_not_answered_in_part(claude_tmux):
    done = claude_tmux("--bare", stdin="too long\n" * 400_000)
    assert (done.code, done.stdout) == (1, "Prompt is too long\n")


def test_an_untrusted_folder(api, home, claude_tmux, no_plugins):
    folder = home.root / "elsewhere"
    folder.mkdir()
    assert "--trust" in claude_tmux("go", *no_plugins, cwd=folder).stderr
    assert claude_tmux("go", "--trust", *no_plugins, cwd=folder).stdout == "OK\n"
    assert [request.prompt for request in api.requests] == ["go"]


@pytest.mark.parametrize(
    "args",
    [
        ["go", "--max-turns", "1"],
        ["go", "--max-budget-usd", "1"],
        ["go", "--json-schema", "{}"],
        ["go", "-o", "stream-json", "--include-partial-messages"],
        ["-o", "stream-json", "--input-format", "stream-json"],
        ["go", "--permission-mode", "acceptEdits"],
        [" exit\n"],
        [":q"],
        ["/logout"],
        ["a \x1b[31m colour"],
        ["a lone \r return"],
    ],
    ids=ascii,
)
def test_what_it_cannot_do_is_refused(api, claude_tmux, args):
    done = claude_tmux("--bare", *args)
    assert (done.code, done.stdout, api.requests) == (2, "", [])
    assert "cannot load under --bare: use `claude -p`" in done.stderr
