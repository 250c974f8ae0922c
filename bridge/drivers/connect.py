"""From a port's name to a driver."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bridge.drivers.agent.driver import AgentDriver
from bridge.drivers.base import Driver, LineHandler, Stock
from bridge.drivers.rebooting import RebootingLink
from bridge.links.base import Link
from bridge.links.ports import open_link
from bridge.model.board import LinkErrors, Protocol
from bridge.model.errors import UsageError
from bridge.model.samples import Samples

if TYPE_CHECKING:
    from bridge.formats.tflite_model import Model


@dataclass(frozen=True, kw_only=True)
class Firmware:
    """What is on the board, and what firmware without our agent needs from the host."""

    protocol: Protocol = "agent"
    model: "Model | None" = None
    reset: Callable[[], Awaitable[None]] | None = None
    on_samples: Callable[[Samples], None] = lambda _: None


WITH_AGENT = Firmware()


@asynccontextmanager
async def connect(
    port: str, baud: int, errors: LinkErrors, on_line: LineHandler, firmware: Firmware = WITH_AGENT
) -> AsyncIterator[Driver]:
    """Opens the port. `errors` is counted up, and `on_line` gets what the board prints."""
    if firmware.protocol == "validator" and firmware.model is None:
        raise UsageError(
            "no_model", "The validator protocol needs the model, for its tensor sizes."
        )
    async with AsyncExitStack() as stack:
        link: Link
        if firmware.protocol != "agent" and firmware.reset:
            link = await stack.enter_async_context(RebootingLink(port, baud, firmware.reset))
            reboot = link.reboot
        else:
            link, reboot = await stack.enter_async_context(open_link(port, baud)), None
        stock = Stock(
            errors=errors,
            on_line=on_line,
            on_samples=firmware.on_samples,
            reboot=reboot,
            model=firmware.model,
        )
        yield _driver(firmware.protocol, link, stock)


def _driver(protocol: Protocol, link: Link, stock: Stock) -> Driver:
    # Imported when needed, since most benches use one protocol.
    if protocol == "validator":
        from bridge.drivers.validator.driver import ValidatorDriver

        return ValidatorDriver(link, stock)
    if protocol == "console":
        from bridge.drivers.console import ConsoleDriver

        return ConsoleDriver(link, stock)
    return AgentDriver(link, stock.errors, stock.on_line)
