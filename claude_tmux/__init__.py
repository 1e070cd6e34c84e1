"""A drop-in for `claude -p` that runs the real, interactive Claude Code.

The library's names are those of `claude_tmux.sdk`. They load on first use, because the command
imports this module too.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from claude_tmux.sdk import *  # noqa: F403
else:
    _FUNCTIONS = ("create_sdk_mcp_server", "query", "run", "tool")
    _FUNCTIONS += ("detach", "find_run", "list_runs", "stop_daemon")

    def _is_public(name: str) -> bool:
        return name[:1].isupper() or name in _FUNCTIONS

    def __getattr__(name: str) -> object:
        # `from claude_tmux import flags` asks here first, and must not load the library.
        if _is_public(name) or name == "__all__":
            import claude_tmux.sdk as sdk

            if name == "__all__":
                return list(filter(_is_public, vars(sdk)))
            if hasattr(sdk, name):
                return getattr(sdk, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
