"""One board's jobs, from acceptance to their one outcome."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from msgspec.structs import replace

from bridge.daemon.board import Board
from bridge.daemon.publisher import Publisher
from bridge.daemon.store import Store, StoredJob, latest_of
from bridge.measure import Measurement
from bridge.model import limits
from bridge.model.commands import Job
from bridge.model.errors import JobError, Problem, Unavailable, UsageError
from bridge.model.status import JobStatus, timestamp

CANCELLED = Problem("cancelled", "The job was cancelled.")
INTERRUPTED = Problem(
    "interrupted", "The daemon stopped while the job was running. Send it again under a new id."
)


@dataclass(eq=False)
class Ticket:
    """A job that has no outcome yet."""

    job: Job
    status: JobStatus
    deadline: float  # by time.monotonic, as is `queued_at`
    queued_at: float = field(default_factory=time.monotonic)
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    ending: bool = False  # its outcome is decided, and being stored

    @property
    def id(self) -> str:
        return self.status.id

    @property
    def timeout(self) -> Problem:
        return Problem(
            "timeout",
            f"The job was still {self.status.status} {self.job.timeout_s:g} s after it was "
            "accepted. Give it a longer `timeout_s`.",
        )

    async def interruption(self) -> NoReturn:
        """Raises when the job is cancelled or out of time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self.deadline - time.monotonic()):
                await self.cancelled.wait()
        problem = CANCELLED if self.cancelled.is_set() else self.timeout
        raise JobError(problem.code, problem.message)


class JobQueue:
    def __init__(self, board: Board, store: Store, publisher: Publisher, grace_s: float) -> None:
        self.board = board
        self._store = store
        self._publisher = publisher
        self._grace_s = grace_s
        self._tickets: dict[str, Ticket] = {}

    def ticket(self, job_id: str) -> Ticket | None:
        return self._tickets.get(job_id)

    async def restore(self) -> None:
        """Takes up where the previous daemon left off."""
        board = self.board
        board.selection = await self._store.selection(board.name)
        if latest := await self._store.latest(board.name):
            self._publisher.retain(board.topics.latest, latest)
        for stored in await self._store.unfinished(board.name):
            self._enqueue(stored)
        await self.fail_running()

    async def fail_running(self) -> None:
        for ticket in list(self._tickets.values()):
            if ticket.status.status == "running" and not ticket.ending:
                await self.fail(ticket, INTERRUPTED)

    async def accept(self, job_id: str, job: Job) -> Ticket:
        if len(self._waiting()) >= limits.QUEUED_JOBS:
            raise UsageError(
                "queue_full",
                f"The board already has {limits.QUEUED_JOBS} queued jobs, which is the limit. "
                "Wait, or cancel some.",
            )
        now = time.time()
        status = JobStatus(
            id=job_id, command=job.name, status="queued", group=job.group, accepted=timestamp(now)
        )
        stored = StoredJob(job, status, now)
        await self._store.accept(self.board.name, stored)
        return self._enqueue(stored)

    def announce(self, ticket: Ticket) -> None:
        if not ticket.ending:
            self._publisher.send(self.board.topics.job(ticket.id), ticket.status)

    async def cancel(self, ticket: Ticket) -> None:
        ticket.cancelled.set()
        if ticket in self._waiting():
            await self.fail(ticket, CANCELLED)

    async def wait_for_job(self) -> None:
        while not self._waiting():
            await self.board.wait_for_change()

    def take(self) -> Ticket | None:
        """The oldest waiting job, which now counts as running."""
        ticket = next(iter(self._waiting()), None)
        if ticket:
            ticket.status = replace(ticket.status, status="running")
            self.announce(ticket)
            self._show()
        return ticket

    async def record_start(self, ticket: Ticket) -> None:
        """Must precede any work, so that a restart never runs the job again."""
        await self._store.start(self.board.name, ticket.status)

    async def succeed(self, ticket: Ticket, product: Measurement | list[str]) -> None:
        """The product is a measurement, or the board's new selection."""
        done = replace(ticket.status, status="done")
        if isinstance(product, Measurement):
            topic = self.board.topics.result(ticket.id)
            await self._end(
                ticket, replace(done, result=topic, valid=product.result.valid), product
            )
        else:
            await self._end(ticket, replace(done, selection=product))

    async def fail(self, ticket: Ticket, problem: Problem) -> None:
        cancelled = problem == CANCELLED
        self.board.log("info" if cancelled else "error", problem.message, ticket.id)
        outcome = replace(ticket.status, status="cancelled" if cancelled else "failed")
        await self._end(ticket, replace(outcome, error=problem))

    async def expire(self) -> NoReturn:
        """Fails the waiting jobs that run out of time, or whose board stays away."""
        while True:
            ticket = min(self._waiting(), key=self._expiry, default=None)
            remaining = self._expiry(ticket) - time.monotonic() if ticket else None
            if ticket and remaining is not None and remaining <= 0:
                absent = self.board.problem if time.monotonic() < ticket.deadline else None
                await self.fail(ticket, absent or ticket.timeout)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(remaining):
                    await self.board.wait_for_change()

    def _expiry(self, ticket: Ticket) -> float:
        away = max(self.board.offline_since, ticket.queued_at) if self.board.problem else math.inf
        return min(ticket.deadline, away + self._grace_s)

    def _enqueue(self, stored: StoredJob) -> Ticket:
        remaining = stored.accepted + stored.job.timeout_s - time.time()
        ticket = Ticket(stored.job, stored.status, time.monotonic() + remaining)
        self._tickets[ticket.id] = ticket
        self._show()
        return ticket

    async def _end(
        self, ticket: Ticket, outcome: JobStatus, measurement: Measurement | None = None
    ) -> None:
        ticket.ending = True
        outcome = replace(outcome, stage=None, progress=None, finished=timestamp(time.time()))
        storing = asyncio.create_task(self._commit(ticket, outcome, measurement))
        try:
            await asyncio.shield(storing)
        finally:
            await asyncio.wait([storing])  # a daemon that is stopping still keeps this outcome

    async def _commit(
        self, ticket: Ticket, outcome: JobStatus, measurement: Measurement | None
    ) -> None:
        board = self.board
        try:
            await self._store.finish(board.name, outcome, measurement)
        except Unavailable as error:
            await self._commit_failure(ticket, outcome, error.problem)
        else:
            board.selection = outcome.selection or board.selection
            if measurement:
                self._publisher.retain(board.topics.latest, latest_of(measurement.result))
        del self._tickets[ticket.id]
        self._show()
        self._publisher.outbox_changed()

    async def _commit_failure(self, ticket: Ticket, outcome: JobStatus, problem: Problem) -> None:
        """A disk too full for a result may still take the few bytes that say so."""
        self.board.log("error", problem.message, ticket.id)
        failed = replace(
            outcome, status="failed", error=problem, result=None, valid=None, selection=None
        )
        try:
            await self._store.finish(self.board.name, failed, None)
        except Unavailable:
            self._publisher.send(self.board.topics.job(ticket.id), failed)

    def _waiting(self) -> list[Ticket]:
        tickets = self._tickets.values()
        return [each for each in tickets if each.status.status == "queued" and not each.ending]

    def _show(self) -> None:
        running = (each.id for each in self._tickets.values() if each.status.status == "running")
        self.board.running = next(running, None)
        self.board.queue = [each.id for each in self._waiting()]
        self.board.changed()
