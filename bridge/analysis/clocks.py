"""Times that contradict the cycles, or each other.

The cycle counter needs no setting up, while a timer's rate is only what the firmware says. So where
the two disagree, the times go.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.model.samples import ELAPSED, Snapshot
from firmware_protocol.layers import Kind

Mask = NDArray[np.bool_]

TOLERANCE = 0.05
FASTEST_HZ = 2_000_000_000  # of any microcontroller, for where the clock is not known
_ROUNDING_TICKS = 2
_HOOK_CYCLES = 200  # by which a layer's two counts can differ, as they start one after the other
HOOK_SECONDS = 10e-6  # stock firmware does far more inside a layer's time than inside its cycles
_RANGE = 2.0**32


def too_short(
    ticks: NDArray[Any], cycles: NDArray[Any], tick_hz: int, clock_hz: int | None
) -> Mask:
    """The rows whose time has no room for their cycles."""
    allowed = (ticks * (1 + TOLERANCE) + _ROUNDING_TICKS) * ((clock_hz or FASTEST_HZ) / tick_hz)
    short: Mask = cycles > allowed + _HOOK_CYCLES
    return short


def against_cycles(
    ticks: NDArray[Any], cycles: NDArray[Any], tick_hz: int, clock_hz: int | None
) -> Mask:
    """The rows whose time is wrong. A row with no cycles, given as 0 or NaN, has no say."""
    short = too_short(ticks, cycles, tick_hz, clock_hz)
    per_tick = (clock_hz or FASTEST_HZ) / tick_hz
    allowed = ticks * per_tick
    slack = _ROUNDING_TICKS * per_tick + _HOOK_CYCLES + HOOK_SECONDS * (clock_hz or 0)
    usable = (cycles > 0) & (allowed < 0.95 * _RANGE)  # or its cycles may have wrapped
    large = usable & (np.fmax(allowed, cycles) > 10 * slack)
    long = allowed > cycles * (1 + TOLERANCE) + slack if clock_hz else np.zeros_like(short)
    if not _mostly(short | long, large):
        return short
    # A layer may sleep. Only if small layers are as far off as they would be is the rate wrong.
    ratio = np.median(allowed[large] / cycles[large])
    telling = large | usable & (cycles * (ratio - 1 - TOLERANCE) > 2 * slack)
    return np.ones_like(short) if _mostly(short | long, telling) else short


def _mostly(marked: Mask, among: Mask) -> bool:
    return bool(np.count_nonzero(marked & among) > 0.9 * np.count_nonzero(among))


def shorter_than_layers(columns: Sequence[str], snapshots: Sequence[Snapshot]) -> Mask:
    """The inferences that took less time than their layers did together."""
    if ELAPSED not in columns:
        return np.zeros(len(snapshots), np.bool_)
    wholes = np.array([each.elapsed or np.inf for each in snapshots])
    sizes = np.array([len(each.layout) for each in snapshots])
    shorter: Mask = layer_ticks(columns, snapshots) > wholes + sizes + _ROUNDING_TICKS
    return shorter


def layer_ticks(columns: Sequence[str], snapshots: Sequence[Snapshot]) -> NDArray[np.float64]:
    return top_sums(list(columns).index(ELAPSED), snapshots)


def top_sums(column: int, snapshots: Sequence[Snapshot]) -> NDArray[np.float64]:
    """Each inference's usable values, over the rows that follow each other and do not overlap."""
    layouts = {id(each.layout): each.layout for each in snapshots}  # most share one
    tops = {
        key: np.array([not at.depth and at.kind != Kind.DELEGATE for at in layout], np.bool_)
        for key, layout in layouts.items()
    }
    counted = np.concatenate([tops[id(each.layout)] for each in snapshots])
    counted &= np.concatenate([each.overflow for each in snapshots]) >> column & 1 == 0
    values = np.concatenate([each.values[:, column] for each in snapshots])
    inference = np.repeat(np.arange(len(snapshots)), [len(each.layout) for each in snapshots])
    return np.bincount(inference[counted], values[counted], len(snapshots)).astype(np.float64)
