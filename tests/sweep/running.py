"""Runs a case through one program, in a fresh home, and returns the facts of the run."""

import contextlib
import json
import subprocess
import sys
import time

import psutil
from support.leftovers import processes_of
from support.mounts import under_policy

from claude_tmux.testing import Command, Finished, Home, StandIn
from sweep import facts
from sweep.case import Case, allow, markdown
from sweep.collector import collector

PATIENCE = 15

COMMON = allow("Bash(probe*)", "Skill") | Case(
    env={
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": None,
        "HTTPS_PROXY": "<collector>",
        "NO_PROXY": "127.0.0.1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GIT_AUTHOR_DATE": "2020-01-01T00:00Z",  # so that commits have the same ids in both homes
        "GIT_COMMITTER_DATE": "2020-01-01T00:00Z",
        "SHELL": "/bin/bash",
        "TERM": "xterm-256color",
    },
    files={
        "notes.txt": "a note\n",
        "CLAUDE.md": "Mind the gap.",
        ".claude/skills/greet/SKILL.md": markdown("Greet $ARGUMENTS", description="Greets people"),
        "~/ran/.keep": "",
        "../bin/record": '#!/bin/sh\nprintf "%s\\n" "$(cat)" >> <root>/home/ran/$1',
        "../bin/mark": "#!/bin/sh\necho ran > <root>/home/ran/$1",
        "../bin/probe": "#!/bin/sh\nenv > <root>/home/ran/env; echo probed",
    },
)


def run(case, claude, ours):
    case = COMMON | case
    with StandIn(default=_model(case)) as api, Home(api.url) as home, collector() as sink:
        places = {"<root>": str(home.root), "<api>": api.url, "<collector>": sink.url}
        prefix, args = _set_up(case, home, claude, places)
        api.script()
        program = (sys.executable, "-m", "claude_tmux") if ours else (claude,)
        files = _files(home)
        try:
            done = Command(home, *prefix, *program, "-p")(*args, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            done = Finished("none: it hung", "", "")
        left = _end_leftovers(home)
        written = {name: text for name, text in _files(home).items() if files.get(name) != text}
        gone = [name for name in files if not (home.root / name).exists()]
        found = facts.of_run(done, api.requests, written, gone, sink.posts, left)
        return facts.scrubbed(found, places)


def _set_up(case, home, claude, places):
    def filled(value):
        text = json.dumps(value)
        for name, place in places.items():
            text = text.replace(name, place)
        return json.loads(text)

    ours = {"PATH": f"{home.root}/bin:{home.env['PATH']}", "CLAUDE_TMUX_CLAUDE_PATH": claude}
    home.env = {k: v for k, v in (home.env | ours | filled(case.env)).items() if v is not None}
    home.write(home.config, json.loads(home.config.read_text()) | case.config)
    for name, content in filled({"~/.claude/settings.json": case.settings, **case.files}).items():
        home.write(name, content).chmod(0o755 if str(content).startswith("#!") else 0o644)
    for command in filled(case.before):
        script = f'claude() {{ "$CLAUDE_TMUX_CLAUDE_PATH" "$@"; }}; {command}'
        done = Command(home, "sh", "-ec", script)()
        assert done.code == 0, done
    prefix = under_policy(home, filled(case.policy)) if case.policy else ()
    return prefix, filled([case.prompt, *case.output, *case.args])


def _model(case):
    scripts = {"main": list(case.script), "sub": list(case.subscript)}

    def answer(request):
        if "EARLIER" in request.prompt or (loop := facts.loop_of(request)) == "aside":
            return case.aside
        step = scripts[loop].pop(0) if scripts[loop] else "Done."
        return step(request) if callable(step) else step

    return answer


def _files(home):
    paths = (path for folder in (home.path, home.project) for path in folder.rglob("*"))
    return {
        str(path.relative_to(home.root)): path.read_text(errors="replace")
        for path in paths
        if path.is_file() and ".git" not in path.parts
    }


def _end_leftovers(home):
    """The command lines of the processes that outlive the run by two seconds."""
    deadline = time.monotonic() + 2
    while (left := processes_of(home)) and time.monotonic() < deadline:
        time.sleep(0.05)
    commands = []
    for process in left:
        with contextlib.suppress(psutil.Error):
            commands.append(" ".join(process.cmdline()))
            process.kill()
    return commands
