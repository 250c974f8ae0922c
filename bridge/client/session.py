"""A connection that comes back by itself, with its subscriptions and the states on the broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from bridge.client.directory import Directory
from bridge.model.errors import Unavailable
from bridge.mqtt.address import Broker
from bridge.mqtt.connection import Connection, Refused, connect
from bridge.mqtt.topics import ANY, Topic, Topics, parse_topic

T = TypeVar("T")
Listener = Callable[[Topic, bytes], None]

# MQTT does not mark the last retained message, so a pause this long stands for it.
_SETTLE_S = 0.15
_RETRY_S = 0.2
_USUAL_ROOM = 100_000
_COMMAND_OVERHEAD = 1000  # its topic and its other fields


@dataclass(frozen=True, slots=True)
class Settings:
    broker: Broker
    prefix: str
    wait_s: float
    patience_s: float


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.directory = Directory(f"under {settings.prefix}/ on {settings.broker}")
        self.listeners: list[Listener] = []
        self.connection: Connection | None = None
        self.failure = Unavailable(
            "no_broker",
            f"No MQTT broker answers at {settings.broker}. Start one (`pmu-bridge serve` has one "
            "built in), or name another with --broker.",
        )
        every = Topics(ANY, settings.prefix)
        self._filters = {every.state, every.board(ANY).state}
        self._subscribing = asyncio.Lock()
        self._waiters: set[asyncio.Future[None]] = set()
        self._last_discovery = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._stay_connected())
        try:
            await self.until(lambda: None)
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()

    async def changed(self, timeout_s: float) -> None:
        """Waits for a message or a change of connection, but no longer than this."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        try:
            await asyncio.wait([waiter], timeout=timeout_s)
        finally:
            self._waiters.discard(waiter)

    async def until(self, look: Callable[[], T]) -> T:
        """Calls `look` on the settled directory until it raises no Unavailable or time is up."""
        deadline = time.monotonic() + self.settings.wait_s
        while True:
            now = time.monotonic()
            settled = self._last_discovery + _SETTLE_S
            if self.connection is not None and now < settled < deadline + 1:
                await asyncio.sleep(settled - now)
                continue
            try:
                if self.connection is None:
                    raise self.failure
                return look()
            except Unavailable:
                if now >= deadline:
                    raise
            await self.changed(deadline - now)

    async def subscribe(self, *filters: str) -> None:
        """In force, now and after every reconnection, before anything published later."""
        async with self._subscribing:
            new = set(filters) - self._filters
            if new and self.connection is not None:
                try:
                    await self.connection.subscribe(*new)
                except Refused:
                    raise
                except Unavailable:
                    pass  # the next connection subscribes to them
            self._filters |= new

    def room_for_base64(self, most: int) -> int:
        """How many bytes one command can carry through this broker."""
        room = self.connection.room("") if self.connection else _USUAL_ROOM
        return max(min(most, (room - _COMMAND_OVERHEAD) * 3 // 4), 1)

    async def publish(self, topic: str, payload: bytes) -> None:
        """A lost connection loses the message: the caller repeats what goes unanswered."""
        try:
            if self.connection is not None:
                await self.connection.publish(topic, payload)
        except Refused:
            raise
        except Unavailable:
            pass

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with connect(self.settings.broker) as connection:
                    await self._follow(connection)
            except Unavailable as error:
                self.failure = error
            await asyncio.sleep(_RETRY_S)

    async def _follow(self, connection: Connection) -> None:
        try:
            async with self._subscribing:
                await connection.subscribe(*self._filters)
                self.directory.clear()
                self.connection = connection
            self._last_discovery = time.monotonic()
            self._wake()
            async for message in connection.messages():
                if topic := parse_topic(message.topic, self.settings.prefix):
                    self._deliver(topic, message.payload, message.retain)
        finally:
            self.connection = None
            self._wake()

    def _deliver(self, topic: Topic, payload: bytes, retained: bool) -> None:
        if topic.kind == "state":
            known = len(self.directory)
            self.directory.note(topic, payload)
            if len(self.directory) > known:
                self._last_discovery = time.monotonic()
        elif retained:
            return  # a bridge retains no answer, so this is someone's leftover
        for listener in self.listeners:
            listener(topic, payload)
        self._wake()

    def _wake(self) -> None:
        while self._waiters:
            self._waiters.pop().set_result(None)
