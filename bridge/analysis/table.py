"""Pools the samples of all passes into one summary per layer and column."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.analysis.screening import Mask, Readings, screen
from bridge.analysis.slow_paths import SlowPath, interrupt_size, may_differ, slow_path
from bridge.analysis.statistics import Floats, Summary, over_periods, summarise_each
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
    contradicted: Mask
    passes: frozenset[int]
    total: float  # NaN if any part of it is unusable
    sums: Floats  # of the top-level layers, in each inference; empty if the total is NaN


@dataclass(frozen=True, slots=True)
class Table:
    tree: Tree
    inferences: int
    runs: NDArray[np.intp]  # for each layer, the inferences in which it ran
    columns: dict[str, Column]
    clock: str | None  # the best measure of cost: cycles, else time, ticks or instructions
    clock_by_pass: list[Summary]
    slow_layers: dict[int, SlowPath]
    slow_total: SlowPath | None
    patterns: dict[
        tuple[str, int], tuple[float, float] | None
    ]  # `over_periods`, where there is one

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
    slow: dict[int, SlowPath] = {}
    slow_total = None
    if clock:
        interrupt, summary = interrupt_size(clock, samples.tick_hz), columns[clock].summary
        warm = slice(int(samples.cold), None)  # a cold first inference has a finding of its own
        wide = may_differ(summary.min, summary.max, interrupt) & ~np.isnan(columns[clock].median)
        for index, costs in _series(used[clock], wide):
            if path := slow_path(costs[warm], interrupt):
                slow[index] = path
        slow_total = slow_path(columns[clock].sums[warm], interrupt)
    periodic = np.zeros(size, np.bool_)
    periodic[[index for index, path in slow.items() if path.period]] = True
    patterns = {
        (name, index): over_periods(values, slow[index].period or 1)
        for name, column in columns.items()
        for index, values in _series(used[name], periodic & (column.summary.sd > 0))
    }
    return Table(tree, len(tree.indexes), runs, columns, clock, by_pass, slow, slow_total, patterns)


def _series(parts: list[_Part], wanted: Mask) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each wanted layer's values, in the order in which they were measured."""
    if not wanted.any():
        return
    layers, values = _joined(parts)
    rows = wanted[layers] & ~np.isnan(values)
    layers, values = layers[rows], values[rows]
    indexes, counts = np.unique(layers, return_counts=True)
    in_order = values[np.argsort(layers, kind="stable")]
    yield from zip(indexes.tolist(), np.split(in_order, np.cumsum(counts)[:-1]), strict=False)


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
            masks = (readings.wrapped, readings.dead, readings.contradicted)
            rest = Readings(values, *(mask & rows for mask in masks))
            kept.append(part._replace(readings=rest))
        wanted[part.layers[~np.isnan(readings.values)]] = False
    return kept


def _joined(parts: list[_Part]) -> tuple[NDArray[np.int32], NDArray[Any]]:
    layers = np.concatenate([part.layers for part in parts])
    return layers, np.concatenate([part.readings.values for part in parts])


def _pool(parts: list[_Part], summary: Summary, top: Mask, steady: bool) -> Column:
    wrapped, dead, contradicted = np.zeros((3, len(top)), np.bool_)
    for part in parts:
        wrapped[part.layers[part.readings.wrapped]] = True
        dead[part.layers[part.readings.dead]] = True
        contradicted[part.layers[part.readings.contradicted]] = True
    unusable = wrapped | dead | contradicted
    median = np.where(unusable, np.nan, summary.median)
    sums = np.empty(0) if unusable[top].any() else _inference_sums(parts, top)
    if not len(sums):
        total = np.nan
    elif steady:
        total = float(median[top].sum())
    else:  # the top-level layers take turns, so their medians would add up to too much
        total = float(np.median(sums))
    passes = frozenset(part.pass_number for part in parts)
    known = sums[~np.isnan(sums)]
    return Column(summary, median, wrapped, dead, contradicted, passes, total, known)


def _inference_sums(parts: list[_Part], top: Mask) -> Floats:
    layers, values = _joined(parts)
    counted, sizes = top[layers], [n for part in parts for n in part.sizes]
    inference = np.repeat(np.arange(len(sizes)), sizes)[counted]
    return np.bincount(inference, values[counted])[np.bincount(inference) > 0].astype(np.float64)
