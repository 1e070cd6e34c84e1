"""The fields of agents and skills, the parts of a plugin, key bindings, and words in a prompt."""

import json

from claude_tmux.testing import Pause, Reply, ToolUse
from sweep import situations as s
from sweep.case import PLAIN, PROBE, READ, WRITE, Case, agent, bash, does, markdown, skill


# fmt: off
def hooks(event, **more):
    return {event: [{"hooks": [{"type": "command", "command": f"record {event}", **more}]}]}


# Field: value. Each agent is run as a subagent, and as the main one.
AGENT = {
    "tools": "Read", "disallowedTools": "Bash", "model": "haiku", "permissionMode": "acceptEdits",
    "maxTurns": 1, "skills": ["greet"], "mcpServers": [s.LAB["mcpServers"]], "memory": "project",
    "hooks": hooks("Stop"), "background": True, "effort": "low", "isolation": "worktree",
    "color": "red", "initialPrompt": "First this.",
}

# Each skill is called by the model, and as the prompt.
SKILL = {
    "name": {"name": "mine", "when_to_use": "Always", "argument-hint": "[who]", "shell": "bash",
             "metadata": {"a": "b"}, "license": "MIT", "compatibility": "any",
             "arguments": ["first", "second"]},
    "disable-model-invocation": {"disable-model-invocation": True},
    "user-invocable": {"user-invocable": False},
    "allowed-tools": {"allowed-tools": "Write"},
    "disallowed-tools": {"disallowed-tools": "Bash"},
    "model": {"model": "sonnet"},
    "effort": {"effort": "low"},
    "context": {"context": "fork"},
    "agent": {"context": "fork", "agent": "Explore"},
    "background": {"context": "fork", "background": False},
    "hooks": {"hooks": hooks("PreToolUse", once=True)},
    "paths": {"paths": "*.txt"},
}
SUBSTITUTIONS = ("$ARGUMENTS, $ARGUMENTS[1], $0, $first, ${CLAUDE_SESSION_ID}, ${CLAUDE_EFFORT}, "
                 "${CLAUDE_SKILL_DIR}, ${CLAUDE_PROJECT_DIR}, ${CLAUDE_PLUGIN_ROOT}, "
                 "${CLAUDE_PLUGIN_DATA}, !`probe`")


def plugin(manifest=None, folder="../kit", **files):
    """A plugin. In the names of its files, `__` is a slash and `_` a dot."""
    files = {name.replace("__", "/").replace("_", "."): text for name, text in files.items()}
    files[".claude-plugin/plugin.json"] = {"name": "kit", **(manifest or {})}
    return Case(args=("--plugin-dir", folder) if folder == "../kit" else (),
                files={f"{folder}/{name}": content for name, content in files.items()})


WAVE = markdown(f"Wave {SUBSTITUTIONS}", description="Waves")
HELPER = markdown("You help.", name="helper", description="Helps")
MONITOR = {"name": "watch", "description": "Watches", "command": "mark monitor; echo News; sleep 9"}
SLOWLY = does(Reply(Pause(1), skill("kit:wave")), Reply(Pause(1), "Done."))
PLUGIN = {
    "metadata": plugin({
        "$schema": "a", "displayName": "Kit", "version": "1.2.3", "description": "A kit",
        "author": {"name": "a"}, "homepage": "https://a.invalid", "repository": "a",
        "license": "MIT", "keywords": ["a"], "metadata": {"a": "b"}, "defaultEnabled": True}),
    "skills": plugin({"skills": "./own"}, own__wave__SKILL_md=WAVE) | does(skill("kit:wave")),
    "commands": plugin(commands__wave_md=WAVE) | Case(prompt="/kit:wave Ann Bob"),
    "agents": plugin(agents__helper_md=HELPER) | does(agent("kit:helper")),
    "workflows": plugin(workflows__flow_js='export const meta = {name: "flow", description: "F"}'),
    "hooks": plugin({"hooks": {"hooks": hooks("SessionStart") | hooks("SessionEnd")}}),
    "mcpServers": plugin(s.LAB) | does(ToolUse("mcp__plugin_kit_lab__echo")),
    "outputStyles": plugin({"outputStyles": "./styles"}, styles__terse_md=markdown(
        "Be terse.", name="terse", description="Terse", **{"force-for-plugin": "true"})),
    "lspServers": s.EDITS | plugin({"lspServers": {"text": {
        "command": "mark", "args": ["lsp"], "extensionToLanguage": {".txt": "text"},
        "transport": "stdio", "env": {"A": "b"}, "initializationOptions": {}, "settings": {},
        "workspaceFolder": ".", "startupTimeout": 500, "shutdownTimeout": 500,
        "restartOnCrash": False, "maxRestarts": 0, "diagnostics": False}}}),
    "themes": plugin(themes__mine_json={"name": "Mine", "base": "dark", "overrides": {}}),
    "monitors": plugin(monitors__monitors_json=json.dumps([MONITOR])) | SLOWLY,
    "monitors when": SLOWLY | plugin(
        {"experimental": {"monitors": [{**MONITOR, "when": "on-skill-invoke:wave"}]}},
        skills__wave__SKILL_md=WAVE),
    "userConfig": does(skill("kit:wave"), settings={
        "pluginConfigs": {"kit@inline": {"options": {"who": "Ann"}}}}) | plugin(
        {"userConfig": {
            "who": {"type": "string", "title": "Who", "description": "Who", "default": "Bob"},
            "key": {"type": "string", "title": "Key", "description": "Key", "required": True,
                    "sensitive": True}}},
        skills__wave__SKILL_md=markdown("Wave at ${user_config.who}", description="Waves")),
    "channels": plugin({**s.LAB, "channels": [{"server": "lab"}]}),
    "dependencies": plugin({"dependencies": ["missing"]}, skills__wave__SKILL_md=WAVE),
    "bin": plugin(bin__tool="#!/bin/sh\necho tooled") | does(bash("tool"), args=(
        "--allowedTools", "Bash(tool)")),
    "settings": plugin(agents__helper_md=HELPER, settings_json={
        "agent": "helper", "subagentStatusLine": {"type": "command", "command": "mark line"}}),
    "in the skills folder": plugin(folder="~/.claude/skills/kit", agents__helper_md=HELPER),
}

# Context: bindings. Enter is the only key that we press to submit.
KEYS = {
    "enter unbound": {"Chat": {"enter": None}},
    "enter for a new line": {"Chat": {"enter": "chat:newline", "ctrl+s": "chat:submit"}},
    "enter in a chord": {"Chat": {"enter x": "chat:stash"}},
    "enter under another name": {"Chat": {"return": "chat:newline"}},
    **{f"enter for {action}": {"Chat": {"enter": action}}
       for action in ("chat:cycleMode", "chat:stash", "command:clear")},
    "enter everywhere": {"Global": {"enter": "app:toggleTranscript"}},
    "enter in autocomplete": {"Autocomplete": {"enter": "autocomplete:accept"}},
    "another key submits too": {"Chat": {"ctrl+s": "chat:submit"}},
}

PROMPT = {
    "plain": PLAIN,
    "plain as text": s.TEXT,
    "for a fork": does(agent("fork")),
    "ultrathink": Case(prompt="ultrathink about it"),
    "scheduled tasks": Case(files={".claude/scheduled_tasks.json": {"tasks": []}}),
}

NOT_RUN = {"Bindings of other keys and contexts: we press none of them": "keybindings"}
# fmt: on


def _as_json(fields):
    return {name: json.dumps(value) for name, value in fields.items()}


def _cases():
    work = Reply(READ, PROBE, WRITE)
    for name, value in AGENT.items():
        text = markdown("You help.", name="helper", description="Helps", **_as_json({name: value}))
        case = Case(files={".claude/agents/helper.md": text})
        case |= s.GIT if name == "isolation" else PLAIN
        late = Reply(Pause(0.2), *work.blocks)  # so that one in the background ends last
        yield f"subagent {name}", case | does(agent("helper"), subscript=(late,))
        yield f"main agent {name}", case | does(work, args=("--agent", "helper"))
    for name, fields in SKILL.items():
        body = f"{'SUBTASK' * ('context' in fields)} {SUBSTITUTIONS}"
        text = markdown(body, description="Mine", **_as_json(fields))
        case = Case(files={".claude/skills/mine/SKILL.md": text}, subscript=(work,))
        yield f"skill {name}", case | does(skill("mine"), work)
        yield f"skill {name} as the prompt", case | does(work, prompt="/mine Ann Bob")
    for name, case in PLUGIN.items():
        yield f"plugin {name}", case
    for name, contexts in KEYS.items():
        bindings = [{"context": context, "bindings": keys} for context, keys in contexts.items()]
        files = {"~/.claude/keybindings.json": {"bindings": bindings}}
        yield f"keys {name}", Case(prompt="read @notes.txt", files=files)
    for name, case in PROMPT.items():
        yield f"prompt {name}", case


CASES = dict(_cases())
