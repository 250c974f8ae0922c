"""Writes an image with the operator's flash command, and waits for the board to come back."""

import asyncio
import tempfile
from pathlib import Path
from typing import Protocol

from bridge.daemon.board import Board
from bridge.daemon.images import Images, file_name
from bridge.daemon.programs import filled, run_program
from bridge.daemon.station import Owner, Station
from bridge.model.commands import Flash
from bridge.model.errors import JobError
from bridge.model.status import FLASHING

_SPARE_S = 10.0


class Bench(Owner, Protocol):
    """The rack, as a board's jobs see it."""

    images: Images

    def program(self, name: str, what: str) -> tuple[list[str], float]: ...

    def stations_of(self, name: str) -> list[Station]: ...


async def flash(job: Flash, board: Board, bench: Bench) -> str | None:
    """Returns the build id that the board then reports."""
    before = board.identity.firmware if board.identity else None
    async with board.probe:
        await _write(job, board, bench)
    firmware = await _wait_until_back(board, bench.timing.boot_s)
    if firmware and firmware == before:
        board.log("warning", f"The build id is still {firmware}: was it the same image?", job.id)
    return firmware


async def _write(job: Flash, board: Board, bench: Bench) -> None:
    arguments, timeout_s = bench.program(board.name, "flash")
    image = await asyncio.to_thread(bench.images.read, job.sha256)
    stations = bench.stations_of(board.name)
    # A copy of its own, which no later upload can change under the tool.
    with tempfile.TemporaryDirectory(prefix="run-", dir=bench.images.folder) as folder:
        path = Path(folder, file_name(image)).absolute()
        await asyncio.to_thread(path.write_bytes, image)
        board.log("info", f"Flashing {len(image):,} bytes, SHA-256 {job.sha256}.", job.id)
        try:
            board.detach_for(timeout_s + _SPARE_S, job.id)
            for station in stations:
                await station.pause(FLASHING, timeout_s + _SPARE_S)
            await run_program(
                "flash",
                filled(arguments, {"image": str(path)}),
                timeout_s,
                lambda text: board.log("info", text, job.id),
                folder=path.parent,
            )
        finally:
            board.detach_for(0, None)
            for station in stations:
                await station.pause(FLASHING, 0)


async def _wait_until_back(board: Board, boot_s: float) -> str | None:
    try:
        async with asyncio.timeout(boot_s):
            while not (board.online and board.identity):
                await board.wait_for_change()
    except TimeoutError:
        why = board.problem.message if board.problem and board.problem != FLASHING else ""
        raise JobError(
            "no_boot", f"The image was written, but the board was not back in {boot_s:g} s. {why}"
        ) from None
    return board.identity.firmware
