"""From a port's name to a driver."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.drivers.agent.driver import AgentDriver
from bridge.drivers.base import Driver, LineHandler
from bridge.links.ports import open_link
from bridge.model.board import LinkErrors


@asynccontextmanager
async def connect(
    port: str, baud: int, errors: LinkErrors, on_line: LineHandler
) -> AsyncIterator[Driver]:
    """Opens the port. `errors` is counted up, and `on_line` gets what the board prints."""
    async with open_link(port, baud) as link:
        yield AgentDriver(link, errors, on_line)
