"""A serial port, read on the event loop."""

import asyncio
import errno
import fcntl
import os
import termios
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import serial

from bridge.links.base import REST_S, WRITE_BACKLOG, Link, link_lost
from bridge.links.discovery import canonical, holders, wait_for_udev
from bridge.model.errors import Unavailable

_READ_SIZE = 65536
# A J-Link's virtual port corrupts writes above 64 bytes, and a full USB packet can stall.
_WRITE_SIZE = 63
# A board that never stops sending would wake the loop for every USB packet. After this many reads
# with no request between them, bytes gather in the kernel for a moment before each read.
_PROMPT_READS = 200
_ENOUGH_BYTES = 2048  # half of a tty's buffer: after so much, more may be waiting already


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
    wait_for_udev(Path(port))
    if rivals := holders(port):  # most terminal programs take no lock
        raise _busy(port, ", ".join(rivals))
    try:
        device = _Serial(port, baud, timeout=0, exclusive=True)
    except (OSError, ValueError, termios.error) as error:
        raise _explain(port, error) from error
    # A pty would stay locked after our death, since its far end keeps it open.
    if not canonical(port).startswith("/dev/pts/"):
        with suppress(OSError):
            fcntl.ioctl(device.fileno(), termios.TIOCEXCL)
    return device


class _Serial(serial.Serial):
    """Raises DTR at each opening, as some boards need, and carries on where a port refuses."""

    def _update_dtr_state(self) -> None:
        with suppress(OSError):
            super()._update_dtr_state()  # type: ignore[misc]

    def _update_rts_state(self) -> None:
        with suppress(OSError):
            super()._update_rts_state()  # type: ignore[misc]


def _busy(port: str, rival: str) -> Unavailable:
    return Unavailable(
        "port_busy",
        f"{port} is busy: {rival} has it open. Close that program, or if it is a pmu-bridge "
        "daemon, use the board through the daemon.",
    )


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
            return _busy(port, "another program")
    return Unavailable(
        "bad_port",
        f"Cannot use {port} as a serial port ({error}). `pmu-bridge doctor` lists ports.",
    )


class _SerialLink:
    def __init__(self, port: str, descriptor: int) -> None:
        self._port = port
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._open = True
        self._unsent = bytearray()
        self._unasked_reads = 0
        self._rests = False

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
                self._unasked_reads += 1
                trickles = self._unasked_reads > _PROMPT_READS and len(data) < _ENOUGH_BYTES
                if trickles or self._rests:
                    self._rests = False
                    self._loop.remove_reader(self._descriptor)
                    self._loop.call_later(REST_S, watch)
                on_data(data)
            else:
                self.stop()
                on_lost(link_lost(self._port, cause))

        def watch() -> None:
            if self._open:
                self._loop.add_reader(self._descriptor, readable)

        watch()

    def rest(self) -> None:
        self._rests = True

    def write(self, data: bytes) -> None:
        self._unasked_reads = 0
        if self._open and len(self._unsent) < WRITE_BACKLOG:
            was_waiting = bool(self._unsent)
            self._unsent += data
            if not was_waiting and not self._send():
                self._loop.add_writer(self._descriptor, self._send_rest)

    def _send_rest(self) -> None:
        if self._send():
            self._loop.remove_writer(self._descriptor)

    def _send(self) -> bool:
        """False if the port has no room for all of it."""
        try:
            while self._unsent:
                del self._unsent[: os.write(self._descriptor, self._unsent[:_WRITE_SIZE])]
        except BlockingIOError:
            return False
        except OSError:
            self._unsent.clear()  # a dead port shows on the reading side
        return True

    def stop(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
