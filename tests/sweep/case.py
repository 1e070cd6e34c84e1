"""A case: what is set up for both programs, and what the model does.

In any text of a case, `<root>` is the folder around the home and the project, `<api>` the
stand-in's URL and `<collector>` the collector's. The command `record NAME` appends its stdin to
`~/ran/NAME`, and `mark NAME` only notes that it ran.
"""

from dataclasses import dataclass, field, fields, replace

from claude_tmux.testing import Reply, ToolUse

STREAM = ("--output-format", "stream-json", "--verbose")


def bash(command, **more):
    return ToolUse("Bash", {"command": command, **more})


def agent(kind="general-purpose", **more):
    call = {"description": "help", "prompt": "SUBTASK", "subagent_type": kind}
    return ToolUse("Agent", {**call, "run_in_background": False, **more})


def skill(name="greet", args="Ann Bob"):
    return ToolUse("Skill", {"skill": name, "args": args})


def markdown(body, **frontmatter):
    return "\n".join(["---", *(f"{k}: {v}" for k, v in frontmatter.items()), "---", body])


READ = ToolUse("Read", {"file_path": "notes.txt"})
PROBE = bash("probe")  # allowed by a rule; it saves its environment
WRITE = ToolUse("Write", {"file_path": "new.txt", "content": "x"})  # denied, by default
STANDARD = (Reply("Let me see.", READ, PROBE, WRITE, skill(), agent()),)


@dataclass(frozen=True)
class Case:
    prompt: str = "go"
    output: tuple = STREAM
    args: tuple = ()
    script: tuple = STANDARD  # the main loop's replies; then it says "Done."
    subscript: tuple = ()  # those of a loop whose prompt has SUBTASK in it
    aside: object = "OK"  # the reply to a request with no tools, such as a prompt hook's
    env: dict = field(default_factory=dict)  # None unsets
    settings: dict = field(default_factory=dict)  # the user's
    policy: dict = field(default_factory=dict)  # managed settings
    config: dict = field(default_factory=dict)  # .claude.json
    files: dict = field(default_factory=dict)  # those that start with #! are executable
    before: tuple = ()  # shell commands to run first, in which `claude` is Claude Code

    def __or__(self, other):
        """Both cases at once. Where they clash, the second wins."""
        changes = {}
        for name in (each.name for each in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(theirs, dict):
                changes[name] = merged(mine, theirs)
            elif name in ("args", "before"):
                changes[name] = mine + theirs
            elif theirs != getattr(PLAIN, name):
                changes[name] = theirs
        return replace(self, **changes)


def merged(first, second):
    if isinstance(first, dict) and isinstance(second, dict):
        return {**first, **{key: merged(first.get(key), second[key]) for key in second}}
    return first + second if isinstance(first, list) and isinstance(second, list) else second


def does(*script, **more):
    return Case(script=script, **more)


def env(**variables):
    return Case(env=variables)


def settings(**values):
    return Case(settings=values)


def flags(*args):
    return Case(args=args)


def allow(*rules):
    return settings(permissions={"allow": [*rules]})


PLAIN = Case()
