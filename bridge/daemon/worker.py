"""Runs one board's jobs, one at a time, on whichever line leads to its chip."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from bridge.analysis.abilities import check_job
from bridge.analysis.selection import check_events, resolve_events
from bridge.conclude import Measurement
from bridge.daemon.failures import problem_of
from bridge.daemon.jobs import JobQueue, Ticket
from bridge.daemon.line import Line
from bridge.daemon.publisher import Publisher
from bridge.daemon.race import race
from bridge.daemon.reporter import EventStream, Reporter
from bridge.daemon.station import Owner
from bridge.daemon.unasked import publish_printouts
from bridge.drivers.base import Driver
from bridge.measure import Measured, measure
from bridge.model.commands import Configure, Yielding
from bridge.model.errors import BridgeError

_LAST_MOMENT_S = 15.0


class Worker:
    def __init__(self, queue: JobQueue, publisher: Publisher, rack: Owner) -> None:
        self._queue = queue
        self._board = queue.board
        self._publisher = publisher
        self._rack = rack

    async def run(self) -> NoReturn:
        await race(self._work(), publish_printouts(self._queue, self._publisher))
        raise AssertionError("unreachable")

    async def _work(self) -> NoReturn:
        board, queue = self._board, self._queue
        while True:
            line, time_left_s = board.usable_line, queue.time_left_s()
            if line is None or time_left_s is None:
                await board.wait_for_change()
                continue
            timing = self._rack.timing
            # A job starts only once its chip has just answered, so that it waits out a swap,
            # a replug or a reset in the queue.
            with suppress(BridgeError):
                await line.identify(min(timing.patience_s, time_left_s + timing.overdue_s))
            if board.usable_line is line and (ticket := queue.take()):
                await self._run_job(ticket, line)

    async def _run_job(self, ticket: Ticket, line: Line) -> None:
        try:
            await self._queue.record_start(ticket)
            performing = line.use(partial(self._perform, ticket, line))
            product = await race(performing, ticket.interruption())
        except Exception as error:
            problem = problem_of(error)
            await self._queue.fail(ticket, problem)
            if problem.code == "timeout":  # a board that is silent past the deadline has hung
                with suppress(BridgeError):
                    await line.identify(self._rack.timing.overdue_s)
        else:
            await self._queue.succeed(ticket, product)

    async def _perform(self, ticket: Ticket, line: Line, driver: Driver) -> Measurement | list[str]:
        board, job, identity = self._board, ticket.job, line.identity
        check_job(job, identity)
        if isinstance(job, Configure):
            events = resolve_events(job.events)
            check_events(events, identity)
            return [event.name for event in events]
        assert isinstance(job, Yielding)
        stream = EventStream(board, self._publisher, ticket.id, identity)
        reporter = Reporter(self._queue, ticket, stream)
        # A recording that runs out of time ends with what it has, rather than failing.
        margin_s = min(_LAST_MOMENT_S, job.timeout_s / 4)
        last_moment = asyncio.get_running_loop().call_later(
            ticket.deadline - time.monotonic() - margin_s, setattr, ticket.remote, "stopped", True
        )
        try:
            measured = Measured(board.name, identity, board.selection, line.known)
            result, samples = await measure(job, measured, driver, reporter)
        finally:
            last_moment.cancel()
            stream.flush()
        destinations = [board.topics.result(ticket.id)]
        return Measurement(replace(result, destinations=destinations), samples)
