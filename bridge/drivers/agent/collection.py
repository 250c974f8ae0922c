"""A job's snapshots as they come in."""

import time
from functools import lru_cache

import numpy as np

from bridge.analysis.plan import PassPlan
from bridge.drivers.base import Observer
from bridge.model.board import Identity
from bridge.model.samples import CYCLES, ELAPSED, START, Pass, Snapshot
from firmware_protocol import packing


def new_pass(plan: PassPlan, identity: Identity) -> Pass:
    if identity.counter_kind == "timer":
        return Pass((START, ELAPSED))
    return Pass((START, ELAPSED, CYCLES, *(event.name for event in plan.events)))


def file_snapshot(
    into: Pass, tick_hz: int, observer: Observer, held: packing.Held, age_s: float
) -> None:
    """`age_s` is how long ago it arrived."""
    snapshot = Snapshot(
        held.layout,
        held.rows[:, packing.START : packing.START + len(into.columns)].copy(),
        _shared(held.rows[:, packing.OVERFLOW].tobytes()),
        held.seen,
        held.elapsed,
        time.time() - age_s - held.elapsed / tick_hz,
    )
    into.snapshots.append(snapshot)
    observer.snapshot(into.columns, snapshot, tick_hz)


@lru_cache(maxsize=64)
def _shared(flags: bytes) -> packing.Rows:
    """Most snapshots have the same flags, and a job keeps every snapshot."""
    return np.frombuffer(flags, np.uint32)
