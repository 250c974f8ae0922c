"""How often `compare` cries wolf, and how often it misses a 1% regression, on made-up samples.

    python -m benchmarks.compare_accuracy [--pairs 1000] [--seed 1]

Exits 1 if the noise of the real captures misses the target. docs/compare.md has the method.
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.analysis.comparison import compare
from bridge.conclude import Occasion, conclude
from bridge.formats.annotations import Annotations
from bridge.model.result import Result
from bridge.model.samples import CYCLES, Pass, Samples, Snapshot
from firmware_protocol.layers import Kind, Layout, Place
from tests.analysis.builders import M55

GATE = "cycles=0.5%"
SMALLEST_PLANTED = 10_000
TAGS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD")


class Noise(NamedTuple):
    name: str
    jitter_cycles: float = 11  # a standard deviation
    jitter_fraction: float = 0  # another, in proportion to the layer
    cycles_per_interrupt: float = 2_300_000
    interrupt_cycles: float = 530


LIKE_THE_CAPTURES = Noise("like the captures")
NOISES = (
    LIKE_THE_CAPTURES,
    Noise("1,000 interrupts a second", cycles_per_interrupt=250_000),
    Noise("interrupts of 5,000 cycles", interrupt_cycles=5_000),
    Noise("jitter of 0.1% more", jitter_fraction=0.001),
    Noise("jitter of 0.5% more", jitter_fraction=0.005),
)


class Score(NamedTuple):
    false_alarms: int  # pairs
    planted: int  # layers
    found: int


def measure(
    layout: Layout, costs: NDArray[np.float64], noise: Noise, random: np.random.Generator
) -> Result:
    shape = (int(random.integers(5, 21)), len(costs))
    jitter = np.hypot(noise.jitter_cycles, noise.jitter_fraction * costs)
    interrupts = random.poisson(costs / noise.cycles_per_interrupt, shape)
    cycles = random.normal(costs, jitter, shape)
    cycles += interrupts * random.normal(noise.interrupt_cycles, 15, shape)
    no_overflow = np.zeros(len(costs), np.uint32)
    snapshots = [
        Snapshot(layout, row[:, None], no_overflow, len(layout))
        for row in cycles.round().astype(np.uint32)
    ]
    samples = Samples([Pass((CYCLES,), snapshots)], tick_hz=0)
    return conclude(samples, M55, Annotations(), Occasion("profile", "import", "made-up")).result


def score(noise: Noise, pairs: int, seed: int) -> Score:
    random = np.random.default_rng(seed)
    false_alarms = planted = found = 0
    for _ in range(pairs):
        costs = np.exp(random.uniform(np.log(300), np.log(400_000), random.integers(10, 31)))
        hardest = int(random.integers(len(costs)))
        costs[hardest] = SMALLEST_PLANTED
        layout = tuple(Place(str(tag), 0, Kind.OPERATOR) for tag in random.choice(TAGS, len(costs)))
        base = measure(layout, costs, noise, random)

        same = compare(base, measure(layout, costs, noise, random), [GATE])
        changes = [same.total[CYCLES], *(row.changes[CYCLES] for row in same.rows)]
        false_alarms += not same.passed or any(c.verdict in ("more", "less") for c in changes)

        slowed = {hardest, int(random.choice(np.flatnonzero(costs >= SMALLEST_PLANTED)))}
        costs[list(slowed)] *= 1.01
        slower = compare(base, measure(layout, costs, noise, random), [GATE])
        named = {slower.rows[row].new[0].index for row in slower.gates[0].failed_rows}
        planted += len(slowed)
        found += len(slowed & named)
    return Score(false_alarms, planted, found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    scores = {}
    for noise in NOISES:
        scores[noise] = got = score(noise, arguments.pairs, arguments.seed)
        print(
            f"{noise.name:<28} false alarms {got.false_alarms:,} of {arguments.pairs:,}, "
            f"found {got.found:,} of {got.planted:,}",
            flush=True,
        )
    target = scores[LIKE_THE_CAPTURES]
    return int(target.false_alarms > arguments.pairs / 100 or target.found < target.planted)


if __name__ == "__main__":
    sys.exit(main())
