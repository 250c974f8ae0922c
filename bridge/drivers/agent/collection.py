"""A job's snapshots as they come in."""

import time

from bridge.analysis.plan import PassPlan
from bridge.drivers.base import Observer
from bridge.model import limits
from bridge.model.board import Identity
from bridge.model.errors import JobError
from bridge.model.samples import CYCLES, ELAPSED, START, Pass, Snapshot
from bridge.model.status import Progress
from firmware_protocol import packing


def new_pass(plan: PassPlan, identity: Identity) -> Pass:
    if identity.counter_kind == "timer":
        return Pass((START, ELAPSED))
    return Pass((START, ELAPSED, CYCLES, *(event.name for event in plan.events)))


def file_snapshot(held: packing.Held, into: Pass, tick_hz: int, observer: Observer) -> None:
    snapshot = Snapshot(
        held.layout,
        held.rows[:, packing.START : packing.START + len(into.columns)].copy(),
        held.rows[:, packing.OVERFLOW].copy(),
        held.seen,
        held.elapsed,
        time.time() - held.elapsed / tick_hz,
    )
    into.snapshots.append(snapshot)
    observer.snapshot(into.columns, snapshot, tick_hz)


class Collection:
    """Files a job's snapshots under the current pass, within the limit, and tells the observer."""

    def __init__(self, warmup: int, measured: int, tick_hz: int, observer: Observer) -> None:
        self.passes: list[Pass] = []
        self._tick_hz = tick_hz
        self._observer = observer
        self._done = warmup
        self._total = warmup + measured
        self._layer_events = 0

    def report(self, done: int) -> None:
        self._observer.progress(Progress(done, self._total))

    def keep(self, held: packing.Held) -> None:
        self._done += 1
        self._layer_events += len(held.layout)
        expected = self._layer_events + (self._total - self._done) * len(held.layout)
        if expected > limits.LAYER_EVENTS_PER_JOB:
            raise JobError(
                "too_many_events",
                f"With {len(held.layout)} layer events per inference this job would make "
                f"{expected:,}, and the limit is {limits.LAYER_EVENTS_PER_JOB:,}. Ask for fewer "
                "iterations or PMU events.",
            )
        file_snapshot(held, self.passes[-1], self._tick_hz, self._observer)
        self.report(self._done)
