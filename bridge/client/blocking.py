"""The client for scripts without an event loop. Each call connects, works and disconnects."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from bridge.client.board import Board
from bridge.client.client import Client
from bridge.client.directory import check_board_name
from bridge.mqtt.address import Broker
from bridge.mqtt.topics import DEFAULT_PREFIX

P = ParamSpec("P")
T = TypeVar("T")


def _on_client(
    method: Callable[Concatenate[Client, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self.call(lambda client: method(client, *arguments, **options))

    return call


def _on_board(
    method: Callable[Concatenate[Board, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingBoard", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingBoard", /, *arguments: P.args, **options: P.kwargs) -> T:
        return self.client.call(lambda each: method(each.board(self.name), *arguments, **options))

    return call


class BlockingClient:
    """Takes the arguments of Client. Ctrl-C cancels the job that a call is waiting for."""

    def __init__(
        self,
        broker: str | Broker | None = None,
        *,
        prefix: str = DEFAULT_PREFIX,
        wait_s: float | None = None,
        patience_s: float | None = None,
    ) -> None:
        self._new_client = functools.partial(
            Client, broker, prefix=prefix, wait_s=wait_s, patience_s=patience_s
        )

    def call(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """Runs `work` with a connected Client."""

        async def connected() -> T:
            async with self._new_client() as client:
                return await work(client)

        return asyncio.run(connected())

    def board(self, name: str) -> "BlockingBoard":
        return BlockingBoard(self, name)

    boards = _on_client(Client.boards)
    runs = _on_client(Client.runs)


class BlockingBoard:
    def __init__(self, client: BlockingClient, name: str) -> None:
        self.client = client
        self.name = check_board_name(name)

    configure = _on_board(Board.configure)
    profile = _on_board(Board.profile)
    characterize = _on_board(Board.characterize)
    record = _on_board(Board.record)
    start = _on_board(Board.start)
    stop = _on_board(Board.stop)
    clear = _on_board(Board.clear)
    tensors = _on_board(Board.tensors)
    measure = _on_board(Board.measure)
    cancel = _on_board(Board.cancel)
    fetch = _on_board(Board.fetch)
    reset = _on_board(Board.reset)
    forget = _on_board(Board.forget)
    list = _on_board(Board.list)
