"""All that a call fixes when it starts Claude Code. Calls of one shape can share processes."""

from __future__ import annotations

from claude_tmux import flags
from claude_tmux.claude.launch import environment
from claude_tmux.options import Options

# These choose the conversation, which is the pool's business.
CONVERSATION_FLAGS = ("--continue", "--resume", "--session-id", "--fork-session")
_SHELL_NOISE = ("_", "OLDPWD", "SHLVL")

Shape = dict[str, object]


def shape_of(options: Options) -> Shape:
    """Each part is under the name that a miss gives it."""
    fixed = {
        name: values
        for name, values in options.flags.items()
        if flags.FLAGS[name].role != flags.CALL and name not in CONVERSATION_FLAGS
    }
    env = {f"${k}": value for k, value in environment(options).items() if k not in _SHELL_NOISE}
    return {
        "the folder": options.cwd,
        "the output format": options.shows_messages,
        "the hook callbacks": options.hooks,
        "the unknown flags": options.unknown,
        "--warm-hooks": "--warm-hooks" in options,
        **fixed,
        **env,
    }


def differences(one: Shape, other: Shape) -> list[str]:
    """Names only, since a value may be a secret."""
    return [name for name in one | other if one.get(name) != other.get(name)]
