"""Times claude-tmux beside `claude -p`, against the stand-in API, and prints Markdown tables."""

from __future__ import annotations

import argparse
import os
import platform
from pathlib import Path

from benchmarks import chart, cold, large, library, loops, soak, supervising, warm
from benchmarks.rounds import Comparison
from claude_tmux.testing import isolate_network

SUITES = {"cold": cold.run, "warm": warm.run, "large": large.run, "library": library.run}
SUITES |= {"loops": loops.run, "supervising": supervising.run}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} or soak")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--calls", type=int, default=1000, help="for the soak")
    parser.add_argument("--chart", type=Path, help="draw the cold and warm ratios in this SVG file")
    args = parser.parse_args()
    if unknown := set(args.suites) - {*SUITES, "soak"}:
        parser.error(f"there is no suite named {unknown.pop()}")

    isolate_network()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, ", end="")
    print(f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}", flush=True)
    comparisons: list[Comparison] = []
    for name in args.suites or SUITES:
        print(f"\n## {name}", flush=True)
        if name == "soak":
            return soak.run(args.calls)
        for comparison in SUITES[name](args.rounds):
            print(f"\n{comparison.table()}", flush=True)
            comparisons.append(comparison)
    if args.chart:
        args.chart.write_text(chart.draw(comparisons), encoding="utf-8")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
