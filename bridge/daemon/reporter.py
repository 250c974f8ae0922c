"""Turns what a running job observes into live messages."""

import asyncio
import time
from typing import Any

from msgspec.structs import replace

from bridge.analysis.events import layer_events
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
        self._events: list[dict[str, Any]] = []
        self._inference = 0
        self._sequence = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        for event in layer_events(columns, snapshot, tick_hz, self._source.clock_hz):
            event["inference"] = self._inference
            self._events.append(event)
            if len(self._events) == BATCH_EVENTS:
                self.flush()
        self._inference += 1
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BATCH_DELAY_S, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._events:
            batch = EventBatch(
                job=self._job_id,
                sequence=self._sequence,
                simulated=self._source.simulated,
                events=self._events,
            )
            self._publisher.send(self._topic, batch, bulk=True)
            self._events = []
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
