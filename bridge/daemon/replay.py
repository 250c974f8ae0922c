"""Publishes finished jobs again, apart from command handling since their events can take long."""

import asyncio
from typing import NoReturn

from msgspec import json

from bridge.daemon.board import Board
from bridge.daemon.publisher import Publisher
from bridge.daemon.reporter import EventStream
from bridge.daemon.store import Store
from bridge.model.errors import Unavailable
from bridge.model.result import Result

WAITING_REPLAYS = 1000


class Replayer:
    def __init__(self, store: Store, publisher: Publisher) -> None:
        self._store = store
        self._publisher = publisher
        self._requests: asyncio.Queue[tuple[Board, str, bool]] = asyncio.Queue(WAITING_REPLAYS)

    def request(self, board: Board, job_id: str, *, events: bool) -> None:
        if self._requests.full():
            raise Unavailable(
                "busy", f"{WAITING_REPLAYS} jobs are waiting to be published again. Try later."
            )
        self._requests.put_nowait((board, job_id, events))

    async def run(self) -> NoReturn:
        while True:
            board, job_id, events = await self._requests.get()
            try:
                if events:
                    await self._send_events(board, job_id)
                await self._send_outcome(board, job_id)
            except Unavailable as error:
                board.log("error", error.message, job_id)
            self._publisher.outbox_changed()

    async def _send_outcome(self, board: Board, job_id: str) -> None:
        try:
            await self._store.replay(board.name, job_id)
        except Unavailable:  # a full disk must not keep stored results from their owners
            stored = await self._store.job(board.name, job_id)
            if stored and stored.status.finished:
                self._publisher.repeat_once(board.name, stored.status)

    async def _send_events(self, board: Board, job_id: str) -> None:
        result = await self._store.result(board.name, job_id)
        samples = await self._store.samples(board.name, job_id)
        if result is None or samples is None:
            return
        source = json.decode(result, type=Result).board
        stream = EventStream(board, self._publisher, job_id, source)
        for each in samples.passes:
            for snapshot in each.snapshots:
                await self._publisher.wait_for_room()
                stream.add(each.columns, snapshot, samples.tick_hz)
                await asyncio.sleep(0)
        stream.flush()
