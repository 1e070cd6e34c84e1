"""A spare catches up with its call: git's state, variables, hooks, a saved conversation."""

import json
import random

import pytest
from support import mcp_server
from support.marks import posix, quick
from support.mounts import under_policy
from support.steps import bash, hooks, write
from test_staleness import apart, git, needs_git, repository, sent

from claude_tmux.testing import Reply

pytestmark = [pytest.mark.slow, posix]


def saved(command, *flags):
    return command("earlier", "--output-format=json", *flags).result["session_id"]


def changes(home, dice):
    """Each takes a number that is new."""

    def commit(n):
        git(home, "add .", f"commit -q --allow-empty -m step-{n}")

    def many_files(n):
        for each in range(150):  # more than Claude Code lists
            home.write(f"generated-{n}-{each}.txt", "")

    def start_hook(n):
        said = dice.choice([{}, hooks(SessionStart="echo job $PARALLEL_SEQ; cat note.txt")])
        home.write("~/.claude/settings.json", said)

    often = [
        commit,
        many_files,
        lambda n: home.write("note.txt", f"note {n}"),
        lambda n: home.write(f"review{n}.md", ""),
        lambda n: home.env.update(PARALLEL_SEQ=str(n)),
        lambda n: home.env.pop("PARALLEL_SEQ", None),
        lambda n: git(home, "add ."),
    ]
    seldom = [
        start_hook,
        lambda n: home.write("CLAUDE.md", f"Rule {n}."),
        lambda n: git(home, f"checkout -q -b branch-{n}"),
        lambda n: home.write(
            ".claude/settings.json", {"permissions": {"deny": ["Bash"] * (n % 2)}}
        ),
        lambda n: home.write(f".claude/skills/s{n}/SKILL.md", "---\ndescription: New\n---\nGo."),
    ]
    return often * 3 + seldom


@needs_git
@pytest.mark.parametrize("seed", quick(1, others=range(2, 9)))
def test_after_random_changes_it_sends_what_a_cold_call_does(
    warm, claude_tmux, claude_p, api, home, seed
):
    dice, verdicts = random.Random(seed), []
    home.write("note.txt", "first")
    if seed % 2:
        home.write(
            "~/.claude/settings.json", hooks(SessionStart="echo job $PARALLEL_SEQ; cat note.txt")
        )
    repository(home)
    warm.ready()
    for step in range(8):
        warm.until(lambda: warm.statuses("spare"))
        ours = theirs = ()
        if dice.random() < 0.3:
            flags = dice.choice([(), ("--model=haiku",), ("--permission-mode=acceptEdits",)])
            ours, theirs = (("--resume", saved(claude_p, *flags)) for _ in range(2))
        for number, change in enumerate(dice.sample(changes(home, dice), 2)):
            change(2 * step + number)
        done, request = sent(api, warm, *ours)
        assert request == sent(api, claude_tmux, *theirs, env=apart(home))[1], done.verdict
        verdicts.append(done.verdict)
    assert verdicts.count("hit: spare") >= 3, verdicts


@pytest.mark.parametrize("source", quick("settings", others=["plugin"]))
def test_the_users_hooks_run_once_and_only_for_a_call(warm, claude_p, api, home, source):
    log, flags = home.write("~/log", ""), ()
    command = f'jq -r \'.hook_event_name + " " + (.source // "")\' >> {log}'
    defined = hooks(SessionStart=command, SessionEnd=command, InstructionsLoaded=command)
    conversation = saved(claude_p)
    home.write("CLAUDE.md", "A rule.")
    if source == "plugin":
        home.write("~/plugin/.claude-plugin/plugin.json", {"name": "starter"})
        home.write("~/plugin/hooks/hooks.json", defined)
        flags = ("--plugin-dir", home.path / "plugin")
    else:
        home.write(".claude/settings.json", defined)

    warm.ready(*flags)
    assert warm("hi", *flags).verdict == "hit: spare"
    warm.parked("spare")
    assert warm("hi", *flags, "--resume", conversation).verdict == "hit: spare"
    warm.parked("spare")
    warm.command("--stop", "all")
    starts = ["SessionStart resume", *["SessionStart startup"] * 2]
    assert (
        sorted(log.read_text().splitlines())
        == ["InstructionsLoaded "] * 3 + ["SessionEnd "] * 3 + starts
    )


def test_start_hooks_run_early_only_if_allowed(warm, home):
    log = home.write("~/log", "")
    home.write(".claude/settings.json", hooks(SessionStart=f"echo >> {log}"))
    warm.ready("--warm-hooks")
    assert log.read_text() == "\n" * 2
    assert warm("hi", "--warm-hooks").verdict == "hit: spare"
    assert "--warm-hooks" in warm("hi").verdict


def test_a_held_hook_may_give_the_first_prompt(warm, api, home):
    output = {"hookEventName": "SessionStart", "initialUserMessage": "before"}
    home.write(".claude/settings.json", hooks(SessionStart={"hookSpecificOutput": output}))
    warm.ready()
    api.script()
    assert warm("after").verdict == "hit: spare"
    assert [request.prompt for request in api.requests] == ["before", "after"]


def test_a_held_hook_and_an_agents_initial_prompt(warm, api, home):
    home.write(".claude/settings.json", hooks(SessionStart="echo marker"))
    home.write(
        ".claude/agents/a.md", "---\nname: a\ndescription: A\ninitialPrompt: First.\n---\nHelp."
    )
    warm.ready("--agent=a")
    api.script()
    assert warm("go", "--agent=a").verdict == "hit: spare"
    assert [request.prompt for request in api.requests] == ["First.\n\ngo"]


@needs_git
def test_under_managed_policy(warm, claude_tmux, claude_p, api, home):
    """Git's state is still read late, but no hook can be held."""
    repository(home)
    conversation = saved(claude_p)
    prefix = under_policy(home, {"env": {"MANAGED": "1"}})
    script = """
        call() { claude-tmux --warm --trace "$@" 2>&1 | grep -E 'hit|miss'; }
        spare() { until claude-tmux --list | grep -q spare; do sleep 0.1; done; }
        call one; spare; touch marker-file; call two; spare; call three --resume "$1"
        claude-tmux --stop daemon; mkdir -p .claude; echo "$2" > .claude/settings.json
        call four; call five; claude-tmux --stop all
    """
    claude_tmux.argv, argv = (*prefix, "sh", "-c", script, "sh"), claude_tmux.argv
    api.script()
    said = claude_tmux(conversation, json.dumps(hooks(SessionStart="true"))).stdout.splitlines()
    claude_tmux.argv = argv
    assert ["hit: spare" in line for line in said] == [False, True, True, False, False]
    assert "--warm-hooks" in said[-1]
    assert "marker-file" in json.dumps(api.requests[1].body)
    assert "earlier" in json.dumps(api.requests[2].body)


def test_tools_see_their_own_jobs_variables(warm, api):
    def seen(*args, **env):
        api.script(
            bash(
                "echo ${PARALLEL_SEQ-none} ${TICKET-none} ${CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS-}"
            )
        )
        done = warm("go", *flags, *args, env=env)
        return done.verdict, api.requests[1].tool_results[0]["content"]

    flags = ("--warm-variables=TICKET", "--dangerously-skip-permissions")
    warm.home.env["IS_SANDBOX"] = "1"  # or bypass mode is refused to root
    first = warm.ready(*flags, env={"PARALLEL_SEQ": "1", "TICKET": "a"})
    assert seen(PARALLEL_SEQ="2", TICKET="b'$x") == ("hit: spare", "2 b'$x")
    assert seen() == ("hit: spare", "none none")
    assert seen("--resume", first, TICKET="c") == ("hit: live", "none c")


def test_a_variable_that_a_server_uses_misses(warm, home):
    home.write(".mcp.json", mcp_server.config("0.${PARALLEL_SEQ}"))
    warm.ready(env={"PARALLEL_SEQ": "01"})
    assert warm("hi", env={"PARALLEL_SEQ": "01"}).verdict == "hit: spare"
    assert "$PARALLEL_SEQ" in warm("hi", env={"PARALLEL_SEQ": "02"}).verdict


@pytest.mark.parametrize("names", ["A B'", "ANTHROPIC_MODEL", "https_proxy"])
def test_variables_that_cannot_come_late_are_refused(claude_tmux, names):
    done = claude_tmux("hi", "--warm", f"--warm-variables={names}")
    assert (done.code, "--warm-variables" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "case", quick(("acceptEdits", "hit"), ("plan", "miss"), others=[("bypassPermissions", "hit")])
)
def test_a_loaded_conversation_does_not_bring_its_mode(warm, claude_tmux, api, home, case):
    mode, verdict = case
    home.env["IS_SANDBOX"] = "1"
    conversation = saved(claude_tmux, f"--permission-mode={mode}")
    warm.ready()
    api.script(write("made"))
    done = warm("go", "--resume", conversation)
    assert (done.verdict.partition(":")[0], done.id) == (verdict, conversation)
    assert "haven't granted it" in api.requests[1].tool_results[0]["content"]


def test_a_loaded_conversation_goes_on_with_its_figures_and_is_saved(warm, claude_p, api):
    conversation = saved(claude_p)
    warm.ready()
    result = warm("second", "--resume", conversation).result
    assert [each["inputTokens"] for each in result["modelUsage"].values()] == [200]
    assert result["total_cost_usd"] == pytest.approx(0.0012)
    assert warm("third", "--resume", conversation).verdict == "hit: live"
    warm.command("--stop", "all")
    claude_p("fourth", "--resume", conversation)
    said = json.dumps(api.requests[-1].body["messages"])
    assert [word in said for word in ("earlier", "second", "third", '"first"')] == [True] * 3 + [
        False
    ]


def test_only_an_at_sign_that_names_something_unparks(warm, claude_p, api, home):
    def placeholders(prompt):
        [spare] = warm.parked("spare")
        warm(prompt)
        with open(f"{spare.path}/debug") as log:
            return log.read().partition("text rewritten by a hook")[0].count("prompt.fill")

    home.write("app/notes.txt", "marker-file")
    warm.ready()
    assert placeholders("+@app.route('/')\n+ @pytest.fixture ann@example.com @@ -1 +1 @@") == 1
    assert placeholders("see @app/notes.txt.") == 2
    assert "marker-file" in json.dumps(api.requests[-1].body)


def test_a_hook_still_redacts(warm, api, home):
    redact = {"hookEventName": "MessageDisplay", "displayContent": "***"}
    home.write(".claude/settings.json", hooks(MessageDisplay={"hookSpecificOutput": redact}))
    api.default = Reply("A secret.")
    warm.ready()
    assert warm("go").result["result"] == "***"


def test_the_doctor_tells_the_hit_rate(warm):
    warm.ready()
    warm("hi")
    said = warm.command("--doctor").stdout
    assert "1 of 2 calls hit (50%); the commonest miss (1): no spare is waiting" in said


@needs_git
@pytest.mark.parametrize("value", ["1", "0"])
def test_a_projects_own_say_on_git_instructions_holds(warm, claude_tmux, api, home, value):
    home.write(".claude/settings.json", {"env": {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": value}})
    repository(home)
    warm("first")
    warm.until(lambda: value == "0" or warm.statuses("spare"))
    home.write("new.txt", "")
    assert sent(api, warm)[1] == sent(api, claude_tmux)[1]
