"""Builds the counted firmware, and runs it in QEMU with the plugin and nothing else of ours."""

import os
import struct
import subprocess
from pathlib import Path

from bridge.emulator import build
from tests.support.tools import require

HERE = Path(__file__).parent
BASE = 0x60000000
TABLE, REPORT = 0x100000, 0x200000
# Offsets in pmub_qemu_shared_t. Images outlive the host's versions, so they never move.
FUNCTION_COUNT, MODEL, PC = 4100, 4108, 4856
LIMIT_S = 60


class Image:
    def __init__(self, folder):
        self.path = folder / "image.elf"
        subprocess.run(
            [
                *(require("arm-none-eabi-gcc"), "-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard"),
                *("-O1", "-mgeneral-regs-only", "-nostartfiles", "-T", HERE / "image.ld"),
                *(f"-I{build.PORT}", f"-DREPORT={BASE + REPORT}"),
                *(HERE / "driver.c", *sorted(HERE.glob("*.S")), "-o", self.path),
            ],
            check=True,
        )
        listing = subprocess.check_output([require("arm-none-eabi-nm"), "-S", self.path], text=True)
        rows = [line.split() for line in listing.splitlines()]
        self.addresses = {row[-1]: int(row[0], 16) for row in rows}
        self._sizes = {row[-1]: int(row[1], 16) for row in rows if len(row) == 4}

    def span(self, function):
        return self.addresses[function], self.addresses[function] + self._sizes[function]


class Machine:
    def __init__(self, image):
        self._qemu = require("qemu-system-arm")
        require("cc")
        self._image = image
        self._ram = os.memfd_create("ram")
        os.ftruncate(self._ram, 2 << 30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._ram)

    def write(self, offset, *words):
        os.pwrite(self._ram, struct.pack(f"<{len(words)}I", *words), offset)

    def read(self, offset):
        return int.from_bytes(os.pread(self._ram, 4, offset), "little")

    def list_functions(self, spans):
        self.write(FUNCTION_COUNT, len(spans), BASE + TABLE)
        self.write(TABLE, *(word for span in spans for word in (*span, 0)))

    def start(self, lifeline=None):
        memory = f"memory-backend-file,id=m,size=2G,mem-path=/dev/fd/{self._ram},share=on"
        plugin = f"{build.plugin()},ram={self._ram}"
        return subprocess.Popen(
            [
                *(self._qemu, "-M", "mps3-an547,memory-backend=m", "-object", memory),
                *("-nodefaults", "-display", "none", "-no-reboot", "-kernel", self._image.path),
                *("-plugin", plugin if lifeline is None else f"{plugin},lifeline={lifeline}"),
            ],
            pass_fds=[each for each in (self._ram, lifeline) if each is not None],
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self):
        """QEMU's exit status and its complaints."""
        with self.start() as qemu:
            try:
                complaints = qemu.communicate(timeout=LIMIT_S)[1]
            finally:
                qemu.kill()
        return qemu.returncode, complaints

    def report(self):
        text = os.pread(self._ram, 1 << 16, REPORT).partition(b"\0")[0].decode()
        rows = map(str.split, text.strip().splitlines())
        return {name: [int(each, 16) for each in numbers] for name, *numbers in rows}
