"""Each scenario gives the same stdout, exit code, files and requests as `claude -p`."""

import dataclasses
import sys

import pytest
from differences import WITH_PLUGINS_OFF
from harness import assert_same, run
from scenarios import ON_THE_RELAY, ON_THE_TRANSCRIPT, REPLAYED, UNDER_MANAGED_POLICY
from support.marks import needs_tmux, quick, slow

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the scenarios need a POSIX shell")

NOT_UNDER_MANAGED_POLICY = {"agents"}
# What a transcript does not record.
NOT_IN_A_TRANSCRIPT = {
    *("api_retry", "contextWindow"),
    *("tools", "mcp_servers", "skills", "slash_commands", "agents", "plugins", "output_style"),
}


# The relay's JavaScript is not replayed, so those that need a hook of their own stay.
WITH_OWN_HOOKS = {"stream-json", "deltas", "schema retried", "subagent", "deferred call", "auto"}


def _case(name):
    marks = [] if name in WITH_OWN_HOOKS else [pytest.mark.matrix if name in REPLAYED else slow]
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [_case(name) for name in ON_THE_RELAY])
def test_relay(name, claude_path):
    scenario = ON_THE_RELAY[name]
    assert_same(run(scenario, claude_path, "auto"), run(scenario, claude_path), scenario.lacking)


@pytest.mark.parametrize("name", quick("stream-json", "denied", others=ON_THE_RELAY))
@needs_tmux
def test_in_tmux(name, claude_path):
    scenario = ON_THE_RELAY[name]
    assert_same(run(scenario, claude_path, "tmux"), run(scenario, claude_path), scenario.lacking)


SAMPLE = ("stream-json", "mention", "tool", "400 as json", "resume", "dontAsk", "background shell")


@pytest.mark.parametrize("name", quick(*SAMPLE, "bypass", others=ON_THE_TRANSCRIPT))
def test_transcript(name, claude_path):
    scenario = ON_THE_TRANSCRIPT[name]
    no_plugins = {**scenario.files, ".claude/settings.local.json": {"disableAllHooks": True}}
    scenario = dataclasses.replace(scenario, files=no_plugins)
    assert_same(run(scenario, claude_path, "auto"), run(scenario, claude_path), NOT_IN_A_TRANSCRIPT)


@pytest.mark.parametrize("name", quick(*SAMPLE, "denied", others=UNDER_MANAGED_POLICY))
def test_under_managed_policy(name, claude_path):
    scenario = dataclasses.replace(ON_THE_RELAY[name], policy={"env": {"MANAGED": "1"}})
    assert_same(
        run(scenario, claude_path, "auto"), run(scenario, claude_path), NOT_UNDER_MANAGED_POLICY
    )


# Each of these has code of its own on the fallback, and must not be refused.
OWN_WAYS = (
    *("budget", "budget on resume", "compact as a stream", "clear", "panel command", "subagent"),
    *("subagent denied", "deferred call", "hook that allows", "prompt tool"),
)


@pytest.mark.parametrize(
    "name",
    [
        *quick(
            "denied",
            "max turns",
            "skill",
            "schema",
            others=[n for n in ON_THE_RELAY if n not in OWN_WAYS],
        ),
        *(pytest.param(name, marks=slow) for name in OWN_WAYS),
    ],
)
def test_with_plugins_off(name, claude_path):
    """Each is the same, or is refused before any request, or is known to differ."""
    scenario = dataclasses.replace(ON_THE_RELAY[name], plugins_are_off=True)
    ours = run(scenario, claude_path, "auto")
    is_refused = ours.code and "needs our plugin" in f"{ours.stderr}{ours.stdout}"
    if is_refused and not ours.requests and name not in OWN_WAYS:
        pytest.skip("refused")
    if reason := next((why for why, names in WITH_PLUGINS_OFF.items() if name in names), None):
        pytest.xfail(reason)
    assert_same(ours, run(scenario, claude_path), {*NOT_IN_A_TRANSCRIPT, *scenario.lacking})
