"""A CMSIS-DAP probe on USB HID, wired to as much of a Cortex-M as pyOCD needs to load and reset.

Its memory is plain RAM: no flash algorithm runs.
"""

import os
import struct
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

SERIAL = "1160001234"  # as in the sample config
REPORT = 64
PACKET = REPORT - 1  # the kernel would send an empty packet after a full one

_INFO, _CONNECT, _TRANSFER, _BLOCK = 0x00, 0x02, 0x05, 0x06
_FACTS = {0x04: b"1.10\0", 0xF0: b"\x01", 0xFE: b"\x01", 0xFF: struct.pack("<H", PACKET)}
_AP, _READ = 1, 2
_CSW, _TAR, _DRW, _BASE, _IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
_ENABLED = 1 << 6
_ROM, _SCS = 0xE00FF000, 0xE000E000
_CPUID, _AIRCR, _DHCSR, _DCRDR, _DEMCR = (_SCS + n for n in (0xD00, 0xD0C, 0xDF0, 0xDF8, 0xDFC))
_C_HALT, _S_REGRDY, _S_HALT, _THUMB = 1 << 1, 1 << 16, 1 << 17, 1 << 24
# One vendor-defined report in each direction, of 64 bytes.
_REPORTS = bytes.fromhex("0600ff 0901 a101 1500 26ff00 7508 9540 0901 8102 0901 9102 c0")


class Target:
    """Answers a probe's packets. `on_boot` is called when a reset lets the core run."""

    def __init__(self, on_boot):
        self._on_boot = on_boot
        self._dp = defaultdict(int, {0: 0x2BA01477})
        self._ap = defaultdict(int, {_CSW: _ENABLED, _IDR: 0x24770011, _BASE: _ROM | 3})
        self._words = defaultdict(int, {_ROM: (_SCS - _ROM) % 2**32 | 3, _CPUID: 0x410FC241})
        self._words[_DCRDR] = _THUMB
        for base, part, kind in ((_ROM, 0x4C4, 0x10), (_SCS, 0x00C, 0xE0)):
            ids = (4, 0, 0, 0, part & 0xFF, 0xB0 | part >> 8, 0x0B, 0, 0x0D, kind, 0x05, 0xB1)
            self._words.update({base + 0xFD0 + 4 * n: value for n, value in enumerate(ids)})

    def memory(self, start, size):
        words = (self._words[address] for address in range(start, start + size, 4))
        return b"".join(word.to_bytes(4, "little") for word in words)[:size]

    def answer(self, packet):
        command = packet[0]
        if command == _INFO:
            fact = _FACTS.get(packet[1], b"")
            return bytes([command, len(fact)]) + fact
        if command == _TRANSFER:
            rest, read = packet[3:], b""
            for _ in range(packet[2]):
                read += self._transfer(rest[0], rest[1:5])
                rest = rest[1 if rest[0] & _READ else 5 :]
            return bytes([command, packet[2], 1]) + read
        if command == _BLOCK:
            count, request = struct.unpack_from("<HB", packet, 2)
            read = b"".join(self._transfer(request, packet[5 + 4 * n :][:4]) for n in range(count))
            return struct.pack("<BHB", command, count, 1) + read
        return bytes([command, command == _CONNECT])  # connected by SWD, or else no error

    def _transfer(self, request, data):
        value = None if request & _READ else int.from_bytes(data, "little")
        port = self._access_port if request & _AP else self._debug_port
        result = port(request & 0x0C, value)
        return result.to_bytes(4, "little") if value is None else b""

    def _debug_port(self, register, value):
        if value is not None and register:
            self._dp[register] = value | ((value & 0x50000000) << 1 if register == 4 else 0)
        return self._dp[register]

    def _access_port(self, register, value):
        register |= self._dp[8] & 0xF0
        if self._dp[8] >> 24:  # there is one access port
            return 0
        if register != _DRW:
            if value is not None:
                self._ap[register] = value | (_ENABLED if register == _CSW else 0)
            return self._ap[register]
        address, size = self._ap[_TAR], 1 << (self._ap[_CSW] & 7)
        self._ap[_TAR] += size
        word = address & ~3
        if value is not None:
            lanes = (256**size - 1) << 8 * (address & 3)
            self._words[word] = self._words[word] & ~lanes | value & lanes
            if word == _AIRCR:
                self._reset()
        if word == _DHCSR:
            control = self._words[word] & 0xF
            return control | _S_REGRDY | (_S_HALT if control & _C_HALT else 0)
        return self._words[word]

    def _reset(self):
        caught = self._words[_DEMCR] & 1
        self._words[_DHCSR] = 1 | (_C_HALT if caught else 0)
        if not caught:
            self._on_boot()


class Probe:
    """The USB device, with ids that no udev rule has."""

    def __init__(self, number):
        self.target = None
        self._controller = f"dummy_udc.{number}"
        self._folder = folder = Path("/sys/kernel/config/usb_gadget/probe")
        for each in ("strings/0x409", "configs/c.1", "functions/hid.0"):
            (folder / each).mkdir(parents=True)
        for name, value in {
            "idVendor": b"0x1209",
            "idProduct": b"0x0002",
            "strings/0x409/manufacturer": b"pmu-bridge",
            "strings/0x409/product": b"Simulated CMSIS-DAP",
            "strings/0x409/serialnumber": SERIAL.encode(),
            "functions/hid.0/report_length": b"%d" % REPORT,
            "functions/hid.0/report_desc": _REPORTS,
        }.items():
            (folder / name).write_bytes(value)
        (folder / "configs/c.1/hid.0").symlink_to(folder / "functions/hid.0")
        threading.Thread(target=self._serve, daemon=True).start()

    def plug(self, target):
        self.target = target
        (self._folder / "UDC").write_text(self._controller)

    def unplug(self):
        if (self._folder / "UDC").read_text().strip():
            (self._folder / "UDC").write_text("\n")

    def _serve(self):
        while True:
            # Without O_CREAT, since the node is there only while it is plugged in.
            with suppress(OSError), os.fdopen(os.open("/dev/hidg0", os.O_RDWR), "r+b", 0) as line:
                while packet := line.read(REPORT):
                    line.write(self.target.answer(packet).ljust(PACKET, b"\0"))
            time.sleep(0.05)
