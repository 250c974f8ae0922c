"""A serial port, read on the event loop."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import serial

from bridge.links.base import Link, link_lost
from bridge.model.errors import Unavailable

_READ_SIZE = 65536


@asynccontextmanager
async def open_serial(port: str, baud: int) -> AsyncIterator[Link]:
    # Opening and closing a sick USB tty can block for seconds, which other boards must not feel.
    device = await asyncio.to_thread(_open, port, baud)
    link = _SerialLink(port, device.fileno())
    try:
        yield link
    finally:
        link.stop()
        with suppress(OSError):
            await asyncio.shield(asyncio.to_thread(device.close))


def _open(port: str, baud: int) -> serial.Serial:
    try:
        return serial.Serial(port, baud, timeout=0, exclusive=True)
    except (OSError, ValueError) as error:
        raise _explain(port, error) from error


def _explain(port: str, error: Exception) -> Unavailable:
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            return Unavailable(
                "no_port",
                f"There is no port {port}. Plug the board in, and look for its name in "
                "/dev/serial/by-id.",
            )
        case errno.EACCES | errno.EPERM:
            return Unavailable(
                "no_permission",
                f"No permission to open {port}. Add this user to the port's group "
                "(sudo usermod -aG dialout USER) and log in again.",
            )
        case errno.EBUSY | errno.EWOULDBLOCK:
            return Unavailable(
                "port_busy",
                f"{port} is busy: another program has it open. Close that program, or if it is "
                "a pmu-bridge daemon, use the board through the daemon.",
            )
    return Unavailable("bad_port", f"Cannot use {port} as a serial port: {error}")


class _SerialLink:
    def __init__(self, port: str, descriptor: int) -> None:
        self._port = port
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._open = True

    def listen(
        self, on_data: Callable[[bytes], None], on_lost: Callable[[Unavailable], None]
    ) -> None:
        def readable() -> None:
            try:
                data = os.read(self._descriptor, _READ_SIZE)
                cause = "it was unplugged, or another program reads it"
            except BlockingIOError:
                return
            except OSError as error:
                data, cause = b"", str(error.strerror)
            if data:
                on_data(data)
            else:
                self.stop()
                on_lost(link_lost(self._port, cause))

        self._loop.add_reader(self._descriptor, readable)

    def write(self, data: bytes) -> None:
        # A full buffer shows as a retry, and a dead port shows on the reading side.
        if self._open:
            with suppress(OSError):
                os.write(self._descriptor, data)

    def stop(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)
