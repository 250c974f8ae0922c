"""A job and a driver in, a result out. The daemon and `--port` both measure through here."""

import asyncio
import re
import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from bridge.analysis.report import analyse
from bridge.analysis.selection import events_for
from bridge.drivers.base import Driver, Observer
from bridge.drivers.connect import connect
from bridge.model.board import Identity, LinkErrors
from bridge.model.commands import Measure
from bridge.model.errors import JobError
from bridge.model.parsing import new_id
from bridge.model.result import LogLevel, LogLine, Result, ResultBoard
from bridge.model.samples import Samples, Snapshot
from bridge.model.status import Progress, Stage, timestamp

# Someone is watching, and the likeliest cause of silence is a wrong port or firmware.
_DIRECT_PATIENCE_S = 8.0
_RESULT_LOG_LINES = 100


class Measurement(NamedTuple):
    result: Result
    samples: Samples


class _Recorder(Observer):
    """Passes everything on, and keeps the warnings and errors for the result."""

    def __init__(self, observer: Observer, job_id: str) -> None:
        self._observer = observer
        self._job_id = job_id
        self._kept: list[LogLine] = []
        self._left_out = 0

    @property
    def kept(self) -> list[LogLine]:
        if not self._left_out:
            return self._kept
        return [*self._kept, self._line("warning", f"{self._left_out} more lines were left out.")]

    def stage(self, stage: Stage) -> None:
        self._observer.stage(stage)

    def progress(self, progress: Progress) -> None:
        self._observer.progress(progress)

    def snapshot(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        self._observer.snapshot(columns, snapshot, tick_hz)

    def log(self, level: LogLevel, message: str) -> None:
        self._observer.log(level, message)
        if level not in ("warning", "error"):
            return
        if len(self._kept) < _RESULT_LOG_LINES:
            self._kept.append(self._line(level, message))
        else:
            self._left_out += 1

    def _line(self, level: LogLevel, message: str) -> LogLine:
        return LogLine(time=timestamp(time.time()), level=level, message=message, job=self._job_id)


async def measure(
    job: Measure,
    board_name: str,
    driver: Driver,
    identity: Identity,
    selection: Sequence[str],
    observer: Observer,
) -> Measurement:
    """`identity` is what `driver.identify` has just returned."""
    events = events_for(job, identity, selection)
    started, began = time.time(), time.monotonic()
    job_id = job.id or new_id()
    recorder = _Recorder(observer, job_id)
    samples = await driver.collect(job, events, recorder)
    observer.stage("post_processing")
    analysis = await asyncio.to_thread(analyse, samples, identity)
    result = Result(
        id=job_id,
        group=job.group,
        command=job.name,
        trigger="on_demand",
        board=ResultBoard(
            name=board_name,
            uid=identity.uid,
            chip=identity.chip,
            clock_hz=identity.clock_hz,
            firmware=identity.firmware,
            model=identity.model,
            simulated=identity.simulated,
            properties=identity.properties,
        ),
        started=timestamp(started),
        duration_ms=round(1000 * (time.monotonic() - began)),
        warmup=job.warmup,
        mask_interrupts=job.mask_interrupts,
        event_count=samples.event_count,
        passes=analysis.passes,
        metadata=job.metadata,
        log=recorder.kept,
        valid=analysis.valid,
        findings=analysis.findings,
        total=analysis.total,
        inference=analysis.inference,
        layers=analysis.layers,
    )
    return Measurement(result, samples)


async def measure_port(job: Measure, port: str, baud: int, observer: Observer) -> Result:
    """Measures one board directly, with no daemon or broker."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", PurePath(port).name)[:64]
    errors = LinkErrors()
    try:
        async with (
            asyncio.timeout(job.timeout_s),
            connect(port, baud, errors, lambda line: observer.log("info", line)) as driver,
        ):
            identity = await driver.identify(_DIRECT_PATIENCE_S)
            return (await measure(job, name, driver, identity, (), observer)).result
    except TimeoutError:
        raise JobError(
            "timeout", f"The job did not end within {job.timeout_s:g} s. Give it a longer timeout."
        ) from None
