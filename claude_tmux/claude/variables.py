"""The variables that print mode honours and interactive mode does not, so that we must."""

from __future__ import annotations

from claude_tmux.claude import settings
from claude_tmux.errors import InputError
from claude_tmux.options import Options


def applied(options: Options) -> Options:
    """These options with the `env` of the user's settings, and the flags that it stands for."""
    options = options.changed({})
    for source, env in reversed(settings.by_source(options, "env").items()):
        if source not in settings.PROJECT_SOURCES and isinstance(env, dict):
            options.settings_env = options.settings_env | {k: str(v) for k, v in env.items()}
    if (turns := options.variable("CLAUDE_CODE_MAX_TURNS")) and "--max-turns" not in options:
        if not (turns.isascii() and turns.isdigit() and int(turns)):
            raise InputError(f'CLAUDE_CODE_MAX_TURNS must be a positive integer; got "{turns}"')
        options.flags["--max-turns"] = [turns]
    if options.is_on("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT") and options.format == "stream-json":
        options.flags["--forward-subagent-text"] = []
    return options
