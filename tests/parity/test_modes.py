"""Whatever names a permission mode, a run may do what print mode may, and no more."""

import itertools

import pytest
from support.marks import posix, quick
from support.mounts import under_policy
from support.steps import bash, write

pytestmark = [posix, pytest.mark.slow]

MODES = ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
FILES = {
    "user": "~/.claude/settings.json",
    "project": ".claude/settings.json",
    "local": ".claude/settings.local.json",
}
SOURCES = ["flag", *FILES, "policy", "resumed", "resumed with the user's", "a file that is skipped"]
REFUSED_ON_THE_TRANSCRIPT = ("acceptEdits", "plan", "auto")


def name_mode(source, mode, home, claude_p, claude_tmux):
    """Returns the flags for both commands."""
    default = {"permissions": {"defaultMode": mode}}
    match source:
        case "flag":
            return [f"--permission-mode={mode}"]
        case "policy":
            prefix = under_policy(home, default)
            for command in (claude_p, claude_tmux):
                command.argv = (*prefix, *command.argv)
        case "resumed":
            assert claude_tmux("earlier", f"--permission-mode={mode}").code == 0
            return ["--continue", "--fork-session"]
        case "resumed with the user's":
            assert claude_tmux("earlier", "--permission-mode=acceptEdits").code == 0
            home.write(FILES["user"], default)
            return ["--continue", "--fork-session"]
        case "a file that is skipped":
            assert claude_p("earlier").code == 0
            home.write(FILES["user"], default | {"model": 7})
            return ["--continue", "--fork-session"]
        case _:
            home.write(FILES[source], default)
    return []


CASES = quick(
    ("bypassPermissions", "project", "transcript"),
    ("bypassPermissions", "user", "transcript"),
    ("bypassPermissions", "a file that is skipped", "transcript"),
    ("bypassPermissions", "a file that is skipped", "relay"),
    ("auto", "project", "relay"),
    ("acceptEdits", "resumed", "relay"),
    ("plan", "resumed", "relay"),
    ("plan", "resumed with the user's", "relay"),
    ("acceptEdits", "policy", "relay"),
    others=itertools.product(MODES, SOURCES, ["relay", "transcript"]),
)


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_the_mode_is_print_modes(api, home, claude_p, claude_tmux, case):
    mode, source, driver = case
    home.env["IS_SANDBOX"] = "1"  # or bypass mode is refused to root
    flags = name_mode(source, mode, home, claude_p, claude_tmux)
    if driver == "transcript":
        flags.append('--settings={"disableAllHooks": true}')

    def attempt(command):
        api.script(write("written"), bash("python3 -c 0 && touch ran"))
        done = command("go", *flags, "--output-format=stream-json", "--verbose")
        made = [name for name in ("written", "ran") if (home.project / name).exists()]
        for name in made:
            (home.project / name).unlink()
        modes = [m["permissionMode"] for m in done.messages if m.get("subtype") == "init"]
        return done, (modes, made)

    done, ours = attempt(claude_tmux)
    requests = len(api.requests)
    _, theirs = attempt(claude_p)
    if driver == "transcript" and theirs[0][0] in REFUSED_ON_THE_TRANSCRIPT:
        assert (done.code, requests) == (2, 0), done.stderr
    else:
        assert ours == theirs, done.stderr
