"""From a port's name to an open link."""

from contextlib import AbstractAsyncContextManager

from bridge.links.base import Link
from bridge.links.discovery import SOCKET_SCHEME, USB_SCHEME
from bridge.links.serial_port import open_serial
from bridge.links.tcp import open_socket
from bridge.links.usb_bulk import open_usb


def open_link(port: str, baud: int) -> AbstractAsyncContextManager[Link]:
    """A device's path, socket://HOST:PORT, or usb: and a USB path or VID:PID."""
    if port.startswith(SOCKET_SCHEME):
        return open_socket(port)
    if port.startswith(USB_SCHEME):
        return open_usb(port)
    return open_serial(port, baud)
