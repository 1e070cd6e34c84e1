"""The command's entry point."""

import os
import sys


def main() -> None:
    try:
        from claude_tmux.cli.main import run

        code = run(sys.argv[1:], sys.argv[0])
    except KeyboardInterrupt:
        code = 130
    os._exit(code)  # nothing is left to flush or close, and a tidy exit takes 10 ms


if __name__ == "__main__":
    main()
