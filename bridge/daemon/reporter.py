"""Turns what a running job observes into live messages."""

import asyncio
import time

from msgspec.structs import replace

from bridge.analysis.events import event_records
from bridge.daemon.board import Board
from bridge.daemon.jobs import JobQueue
from bridge.daemon.publisher import Publisher
from bridge.daemon.ticket import Ticket
from bridge.drivers.base import Observer
from bridge.model.board import Identity
from bridge.model.result import LogLevel, ResultBoard
from bridge.model.samples import Snapshot
from bridge.model.status import EventBatch, Progress, Stage

BATCH_EVENTS = 256
BATCH_DELAY_S = 0.1
_CONVERTED_AT_ONCE = 4096
PROGRESS_INTERVAL_S = 0.1


class EventStream:
    """One job's layer events, in numbered batches."""

    def __init__(
        self, board: Board, publisher: Publisher, job_id: str, source: Identity | ResultBoard
    ) -> None:
        self._topic = board.topics.events
        self._publisher = publisher
        self._job_id = job_id
        self._source = source
        self._waiting: list[Snapshot] = []
        self._waiting_events = 0
        self._columns: tuple[str, ...] = ()
        self._tick_hz = 0
        self._inference = 0
        self._sequence = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        if columns != self._columns:
            self.flush()
        self._columns, self._tick_hz = columns, tick_hz
        self._waiting.append(snapshot)
        self._waiting_events += len(snapshot.layout)
        if self._waiting_events >= _CONVERTED_AT_ONCE:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_DELAY_S, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        snapshots, self._waiting, self._waiting_events = self._waiting, [], 0
        if not snapshots:
            return
        clock_hz, simulated = self._source.clock_hz, self._source.simulated
        events = event_records(self._columns, snapshots, self._tick_hz, clock_hz, self._inference)
        self._inference += len(snapshots)
        for at in range(0, len(events), BATCH_EVENTS):
            part = events[at : at + BATCH_EVENTS]
            batch = EventBatch(
                job=self._job_id, sequence=self._sequence, simulated=simulated, events=part
            )
            self._publisher.send(self._topic, batch, bulk=True)
            self._sequence += 1


class Reporter(Observer):
    def __init__(self, queue: JobQueue, ticket: Ticket, events: EventStream) -> None:
        self._queue = queue
        self._ticket = ticket
        self.remote = ticket.remote
        self._events = events
        self._next_progress = 0.0

    def stage(self, stage: Stage) -> None:
        self._events.flush()
        self._ticket.status = replace(self._ticket.status, stage=stage)
        self._queue.announce(self._ticket)
        self.log("stage", stage)

    def progress(self, progress: Progress) -> None:
        self._ticket.status = replace(self._ticket.status, progress=progress)
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_INTERVAL_S
            self._queue.announce(self._ticket)

    def snapshot(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        self._events.add(columns, snapshot, tick_hz)

    def log(self, level: LogLevel, message: str) -> None:
        self._queue.board.log(level, message, self._ticket.id)
