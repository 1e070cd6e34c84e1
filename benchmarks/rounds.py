"""Interleaved rounds, and the table of what they showed."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Sample(NamedTuple):
    wall: float  # seconds
    cpu: float | None = None  # seconds, in the command and all that it waited for
    peak: float | None = None  # MiB, of the largest of those processes
    own_cpu: float | None = None  # the same two, of our process alone
    own_peak: float | None = None
    is_hit: bool | None = None  # for a warm call


Contender = Callable[[], Sample]


@dataclass
class Comparison:
    """Samples by contender. The first is the one that the others are measured against."""

    title: str
    samples: dict[str, list[Sample]]

    def wall(self, name: str) -> float:
        return statistics.median(sample.wall for sample in self.samples[name])

    def ratio(self, name: str) -> float:
        return self.wall(name) / self.wall(next(iter(self.samples)))

    def table(self) -> str:
        columns = {self.title: list(self.samples)}
        columns["Ratio"] = [f"{self.ratio(name):.2f}" for name in self.samples]
        columns["Wall, ms"] = [f"{self.wall(name) * 1000:.0f}" for name in self.samples]
        if all(len(samples) >= 20 for samples in self.samples.values()):
            walls = ([sample.wall for sample in each] for each in self.samples.values())
            p95s = (statistics.quantiles(each, n=20, method="inclusive")[-1] for each in walls)
            columns["p95, ms"] = [f"{p95 * 1000:.0f}" for p95 in p95s]
        for heading, field, scale in (
            ("CPU, ms", "cpu", 1000),
            ("Peak, MiB", "peak", 1),
            ("Our CPU, ms", "own_cpu", 1000),
            ("Our peak, MiB", "own_peak", 1),
        ):
            known = ((getattr(s, field) for s in each) for each in self.samples.values())
            if any(cells := [_median(values, scale) for values in known]):
                columns[heading] = cells
        hits = ([s.is_hit for s in each if s.is_hit is not None] for each in self.samples.values())
        if any(cells := [f"{sum(each)} of {len(each)}" if each else "" for each in hits]):
            columns["Hits"] = cells
        rule = ["---", *["--:"] * (len(columns) - 1)]
        rows = [list(columns), rule, *zip(*columns.values(), strict=True)]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def compare(title: str, contenders: dict[str, Contender], rounds: int) -> Comparison:
    """Run each contender once a round, in a shuffled order, after a round that is thrown away."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    shuffler = random.Random(0)
    for _ in range(rounds + 1):
        for name in shuffler.sample(list(contenders), len(contenders)):
            samples[name].append(contenders[name]())
    return Comparison(title, {name: each[1:] for name, each in samples.items()})


def timed(work: Callable[[], object]) -> Contender:
    """For work in this process."""

    def sample() -> Sample:
        began = time.perf_counter()
        work()
        return Sample(time.perf_counter() - began)

    return sample


def _median(values: Iterable[float | None], scale: float) -> str:
    known = [value for value in values if value is not None]
    return f"{statistics.median(known) * scale:.0f}" if known else ""
