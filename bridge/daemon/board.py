"""What the daemon knows and says of one board, whether or not it is connected."""

import asyncio
import logging
import time

from bridge.analysis.selection import default_events
from bridge.daemon.publisher import Publisher
from bridge.model.board import Identity, LinkErrors
from bridge.model.errors import Problem
from bridge.model.result import LogLevel, LogLine
from bridge.model.status import BoardState, timestamp
from bridge.mqtt.topics import BoardTopics

_LEVELS = {"verbose": logging.DEBUG, "warning": logging.WARNING, "error": logging.ERROR}

log = logging.getLogger(__name__)


class Board:
    def __init__(
        self, name: str, port: str, topics: BoardTopics, publisher: Publisher, start_id: str
    ) -> None:
        self.name = name
        self.port = port
        self.topics = topics
        self.identity: Identity | None = None
        self.online = False
        self.problem: Problem | None = None  # why it is offline; None until the first attempt ends
        self.offline_since = time.monotonic()
        self.selection: list[str] = []  # empty until configured
        self.running: str | None = None
        self.queue: list[str] = []
        self.link = LinkErrors()
        self._publisher = publisher
        self._start_id = start_id
        self._change = asyncio.Event()

    def found(self, identity: Identity) -> None:
        if not self.online or identity != self.identity:
            simulated = "simulated " if identity.simulated else ""
            self.log("info", f"Online: {simulated}{identity.chip}, firmware {identity.firmware}.")
        self.online, self.identity, self.problem = True, identity, None
        self.changed()

    def lost(self, problem: Problem) -> None:
        if self.online:
            self.offline_since = time.monotonic()
        if self.problem is None:
            self.log("warning", f"Offline: {problem.message}")
        self.online, self.problem = False, problem
        self.changed()

    def changed(self) -> None:
        """Call after setting any attribute."""
        self._change.set()
        self._change = asyncio.Event()
        if self.online or self.problem:
            self._publisher.retain(self.topics.state, self._state())

    async def wait_for_change(self) -> None:
        await self._change.wait()

    def log(self, level: LogLevel, message: str, job: str | None = None) -> None:
        line = LogLine(time=timestamp(time.time()), level=level, message=message, job=job)
        self._publisher.send(self.topics.log, line, bulk=True)
        subject = f"{self.name}, job {job}" if job else self.name
        log.log(_LEVELS.get(level, logging.INFO), "%s: %s", subject, message)

    def printed(self, text: str) -> None:
        """A line from the application's printf."""
        now = timestamp(time.time())
        line = LogLine(time=now, level="info", message=text, job=self.running, source="board")
        self._publisher.send(self.topics.log, line, bulk=True)

    def _state(self) -> BoardState:
        defaults = default_events(self.identity) if self.identity else []
        return BoardState(
            online=self.online,
            start_id=self._start_id,
            port=self.port,
            identity=self.identity,
            selection=self.selection or [event.name for event in defaults],
            running=self.running,
            queue=self.queue,
            link=self.link,
            error=self.problem,
        )
