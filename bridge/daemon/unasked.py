"""Makes results of the tables that a board prints by itself."""

import asyncio
from dataclasses import replace
from typing import NoReturn

import msgspec

from bridge.conclude import Measurement, Occasion, conclude
from bridge.daemon.board import Printout
from bridge.daemon.failures import problem_of
from bridge.daemon.jobs import JobQueue
from bridge.daemon.publisher import Publisher
from bridge.daemon.reporter import EventStream
from bridge.formats.annotations import NOTHING_KNOWN
from bridge.model.errors import UsageError
from bridge.model.result import Finding


async def publish_printouts(queue: JobQueue, publisher: Publisher) -> NoReturn:
    board = queue.board
    while True:
        printout = await board.printouts.get()
        try:
            result, samples = await asyncio.to_thread(_conclude, printout, board.name)
            stream = EventStream(board, publisher, result.id, result.board)
            for each in samples.passes:
                for snapshot in each.snapshots:
                    stream.add(each.columns, snapshot, samples.tick_hz)
                await asyncio.sleep(0)
            stream.flush()
            result = msgspec.structs.replace(result, destinations=[board.topics.result(result.id)])
            await queue.record(Measurement(result, samples))
        except Exception as error:
            board.link.lost_snapshots += 1
            board.log("error", f"A table from the board is lost. {problem_of(error).message}")


def _conclude(printout: Printout, board: str) -> Measurement:
    samples, known = printout
    assert samples.source
    occasion = Occasion("profile", "board", board)
    try:
        return conclude(samples, samples.source, known, occasion)
    except UsageError as error:  # nobody can ask for this table again, so keep it
        findings = [*samples.findings, Finding(error.code, "warning", error.message)]
        if any(each.code == "unchecked_length" for each in findings):
            message = "Rows may be lost: the table has no row count, and does not fit the model."
            findings.append(Finding("truncated", "error", message))
        return conclude(
            replace(samples, findings=findings), samples.source, NOTHING_KNOWN, occasion
        )
