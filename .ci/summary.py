"""For `.ci/qualify`: what a release's test reports say. It exits 1 if anything has changed."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "changed"
    if (skipped := case.find("skipped")) is None:
        return "same"
    if skipped.get("type") == "pytest.xfail":
        return "known to differ"
    return "refused" if skipped.get("message") == "refused" else "not run"


def main(version: str, folder: str, *suites: str) -> int:
    cells, changes = [], []
    for suite in suites:
        report = Path(folder, f"{suite}.xml")
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        counts = Counter(map(outcome, cases))
        cells.append(", ".join(f"{n} {kind}" for kind, n in counts.most_common()) or "not run")
        changes += [f"{suite}: {case.get('name')}" for case in cases if outcome(case) == "changed"]
        changes += [] if cases else [f"{suite}: it did not run"]
    print(f"| {' | '.join([version, *cells])} |", *changes, sep="\n")
    return int(bool(changes))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
