"""Exact order statistics of many groups at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.model.result import Number

Floats = NDArray[np.float64]

_VALUE_BITS = 34  # room for twice the distance between two 32-bit values
_VALUES_AT_ONCE = 2**14


@dataclass(frozen=True, slots=True)
class Summary:
    """One entry per group; NaN where a group has no samples."""

    n: NDArray[np.intp]
    median: Floats
    min: Floats
    max: Floats
    mad: Floats
    iqr: Floats  # the width of the middle half


def summarise(groups: NDArray[Any], values: NDArray[Any], size: int) -> Summary:
    """A NaN is no sample."""
    if values.dtype.kind == "f":
        known = ~np.isnan(values)
        groups, values = groups[known], values[known]
    n = np.bincount(groups, minlength=size)
    present = n > 0
    first = np.cumsum(n) - n

    def ranked(ordered: NDArray[Any], rank: NDArray[Any]) -> Floats:
        picked = np.full(size, np.nan)
        picked[present] = ordered[(first + rank)[present]]
        return picked

    def middle(ordered: NDArray[Any]) -> Floats:
        return (ranked(ordered, (n - 1) // 2) + ranked(ordered, n // 2)) / 2

    ordered = _sort_in_groups(groups, values)
    median = middle(ordered)
    doubled_distance = (2 * np.abs(values - median[groups])).astype(ordered.dtype)
    return Summary(
        n=n,
        median=median,
        min=ranked(ordered, np.zeros_like(n)),
        max=ranked(ordered, n - 1),
        mad=middle(_sort_in_groups(groups, doubled_distance)) / 2,
        iqr=ranked(ordered, n - 1 - n // 4) - ranked(ordered, n // 4),
    )


def summarise_each(
    series: Iterable[tuple[NDArray[Any], NDArray[Any]]], size: int
) -> Iterator[Summary]:
    """`summarise` for each pair of groups and values. Short ones share the cost of one call."""
    groups: list[NDArray[Any]] = []
    values: list[NDArray[Any]] = []

    def finish() -> list[Summary]:
        joined = summarise(np.concatenate(groups), np.concatenate(values), size * len(groups))
        fields = [getattr(joined, name).reshape(len(groups), size) for name in Summary.__slots__]
        groups.clear()
        values.clear()
        return list(map(Summary, *fields))

    for its_groups, its_values in series:
        groups.append(its_groups + size * len(groups))
        values.append(its_values)
        if sum(map(len, values)) >= _VALUES_AT_ONCE:
            yield from finish()
    if groups:
        yield from finish()


def _sort_in_groups(groups: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f":
        return values[np.lexsort((values, groups))]
    # One plain sort of packed keys is many times faster than lexsort.
    keys = groups.astype(np.int64) << _VALUE_BITS
    keys |= values
    keys.sort()
    keys &= (1 << _VALUE_BITS) - 1
    return keys


def number(value: float) -> Number:
    """An int when whole."""
    return int(value) if value % 1 == 0 else float(value)


def microseconds(ticks: float, tick_hz: int) -> Number:
    return number(round(ticks * 1_000_000 / tick_hz, 3))
