"""A drop-in for `claude -p` that runs the real, interactive Claude Code.

The library's names are those of `claude_tmux.sdk`. They load on first use, because the command
imports this module too.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from claude_tmux.sdk import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from claude_tmux import flags` asks here first, and must not load the library.
        if name[:1].isupper() or name in (
            "__all__",
            "create_sdk_mcp_server",
            "query",
            "run",
            "tool",
        ):
            import claude_tmux.sdk as sdk

            if name == "__all__" or name in sdk.__all__:
                return getattr(sdk, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
