"""Pools the samples of all passes into one summary per layer and column."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.analysis.screening import Mask, Readings, screen
from bridge.analysis.statistics import Floats, Summary, summarise_each
from bridge.analysis.tree import Tree, build_tree
from bridge.model.board import Identity
from bridge.model.samples import CYCLES, ELAPSED, INSTRUCTIONS, START, TICKS, Samples


class _Part(NamedTuple):
    """What one pass read of one column."""

    pass_number: int
    layers: NDArray[np.int32]
    sizes: list[int]  # rows in each inference
    readings: Readings


@dataclass(frozen=True, slots=True)
class Column:
    """Each array has one entry per layer."""

    summary: Summary
    median: Floats  # NaN where unknown or unusable
    wrapped: Mask
    dead: Mask
    passes: frozenset[int]
    total: float  # NaN if any part of it is unusable


@dataclass(frozen=True, slots=True)
class Table:
    tree: Tree
    inferences: int
    runs: NDArray[np.intp]  # for each layer, the inferences in which it ran
    columns: dict[str, Column]
    clock: str | None  # the best measure of cost: cycles, else time, ticks or instructions
    clock_by_pass: list[Summary]

    @property
    def counters(self) -> list[str]:
        return [name for name in self.columns if name not in (START, ELAPSED, CYCLES)]


def tabulate(samples: Samples, identity: Identity) -> Table:
    tree = build_tree(snapshot.layout for each in samples.passes for snapshot in each.snapshots)
    size = len(tree.nodes)
    runs = np.zeros(size, np.intp)
    parts: dict[str, list[_Part]] = defaultdict(list)
    indexes = iter(tree.indexes)
    for number, each in enumerate(samples.passes):
        rows = [next(indexes) for _ in each.snapshots]
        sizes = [len(layers) for layers in rows]
        if not any(sizes):
            continue
        layers = np.concatenate(rows)
        runs += np.bincount(layers, minlength=size)
        screened = screen(each.columns, each.snapshots, samples.tick_hz, identity.clock_hz)
        for name, readings in screened.items():
            if _exists(name, readings, samples, identity):
                parts[name].append(_Part(number, layers, sizes, readings))

    top = np.array([node.is_top for node in tree.nodes], np.bool_)
    steady = bool((runs[top] == len(tree.indexes)).all())
    # heliaPROFILER reports an event from the first preset that has it, and our medians equal its.
    pools = identity.protocol != "console"
    used = {name: each if pools else _first_readings(each, size) for name, each in parts.items()}
    summaries = summarise_each(map(_joined, used.values()), size)
    columns = {
        name: _pool(its_parts, summary, top, steady)
        for (name, its_parts), summary in zip(used.items(), summaries, strict=True)
    }
    clocks = [name for name in (CYCLES, ELAPSED, TICKS) if name in columns]
    clocks = clocks or [INSTRUCTIONS] * (INSTRUCTIONS in columns)
    clock = min(clocks, key=lambda name: np.isnan(columns[name].median[top]).sum(), default=None)
    timed = parts[clock] if clock else []
    by_pass = list(summarise_each(((part.layers, part.readings.values) for part in timed), size))
    return Table(tree, len(tree.indexes), runs, columns, clock, by_pass)


def _exists(name: str, readings: Readings, samples: Samples, identity: Identity) -> bool:
    """False for the zeros that a board sends in place of what it does not have."""
    if name in (START, ELAPSED):
        return samples.tick_hz > 0
    has_it = identity.counter_kind != "timer" if name == CYCLES else identity.counter_count > 0
    return has_it or bool(readings.values.any())


def _first_readings(parts: list[_Part], size: int) -> list[_Part]:
    """For each layer, only the first pass that has a value for it."""
    kept, wanted = [], np.ones(size, np.bool_)
    for part in parts:
        rows, readings = wanted[part.layers], part.readings
        if rows.all():
            kept.append(part)
        elif rows.any():
            values = np.where(rows, readings.values, np.nan)
            rest = Readings(values, readings.wrapped & rows, readings.dead & rows)
            kept.append(part._replace(readings=rest))
        wanted[part.layers[~np.isnan(readings.values)]] = False
    return kept


def _joined(parts: list[_Part]) -> tuple[NDArray[np.int32], NDArray[Any]]:
    layers = np.concatenate([part.layers for part in parts])
    return layers, np.concatenate([part.readings.values for part in parts])


def _pool(parts: list[_Part], summary: Summary, top: Mask, steady: bool) -> Column:
    wrapped, dead = np.zeros((2, len(top)), np.bool_)
    for part in parts:
        wrapped[part.layers[part.readings.wrapped]] = True
        dead[part.layers[part.readings.dead]] = True
    unusable = wrapped | dead
    median = np.where(unusable, np.nan, summary.median)
    if not any(top[part.layers].any() for part in parts) or unusable[top].any():
        total = np.nan
    elif steady:
        total = float(median[top].sum())
    else:
        layers, values = _joined(parts)
        total = _median_inference(values, top[layers], [n for part in parts for n in part.sizes])
    passes = frozenset(part.pass_number for part in parts)
    return Column(summary, median, wrapped, dead, passes, total)


def _median_inference(values: NDArray[Any], counted: Mask, sizes: list[int]) -> float:
    """The total where top-level layers take turns: their medians would add up to too much."""
    inference = np.repeat(np.arange(len(sizes)), sizes)[counted]
    sums = np.bincount(inference, values[counted])
    return float(np.median(sums[np.bincount(inference) > 0]))
