"""Turns what a running job observes into live messages."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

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
CATCH_UP_S = 10.0  # the longest that a slow broker can keep a result back
_CONVERTED_AT_ONCE = 4096
PROGRESS_INTERVAL_S = 0.1
_CROWDED_PROGRESS_INTERVAL_S = 3.0


class _Portion(NamedTuple):
    columns: tuple[str, ...]
    snapshots: list[Snapshot]
    tick_hz: int
    due: float  # by the loop's clock, the end of its wait for room


class EventStream:
    """One job's layer events, in numbered batches.

    While the publisher is behind they wait here, as the samples that the job holds anyway.
    """

    def __init__(
        self, board: Board, publisher: Publisher, job_id: str, source: Identity | ResultBoard
    ) -> None:
        self._board = board
        self._publisher = publisher
        self._job_id = job_id
        self._source = source
        self._newest = _Portion((), [], 0, 0)
        self._newest_events = 0
        self._backlog: deque[_Portion] = deque()
        self._inference = 0
        self._sequence = 0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog)

    def add(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        if columns != self._newest.columns:
            self.flush()
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._newest = _Portion(columns, [], tick_hz, loop.time() + CATCH_UP_S)
            self._timer = loop.call_later(BATCH_DELAY_S, self.flush)
        self._newest.snapshots.append(snapshot)
        self._newest_events += len(snapshot.layout)
        if self._newest_events >= _CONVERTED_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """All that was added will leave before the job's outcome."""
        if self._timer is None:
            return
        self._timer.cancel()
        self._timer, self._newest_events = None, 0
        if self._backlog:
            self._backlog.append(self._newest)
        elif self._publisher.is_behind:
            self._backlog.append(self._newest)
            self._publisher.before_outcome(self._board.name, self._job_id, self._catch_up())
        else:
            self._send(self._newest)

    async def _catch_up(self) -> None:
        while self._backlog:
            await asyncio.sleep(0)
            with suppress(TimeoutError):  # then the publisher drops what it has no room for
                async with asyncio.timeout_at(self._backlog[0].due):
                    await self._publisher.wait_for_room()
            self._send(self._backlog.popleft())

    def _send(self, portion: _Portion) -> None:
        columns, snapshots, tick_hz, _ = portion
        clock_hz, simulated = self._source.clock_hz, self._source.simulated
        events = event_records(columns, snapshots, tick_hz, clock_hz, self._inference)
        self._inference += len(snapshots)
        for at in range(0, len(events), BATCH_EVENTS):
            part = events[at : at + BATCH_EVENTS]
            batch = EventBatch(
                job=self._job_id, sequence=self._sequence, simulated=simulated, events=part
            )
            self._publisher.send(self._board.topics.events, batch, bulk=True)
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
            pause_s = (
                _CROWDED_PROGRESS_INTERVAL_S if self._events.is_behind else PROGRESS_INTERVAL_S
            )
            self._next_progress = time.monotonic() + pause_s
            self._queue.announce(self._ticket)

    def snapshot(self, columns: tuple[str, ...], snapshot: Snapshot, tick_hz: int) -> None:
        self._events.add(columns, snapshot, tick_hz)

    def log(self, level: LogLevel, message: str) -> None:
        self._queue.board.log(level, message, self._ticket.id)
