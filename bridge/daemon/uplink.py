"""Keeps the daemon connected to its broker."""

import asyncio
import logging
import time

from bridge.daemon.commands import Commands
from bridge.daemon.publisher import Publisher
from bridge.model.errors import Unavailable
from bridge.mqtt.address import Broker
from bridge.mqtt.connection import Connection, connect
from bridge.mqtt.topics import ANY, Topics
from bridge.race import race

FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 10.0
_STEADY_S = 30.0  # a connection that lasted this long ends the back-off
_BRIEF_CONNECTIONS = 3  # so many in a row suggest a namesake

log = logging.getLogger(__name__)


class Uplink:
    def __init__(
        self, broker: Broker, topics: Topics, publisher: Publisher, commands: Commands
    ) -> None:
        self._broker = broker
        self._topics = topics
        self._publisher = publisher
        self._commands = commands
        self.connected = False

    async def run(self) -> None:
        """Returns once the publisher has been closed and has sent its last message."""
        # The broker lets one client have an id, so two daemons cannot both obey one name.
        client_id = f"pmu-bridge:{self._topics.prefix}:{self._topics.bridge}".replace("/", ":")
        pause, brief, last_complaint = FIRST_PAUSE_S, 0, ""
        while True:
            began = time.monotonic()
            try:
                will = self._publisher.will
                async with connect(self._broker, client_id=client_id, will=will) as connection:
                    await connection.subscribe(self._topics.board(ANY).commands)
                    log.info("Connected to the broker at %s.", self._broker)
                    if brief == 0:  # the broker was away, which is no reason to be slow next time
                        pause = FIRST_PAUSE_S
                    self.connected, last_complaint = True, ""
                    await race(self._publisher.run(connection), self._listen(connection))
                    return
            except Unavailable as error:
                if error.message != last_complaint:
                    log.warning("%s Trying again.", error)
                last_complaint = error.message
            if self.connected and time.monotonic() - began > _STEADY_S:
                pause, brief = FIRST_PAUSE_S, 0
            brief = brief + 1 if self.connected else 0
            self.connected = False
            if brief == _BRIEF_CONNECTIONS:
                log.error(
                    "The broker keeps dropping this bridge. Another daemon is probably named %s "
                    "too: give one of them another --name.",
                    self._topics.bridge,
                )
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_S)

    async def _listen(self, connection: Connection) -> None:
        reported = 0
        async for message in connection.messages():
            await self._commands.submit(message)
            if connection.dropped > reported:
                reported = connection.dropped
                log.warning("Commands come too fast: %d dropped on this connection.", reported)
