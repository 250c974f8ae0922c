"""A console's bytes, waiting for their turn to be read."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from bridge.drivers.rations import READING_TABLES, GetStanding, Ration

BACKLOG_BYTES = 4 * 1024 * 1024
_PIECE_BYTES = 512
_PIECE_OVERHEAD_BYTES = 128  # what Python needs to hold one, so that small ones are bounded too
_TURN_S = 0.002
_REST_S = 0.02
_LAST_TURN_S = 0.2


class Backlog:
    """Hands pieces on in order, each with the time of its arrival, in short turns.

    With no `standing` there is nobody to make room for, and nothing waits.
    """

    def __init__(
        self,
        read: Callable[[bytes, float], None],
        skip: Callable[[bytes], None],
        standing: GetStanding | None,
    ) -> None:
        self._read = read
        self._skip = skip
        self._loop = asyncio.get_running_loop()
        self._ration = Ration(READING_TABLES, standing) if standing else None
        self._waiting: deque[tuple[bytes, float] | Callable[[], None]] = deque()
        self._size = 0
        self._next_turn: asyncio.Handle | None = None

    def add(self, data: bytes) -> None:
        now = self._loop.time()
        if self._ration is None:
            self._read(data, now)
            return
        if self._size > BACKLOG_BYTES:
            self._skip_all()  # one long gap cuts two tables, where many short ones would cut all
        for at in range(0, len(data), _PIECE_BYTES):
            self._waiting.append((data[at : at + _PIECE_BYTES], now))
            self._size += _PIECE_OVERHEAD_BYTES
        self._size += len(data)
        if self._next_turn is None:
            self._take_turn()

    def then(self, action: Callable[[], None]) -> None:
        """Runs it between what has arrived and what is still to come."""
        if self._waiting:
            self._waiting.append(action)
        else:
            action()

    def close(self) -> None:
        if self._next_turn:
            self._next_turn.cancel()
        self._work(_LAST_TURN_S)
        self._skip_all()

    def _take_turn(self) -> None:
        assert self._ration
        self._next_turn = None
        if self._ration.has_some():
            self._ration.spend(self._work(_TURN_S))
        if self._waiting:
            rest_s = 0 if self._ration.has_some() else _REST_S
            self._next_turn = self._loop.call_later(rest_s, self._take_turn)

    def _work(self, seconds: float) -> float:
        began = time.thread_time()
        while self._waiting and time.thread_time() - began < seconds:
            if callable(item := self._waiting.popleft()):
                item()
            else:
                self._size -= len(item[0]) + _PIECE_OVERHEAD_BYTES
                self._read(*item)
        return time.thread_time() - began

    def _skip_all(self) -> None:
        waiting, self._waiting, self._size = self._waiting, deque(), 0
        if data := b"".join(item[0] for item in waiting if not callable(item)):
            self._skip(data)
        for item in waiting:
            if callable(item):
                item()
