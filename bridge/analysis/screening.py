"""Marks the readings that are not measurements: wrapped, stood still, or contradicted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.analysis.clocks import Mask as Mask
from bridge.analysis.clocks import against_cycles, shorter_than_layers, too_short
from bridge.model.samples import CYCLES, ELAPSED, INSTRUCTIONS, START, Snapshot

_RANGE = 2.0**32


@dataclass(frozen=True, slots=True)
class Readings:
    """One column, over the rows of several snapshots."""

    values: NDArray[Any]
    wrapped: Mask
    dead: Mask
    contradicted: Mask

    @property
    def unusable(self) -> Mask:
        return self.wrapped | self.dead | self.contradicted


def screen(
    columns: Sequence[str], snapshots: Sequence[Snapshot], tick_hz: int, clock_hz: int | None
) -> dict[str, Readings]:
    table = np.concatenate([snapshot.values for snapshot in snapshots])
    flags = np.concatenate([snapshot.overflow for snapshot in snapshots])
    values = {name: table[:, at] for at, name in enumerate(columns)}
    counters = [name for name in columns if name not in (START, ELAPSED, CYCLES)]
    inference = np.repeat(np.arange(len(snapshots)), [len(each.layout) for each in snapshots])
    never = np.zeros(len(table), np.bool_)

    def zero_throughout(name: str) -> Mask:
        if name not in values:
            return never
        moved = np.zeros(len(snapshots), np.bool_)
        moved[inference[values[name] != 0]] = True
        return ~moved[inference]

    no_time, no_cycles, too_long = zero_throughout(ELAPSED), zero_throughout(CYCLES), never
    wrong_time, confirmed = never, False
    if ELAPSED in values and CYCLES in values:
        counted = (flags >> list(columns).index(CYCLES) & 1) == 0
        # One tick can pass in no time at all; two cannot.
        no_cycles = counted & (no_cycles | (values[CYCLES] == 0) & (values[ELAPSED] >= 2))
        if tick_hz:
            timed = ~no_time & ((flags >> list(columns).index(ELAPSED) & 1) == 0)
            cycles = np.where(counted & timed, values[CYCLES], 0)
            wrong_time = against_cycles(values[ELAPSED], cycles, tick_hz, clock_hz)
            confirmed = bool(clock_hz and cycles.any())
        if clock_hz and tick_hz:
            laps = values[ELAPSED] * (clock_hz / tick_hz / _RANGE)
            # Near one lap, the reading shows which side it is on better than the clocks do.
            too_long = (laps > 1.05) | (laps > 0.95) & (values[CYCLES] < _RANGE / 2)
            too_long &= ~wrong_time
    if not confirmed and tick_hz and ELAPSED in values and INSTRUCTIONS in values:
        # No Cortex-M retires more than two instructions in a cycle.
        fewest = np.where(no_time, 0, values[INSTRUCTIONS] / 2)
        wrong_time = wrong_time | too_short(values[ELAPSED], fewest, tick_hz, clock_hz)
    if not confirmed:  # then either the layers' times or the inference's may be the wrong ones
        wrong_time = wrong_time | shorter_than_layers(columns, snapshots)[inference]
    no_counts = no_cycles
    for name in counters:
        no_counts = no_counts & (values[name] == 0)

    readings = {}
    for at, name in enumerate(columns):
        dead = {START: no_time, ELAPSED: no_time, CYCLES: no_cycles}.get(name, no_counts)
        wrapped = (flags >> at & 1).astype(np.bool_)
        if name not in (START, ELAPSED):
            wrapped |= too_long
        if table.dtype.kind == "f":
            wrapped &= ~np.isnan(values[name])  # a gap has the flag too
        contradicted = wrong_time & ~dead if name in (START, ELAPSED) else never
        readings[name] = Readings(values[name], wrapped & ~dead, dead, contradicted)
    return readings
