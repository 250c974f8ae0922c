"""The verbs that act on a board's connection: `reset`, `detach` and `forget`."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from bridge.cli import options
from bridge.model.errors import UsageError

if TYPE_CHECKING:
    from bridge.client import Client


def reset(
    board: options.BoardName,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Run the reset command that the bridge's config has for a board."""
    options.with_client(broker, prefix, lambda client: client.board(board).reset())
    options.confirm(board, f"{board} was reset.", as_json)


def forget(
    board: options.BoardName,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Free an offline board's name from its chip, as after replacing the board."""
    options.with_client(broker, prefix, lambda client: client.board(board).forget())
    options.confirm(board, f"The name {board} no longer belongs to a chip.", as_json)


def detach(
    board: options.BoardName,
    command: Annotated[
        list[str],
        Argument(metavar="-- COMMAND...", help="Runs here. {port} stands for the board's port."),
    ],
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Free a board's port while another tool runs on the bridge's machine."""
    import asyncio
    import signal

    async def run_detached(client: "Client") -> int:
        async with client.board(board).detached() as port:
            arguments = [each.replace("{port}", port) for each in command]
            try:
                tool = await asyncio.create_subprocess_exec(
                    *arguments, env={**os.environ, "PMU_BRIDGE_PORT": port}
                )
            except OSError as error:
                raise UsageError("usage", f"Cannot run {command[0]}: {error.strerror}.") from None

            def pass_on(number: int, _: object) -> None:
                with suppress(ProcessLookupError):
                    os.kill(tool.pid, number)

            # Signals are the tool's to handle, as in gdb, and the port comes back when it ends.
            # The terminal has already sent it any Ctrl-C.
            previous = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
            for number in (signal.SIGTERM, signal.SIGHUP):
                previous[number] = signal.signal(number, pass_on)
            try:
                return await tool.wait()
            finally:
                for number, handler in previous.items():
                    signal.signal(number, handler)

    status = options.with_client(broker, prefix, run_detached)
    raise Exit(status if status >= 0 else 128 - status)
