"""The command's entry point."""

import os
import sys


def main() -> None:
    from claude_tmux.cli.main import run

    # Nothing is left to flush or close, and tearing the interpreter down takes 10 ms.
    os._exit(run(sys.argv[1:], sys.argv[0]))


if __name__ == "__main__":
    main()
