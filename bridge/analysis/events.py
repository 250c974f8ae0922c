"""One inference as flat records, for the `events` topic."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bridge.analysis.inference import is_timed
from bridge.analysis.screening import screen
from bridge.analysis.statistics import microseconds
from bridge.analysis.tree import Walker
from bridge.model.samples import CYCLES, ELAPSED, START, Snapshot
from firmware_protocol.layers import Kind, Layout


def layer_events(
    columns: Sequence[str], snapshot: Snapshot, tick_hz: int, clock_hz: int | None = None
) -> list[dict[str, Any]]:
    """Wrapped and dead values are None. With `clock_hz`, so are those that may have wrapped."""
    values: dict[str, list[Any]] = {}
    for name, readings in screen(columns, [snapshot], tick_hz, clock_hz).items():
        values[name] = readings.values.tolist()
        for row in np.flatnonzero(readings.wrapped | readings.dead):
            values[name][row] = None
    nothing = [None] * len(snapshot.layout)

    def take_microseconds(name: str) -> list[Any]:
        ticks = values.pop(name, nothing)
        return [microseconds(t, tick_hz) if t is not None and tick_hz else None for t in ticks]

    starts = take_microseconds(START)
    began = snapshot.began
    fields = {
        "time": nothing if began is None else [round(began + (s or 0) / 1e6, 6) for s in starts],
        **_places(snapshot.layout),
        "start_us": starts,
        "elapsed_us": take_microseconds(ELAPSED),
        "cycles": values.pop(CYCLES, nothing),
        **values,
    }
    if (whole := snapshot.elapsed) is not None:
        timed = tick_hz and is_timed([whole])
        fields["inference_us"] = [microseconds(whole, tick_hz) if timed else None] * len(nothing)
    events = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
    for event, place in zip(events, snapshot.layout, strict=True):
        if place.kind != Kind.OPERATOR:
            event["kind"] = "span" if place.kind == Kind.SPAN else "delegate"
    return events


@lru_cache(maxsize=16)
def _places(layout: Layout) -> dict[str, list[Any]]:
    nodes = Walker().walk(layout)
    return {
        "path": [node.path for node in nodes],
        "tag": [node.place.tag for node in nodes],
        "depth": [node.depth for node in nodes],
    }
