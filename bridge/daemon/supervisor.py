"""Keeps one board connected, and runs its jobs one at a time."""

import asyncio
import logging
from typing import NoReturn

from msgspec.structs import replace

from bridge.analysis.selection import check_events, resolve_events
from bridge.daemon.config import BoardConfig, Timing
from bridge.daemon.jobs import JobQueue, Ticket
from bridge.daemon.publisher import Publisher
from bridge.daemon.race import race
from bridge.daemon.reporter import EventStream, Reporter
from bridge.drivers.base import Driver
from bridge.drivers.connect import connect
from bridge.measure import Measurement, measure
from bridge.model.board import Identity, LinkErrors
from bridge.model.commands import Configure, Measure
from bridge.model.errors import BridgeError, Problem, Unavailable

FIRST_ANSWER_S = 2.0

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self, queue: JobQueue, publisher: Publisher, config: BoardConfig, timing: Timing
    ) -> None:
        self._queue = queue
        self._board = queue.board
        self._publisher = publisher
        self._config = config
        self._timing = timing

    async def run(self) -> NoReturn:
        while True:
            try:
                await self._attend()
            except Exception as error:
                self._board.lost(_problem(error))
            await asyncio.sleep(self._timing.retry_s)

    async def _attend(self) -> None:
        """Serves the board for as long as one connection lasts."""
        board, config = self._board, self._config
        # We go on listening for a slow board, but meanwhile its state must say something.
        silence = asyncio.get_running_loop().call_later(FIRST_ANSWER_S, self._report_silence)
        try:
            async with connect(config.port, config.baud, board.link, board.printed) as driver:
                await self._identify(driver)
                silence.cancel()
                while True:
                    await race(driver.wait_lost(), self._queue.wait_for_job(), self._beat(driver))
                    if ticket := self._queue.take():
                        await self._run_job(ticket, driver)
        finally:
            silence.cancel()

    def _report_silence(self) -> None:
        self._board.lost(
            Problem(
                "unresponsive",
                f"Nothing answers on {self._config.port} so far. Check that the firmware has the "
                f"agent and polls it, and that its baud rate is {self._config.baud}.",
            )
        )

    async def _beat(self, driver: Driver) -> None:
        while True:
            await asyncio.sleep(self._timing.heartbeat_s)
            await self._identify(driver)

    async def _identify(self, driver: Driver) -> Identity:
        identity = await driver.identify(self._timing.patience_s)
        self._board.found(identity)
        return identity

    async def _run_job(self, ticket: Ticket, driver: Driver) -> None:
        try:
            await self._queue.record_start(ticket)
            product = await race(self._perform(ticket, driver), ticket.interruption())
        except Exception as error:
            await self._queue.fail(ticket, _problem(error))
            if isinstance(error, Unavailable) or not isinstance(error, BridgeError):
                raise  # the connection is gone, or in a state that nobody knows
        else:
            await self._queue.succeed(ticket, product)

    async def _perform(self, ticket: Ticket, driver: Driver) -> Measurement | list[str]:
        board, job = self._board, ticket.job
        identity = await self._identify(driver)
        if isinstance(job, Configure):
            events = resolve_events(job.events)
            check_events(events, identity)
            return [event.name for event in events]
        assert isinstance(job, Measure)
        stream = EventStream(board, self._publisher, ticket.id, identity)
        reporter = Reporter(self._queue, ticket, stream)
        link_before = replace(board.link)
        try:
            result, samples = await measure(
                job, board.name, driver, identity, board.selection, reporter
            )
        finally:
            stream.flush()
            _report_line_faults(reporter, link_before, board.link)
        destinations = [board.topics.result(ticket.id)]
        return Measurement(replace(result, destinations=destinations, log=reporter.kept), samples)


def _report_line_faults(reporter: Reporter, before: LinkErrors, after: LinkErrors) -> None:
    damaged = after.damaged_frames - before.damaged_frames
    lost = after.lost_snapshots - before.lost_snapshots
    if damaged or lost:
        reporter.log(
            "warning",
            f"The serial line had faults (damaged frames: {damaged}, lost snapshots: {lost}). "
            "Damaged data is never used. Check the cable, or lower the baud rate.",
        )


def _problem(error: Exception) -> Problem:
    if isinstance(error, BridgeError):
        return error.problem
    log.error("Unexpected error", exc_info=error)
    return Problem(
        "internal_error", f"pmu-bridge has a bug ({error!r}). The daemon's log has the traceback."
    )
