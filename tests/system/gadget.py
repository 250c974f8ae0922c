"""A USB device with neuralSPOT's interfaces, which the guest's kernel plugs into itself."""

import os
import queue
import select
import struct
import subprocess
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path

NEURALSPOT_IDS = "cafe:4011"
SERIAL = "123457"  # the same on every board

_RAW_DATA = b"\x00\x02"
_SET_LINE_STATE = (0x21, 0x22)
_EVENT = struct.Struct("<BBHHHB3x")  # a setup packet, then the kind of event
_BIND, _UNBIND, _ENABLE, _DISABLE, _SETUP = range(5)


class Gadget:
    """CDC on interfaces 0 and 1, the vendor interface on 2. Like firmware, it serves only one."""

    def __init__(self, number, speed):
        self.board = None
        self.link = None
        self.heard = bytearray()  # since it was plugged in
        self.reboots = 0
        self.may_send = False  # on the vendor interface
        self._controller = f"dummy_udc.{number}"
        self._folder = Path(f"/sys/kernel/config/usb_gadget/board{number}")
        self._inbox = queue.Queue()
        self._tty = None
        [bus] = Path(f"/sys/devices/platform/dummy_hcd.{number}").glob("usb*")
        self.usb_path = f"{bus.name.removeprefix('usb')}-1"
        self._describe(f"board{number}", speed)
        for serve in (self._serve_control, self._serve_vendor, self._serve_cdc, self._run_board):
            threading.Thread(target=serve, daemon=True).start()

    @property
    def name(self):
        """What a daemon calls the board when it discovers it."""
        return f"{self.board.settings.chip}-{self.board.settings.uid}"

    @property
    def tty(self):
        """The host's end of the CDC link, or None."""
        folder = Path(f"/sys/bus/usb/devices/{self.usb_path}:1.0/tty")
        with suppress(OSError):  # unplugged
            return next((f"/dev/{each.name}" for each in folder.iterdir()), None)
        return None

    @property
    def port(self):
        return f"usb:{self.usb_path}" if self.link == "usb" else self.tty

    def plug(self, board, link, ids=NEURALSPOT_IDS):
        """With no board, it only records what it hears."""
        self.board, self.link = board, link
        self.heard.clear()
        for key, value in zip(("idVendor", "idProduct"), ids.split(":"), strict=True):
            (self._folder / key).write_text(f"0x{value}")
        (self._folder / "UDC").write_text(self._controller)

    def unplug(self):
        if (self._folder / "UDC").read_text().strip():
            (self._folder / "UDC").write_text("\n")

    def send(self, data):
        """One transfer. On the vendor interface, no zero-length packet follows it."""
        with suppress(OSError, ValueError):  # unplugged
            if self.link == "usb" and self.may_send:
                os.write(self._to_host, data)
            elif self.link == "serial" and self._tty:
                self._tty.write(data)

    def _describe(self, name, speed):
        folder, functions = self._folder, ("acm.0", f"ffs.{name}")
        for each in ("strings/0x409", "configs/c.1", *(f"functions/{f}" for f in functions)):
            (folder / each).mkdir(parents=True)
        (folder / "max_speed").write_text(speed)
        (folder / "strings/0x409/serialnumber").write_text(SERIAL)
        (folder / "strings/0x409/product").write_text("Simulated board")
        for each in functions:  # in the order of the interfaces
            (folder / "configs/c.1" / each).symlink_to(folder / "functions" / each)
        self._tty_path = "/dev/ttyGS" + (folder / "functions/acm.0/port_num").read_text().strip()

        endpoints = Path("/run", name)
        endpoints.mkdir()
        subprocess.run(["mount", "-t", "functionfs", name, endpoints], check=True)
        self._control = os.open(endpoints / "ep0", os.O_RDWR)
        # Full and high speed, with three descriptors each; then no strings.
        body = struct.pack("<3I", 3, 3, 3) + _vendor_interface(64) + _vendor_interface(512)
        os.write(self._control, struct.pack("<2I", 3, 8 + len(body)) + body)
        os.write(self._control, struct.pack("<4I", 2, 16, 0, 0))
        self._from_host = os.open(endpoints / "ep1", os.O_RDWR)
        self._to_host = os.open(endpoints / "ep2", os.O_RDWR)

    def _serve_control(self):
        while select.select([self._control], [], []):
            with suppress(OSError):
                *request, value, _, _, kind = _EVENT.unpack(os.read(self._control, _EVENT.size))
                # An unplug or a bus reset. The kernel keeps only the last of these events.
                if kind in (_BIND, _UNBIND, _ENABLE, _DISABLE):
                    self.may_send = False
                    self.reboots += kind == _ENABLE
                    self._inbox.put(None)
                elif kind == _SETUP:
                    if tuple(request) == _SET_LINE_STATE:
                        self.may_send = value == 1
                    os.read(self._control, 0)  # acknowledges it

    def _serve_vendor(self):
        while True:
            try:
                # This read ends only with a short packet, so a host that sends a full one stalls.
                packet = os.read(self._from_host, 4096)
            except OSError:
                time.sleep(0.05)
            else:
                if packet.startswith(_RAW_DATA):
                    self._hear("usb", packet.removeprefix(_RAW_DATA))

    def _serve_cdc(self):
        while True:
            with suppress(OSError, tty.error):  # an unplug hangs it up
                descriptor = os.open(self._tty_path, os.O_RDWR | os.O_NOCTTY)
                with os.fdopen(descriptor, "r+b", buffering=0) as self._tty:
                    tty.setraw(descriptor)
                    while data := self._tty.read(4096):
                        self._hear("serial", data)
            time.sleep(0.05)

    def _hear(self, link, data):
        if link == self.link:
            self.heard += data
            self._inbox.put(data)

    def _run_board(self):
        while True:
            try:
                data = self._inbox.get(block=not (self.board and self.board.busy))
            except queue.Empty:
                data = b""
            if (board := self.board) and data is None:
                board.reset()
            elif board and (answer := board.receive(data) if data else board.step()):
                self.send(answer)


def _vendor_interface(packet_size):
    interface = struct.pack("9B", 9, 4, 0, 0, 2, 0xFF, 0, 0, 0)
    bulk = (struct.pack("<4BHB", 7, 5, address, 2, packet_size, 0) for address in (0x01, 0x82))
    return interface + b"".join(bulk)
