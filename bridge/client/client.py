"""The way in: a broker, and the boards on it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Self

from bridge.client.board import Board
from bridge.client.directory import BoardInfo, check_board_name
from bridge.client.session import Session, Settings
from bridge.client.watch import Update, updates
from bridge.model.errors import Unavailable, UsageError
from bridge.model.status import JobStatus
from bridge.mqtt.address import Broker
from bridge.mqtt.topics import DEFAULT_PREFIX, check_prefix

WAIT_S = 4.0
PATIENCE_S = 30.0


class Client:
    """Use it with `async with`. Its calls may run at the same time.

    `wait_s` is how long a broker, bridge or board that is not there may take to appear.
    `patience_s` is how long a bridge or broker may then be silent or away.
    """

    def __init__(
        self,
        broker: str | Broker | None = None,
        *,
        prefix: str = DEFAULT_PREFIX,
        wait_s: float | None = None,
        patience_s: float | None = None,
    ) -> None:
        if not isinstance(broker, Broker):
            broker = Broker.from_environment(broker)
        self._settings = Settings(
            broker, check_prefix(prefix), wait_s or WAIT_S, patience_s or PATIENCE_S
        )
        self._open: Session | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        session = Session(self._settings)
        await self._stack.enter_async_context(session.running())
        self._open = session
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = None
        await self._stack.aclose()

    @property
    def _session(self) -> Session:
        if self._open is None:
            raise UsageError("not_connected", "Use the client inside `async with Client() as ...`.")
        return self._open

    def board(self, name: str) -> Board:
        """NAME or BRIDGE/NAME. Nothing is looked up until a command is sent."""
        return Board(self._session, name)

    async def boards(self) -> list[BoardInfo]:
        """The boards of every bridge, offline ones too."""
        session, directory = self._session, self._session.directory
        await session.until(directory.require_bridge)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.wait_s):
                while not directory.is_complete():
                    await session.changed(self._settings.wait_s)
        return [directory.info(address) for address in directory.addresses()]

    async def runs(
        self,
        board: str | None = None,
        *,
        group: str | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[tuple[str, JobStatus]]:
        """Stored jobs with their boards, newest first: one board's, or every running bridge's."""
        if board is not None:
            names = [board]
        elif before is not None:
            raise UsageError("bad_field", "Ids belong to a board, so `before` needs one named.")
        else:
            directory = self._session.directory
            found = await self.boards()
            names = [each.address for each in found if directory.start_id(each.bridge)]
            if found and not names and (problem := found[0].error):
                raise Unavailable(problem.code, problem.message)
        runs = [
            (name, job)
            for name in names
            for job in await self.board(name).list(group=group, limit=limit, before=before)
        ]
        return sorted(runs, key=lambda run: run[1].accepted or "", reverse=True)

    async def watch(
        self, board: str | None = None, *, samples: bool = False
    ) -> AsyncGenerator[Update, None]:
        """The present states, then all that is published. `samples` adds the layer events."""
        session, address = self._session, None
        if board is None:
            await session.until(session.directory.require_bridge)
        else:
            name = check_board_name(board)
            address = await session.until(lambda: session.directory.find(name))
        async with aclosing(updates(self._settings, address, samples)) as stream:
            async for update in stream:
                yield update
