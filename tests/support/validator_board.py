"""A stand-in for AutoDeploy's validator, faults included. It shares no code with the driver.

Frames and fields are coded by PyPI's erpc 1.9.1. The numbers are made up unless a test gives them.
"""

import asyncio
import os
import struct
import tty
from contextlib import contextmanager
from dataclasses import dataclass

from erpc.basic_codec import BasicCodec
from erpc.codec import MessageInfo, MessageType
from erpc.transport import FramedTransport

VERSIONS = ("v1.2.0-beta", "v1.3.0", "HEAD")
SEND, FETCH, COMPUTE = 1, 2, 3
PIECE = 3096

FOUR = [f"ARM_PMU_{name}" for name in ("MVE_INST_RETIRED", "MVE_INT_MAC_RETIRED")]
FOUR += ["ARM_PMU_INST_RETIRED", "ARM_PMU_BUS_CYCLES"]
DWT = ["cycles", "cpi", "exc", "sleep", "lsu", "fold"]
CACHE = [side + name for side in "di" for name in ("access", "taglookup", "hitslookup", "hitsline")]
_SWEEP = """SW_INCR L1I_CACHE_REFILL L1D_CACHE_REFILL L1D_CACHE LD_RETIRED ST_RETIRED INST_RETIRED
    EXC_TAKEN EXC_RETURN PC_WRITE_RETIRED BR_IMMED_RETIRED BR_RETURN_RETIRED UNALIGNED_LDST_RETIRED
    CPU_CYCLES MEM_ACCESS L1I_CACHE L1D_CACHE_WB BUS_ACCESS MEMORY_ERROR BUS_CYCLES CHAIN
    L1D_CACHE_ALLOCATE BR_RETIRED BR_MIS_PRED_RETIRED STALL_FRONTEND STALL_BACKEND LL_CACHE_RD
    LL_CACHE_MISS_RD L1D_CACHE_MISS_RD STALL L1D_CACHE_RD LE_RETIRED LE_CANCEL SE_CALL_S SE_CALL_NS
    MVE_INST_RETIRED MVE_FP_RETIRED MVE_FP_HP_RETIRED MVE_FP_SP_RETIRED MVE_FP_MAC_RETIRED
    MVE_INT_RETIRED MVE_INT_MAC_RETIRED MVE_LDST_RETIRED MVE_LD_RETIRED MVE_ST_RETIRED
    MVE_LDST_CONTIG_RETIRED MVE_LD_CONTIG_RETIRED MVE_ST_CONTIG_RETIRED MVE_LDST_NONCONTIG_RETIRED
    MVE_LD_NONCONTIG_RETIRED MVE_ST_NONCONTIG_RETIRED MVE_LDST_MULTI_RETIRED MVE_LD_MULTI_RETIRED
    MVE_ST_MULTI_RETIRED MVE_LDST_UNALIGNED_RETIRED MVE_LD_UNALIGNED_RETIRED
    MVE_ST_UNALIGNED_RETIRED MVE_LDST_UNALIGNED_NONCONTIG_RETIRED MVE_VREDUCE_RETIRED
    MVE_VREDUCE_FP_RETIRED MVE_VREDUCE_INT_RETIRED MVE_PRED MVE_STALL MVE_STALL_RESOURCE
    MVE_STALL_RESOURCE_MEM MVE_STALL_RESOURCE_FP MVE_STALL_RESOURCE_INT MVE_STALL_BREAK
    MVE_STALL_DEPENDENCY ITCM_ACCESS DTCM_ACCESS"""
SWEEP_71 = [f"ARM_PMU_{name}" for name in _SWEEP.split()]
SWEEP_70 = [name for name in SWEEP_71 if name != "ARM_PMU_CHAIN"]
_PADDED = ("VREDUCE_FP_RETIRED", "RESOURCE_MEM", "RESOURCE_INT")
_NO_VALUES = (
    "Event,Tag,uSeconds,EST_MAC,MAC_EQ,OUTPUT_MAG,OUTPUT_SHAPE,FILTER_SHAPE,STRIDE_H,STRIDE_W,"
    "DILATION_H,DILATION_W"
)
_COLUMNS = {name: at for at, name in enumerate(["us", "macs", *DWT, *CACHE, *SWEEP_71])}


def made_up(layer, column):
    """Different for each layer and column, so that a value out of place shows."""
    return 1000 * (layer + 1) + _COLUMNS[column]


@dataclass
class Image:
    tags: list  # of the first inference
    input_bytes: int
    version: str = "HEAD"
    platform: int = 5
    aot: bool = False
    psram: bool = False
    init: range = range(0)  # the layers that run only once
    value: object = made_up
    hooks: bool = True
    arena_fits: bool = True
    invoke_works: bool = True

    @property
    def sweep(self):
        return SWEEP_71 if self.version == "v1.2.0-beta" else SWEEP_70


class Crash(Exception):
    """What would fault, hang or overwrite memory."""


class Firmware:
    """One boot."""

    def __init__(self, image):
        self.image = image
        self.layers = len(image.tags)
        self.size = 540 + 84 * self.layers
        self.memory = bytearray(max(self.size, 2344))  # the statistics and the sweep share it
        self.configs = self.computes = self.inferences = 0
        self.wants_sweep = self.swept = self.stats_sent = False
        self.sweep_layer = None
        self.received, self.model, self.inputs = b"", b"", []
        self.cursors = {}
        self.log, self.latched = [], []
        self.times = []

    def send(self, command, buffer):
        if command == 0:
            return self._configure(buffer)
        if command == 4:
            self._receive(buffer)
            return 0
        self.model += buffer if self.image.psram else b""
        return 0 if self.image.psram else 1

    def compute(self, command, buffer):
        if command == 4 and self._cursor("Tensor") in self.cursors:
            return self._next_piece("Tensor")
        self._receive(buffer)
        if not self.image.invoke_works:
            text = b"Invoke failed rc=1\0" if self.image.version == "HEAD" else b"Invoke failed\0"
            return "Invoke failed", 0, text, 1
        self._invoke(FOUR)
        if self.computes == self.warmup:
            self.latched = self.log[: self.layers]
            if self._width() and not self.swept:
                self._run_sweep()
        self._write_stats()
        self.computes += 1
        self.inputs.append(self.received)
        self.received = b""
        return self._first_piece("Tensor", bytes(self.output_bytes))

    def fetch(self):
        struct.pack_into("<I", self.memory, 4, self.size)
        struct.pack_into("<I", self.memory, 24, self.image.platform)
        if self.sweep_layer is not None:
            return self._next_layer()
        if self._cursor("Stats") in self.cursors:
            reply = self._next_piece("Stats")
        elif self.stats_sent and self.wants_sweep and not self._width() and self._is_head:
            return "PmuUnavailable", 0, b"PMU stream unavailable\0", 1
        else:
            reply = self._first_piece("Stats", bytes(self.memory[: self.size]))
        self.stats_sent = True
        if reply[0] != "PartStats" and self._width():
            self.sweep_layer = 0
        return reply

    @property
    def _is_head(self):
        return self.image.version == "HEAD"

    def _width(self):
        unwired = self.image.aot and self.image.version == "v1.2.0-beta"
        able = self.image.platform == 5 and not unwired
        return len(self.image.sweep) if self.wants_sweep and able else 0

    def _configure(self, buffer):
        words = struct.unpack(f"<{len(buffer) // 4}I", buffer)
        if len(words) < 7 or len(words) != 7 + words[4] + words[5]:
            return 1
        self.output_bytes = sum(words[7 + words[4] :])
        room = {3: 20_000, 4: 50_000}.get(self.image.platform, 200_000)
        if max(words[4:6]) > 10 or self.output_bytes > room or self.image.psram > bool(self.model):
            raise Crash
        if not self.image.arena_fits:
            return 1
        self.configs += 1
        self.warmup, self.wants_sweep = words[3], words[6] == 1
        self.cursors, self.received, self.computes, self.stats_sent = {}, b"", 0, False
        if self._is_head:
            self.sweep_layer, self.swept = None, False
        struct.pack_into("<I", self.memory, 0, 0 if self.image.aot else 22_000)
        return 0

    def _receive(self, buffer):
        self.received += buffer
        if not self.configs or len(self.received) > self.image.input_bytes:
            raise Crash

    def _invoke(self, events):
        image = self.image
        self.times = [image.value(layer, "us") for layer in range(self.layers)]
        if image.aot:  # each inference takes a microsecond longer, so that a repeated one shows
            self.times = [time + self.inferences for time in self.times]
        elif image.hooks:
            room = 4096 if image.platform == 5 else 2048
            for layer in range(self.layers):
                if not (self.inferences and layer in image.init):
                    del self.log[room - 1 :]
                    self.log.append((layer, events))
        self.inferences += 1

    def _run_sweep(self):
        if self.image.aot and self.configs > 1:
            raise Crash
        events = self.image.sweep
        for at in range(4 * self.image.aot, len(events), 4):
            self._invoke(events[at : at + 4])
        self.swept = True

    def _write_stats(self):
        image = self.image
        if image.aot:
            header, size, count = "layer,us", 4, self.layers
            records = struct.pack(f"<{count}I", *self.times)
        else:
            titles = FOUR if image.platform == 5 else DWT + CACHE
            header = ",".join(f'"{t}"' for t in ["Event", "Tag", "uSeconds", "Est MACs", *titles])
            size, count = 84, len(self.latched)
            records = b"".join(self._record(layer) for layer, _ in self.latched)
        struct.pack_into("<II4xI", self.memory, 8, size, self._width(), count)
        struct.pack_into(f"512s{84 * self.layers}s", self.memory, 28, header.encode(), records)

    def _record(self, layer):
        def values(columns):
            return [self.image.value(layer, column) for column in columns]

        is_m55 = self.image.platform == 5
        counts = [*values(FOUR), *[0xDEAD] * 4, *[0] * 6] if is_m55 else values(CACHE + DWT)
        tag = self.image.tags[layer].encode()[:19]
        return struct.pack("<16I20s", *counts, *values(["macs", "us"]), tag)

    def _next_layer(self):
        layer, events = self.sweep_layer, self.image.sweep
        names = [name + " " * name.endswith(_PADDED) for name in events]
        header = ",".join(["layer" if self.image.aot else _NO_VALUES, *names])
        if not self.image.aot:
            counts = self._logged_counts(layer)
        else:  # the last is never measured, so the memory keeps the one before
            counts = [self.image.value(min(layer, self.layers - 2), name) for name in events]
        struct.pack_into(f"<I2048s{len(counts)}I", self.memory, 0, layer, header.encode(), *counts)
        self.sweep_layer = layer + 1 if layer + 1 < self.layers else None
        return "FullPMUStats", 0, bytes(self.memory[:2344]), 0

    def _logged_counts(self, layer):
        """By position in the log, with the firmware's guess at how many layers ran only once."""
        tags, width = self.image.tags, len(self.image.sweep)
        once = 2 * sum(t == "VAR_HANDLE" and at not in self.image.init for at, t in enumerate(tags))
        after = layer - tags.index("CALL_ONCE") if "CALL_ONCE" in tags else 0
        if 0 < after <= once:
            return [0] * width
        first = self.layers + layer - (once if after > 0 else 0)
        counts = []
        for column in range(width):
            at = first + (self.layers - once) * (column // 4)
            ran, events = self.log[at] if at < len(self.log) else (0, [])
            known = column % 4 < len(events)
            counts.append(self.image.value(ran, events[column % 4]) if known else 7)
        return counts

    def _cursor(self, noun):
        return noun if self._is_head else "shared"

    def _first_piece(self, noun, data):
        if len(data) <= PIECE:
            return f"Full{noun}", 0, data, 0
        self.cursors[self._cursor(noun)] = data[PIECE:]
        return f"Part{noun}", 0, data[:PIECE], 0

    def _next_piece(self, noun):
        left = self.cursors.pop(self._cursor(noun))
        if len(left) <= (PIECE if self._is_head else 0):
            return f"Last{noun}", 4, left, 0
        self.cursors[self._cursor(noun)] = left[PIECE:]
        return f"Part{noun}", 4, left[:PIECE], 0


class Board(FramedTransport):
    """`tamper(board, method, description, frame)` may change or drop each reply."""

    def __init__(self, image, tamper=None):
        super().__init__()
        self.image = image
        self.tamper = tamper
        self.boots = self.crashes = 0
        self.reset()

    def reset(self):
        self.boots += 1
        self.firmware = Firmware(self.image)
        self._heard = bytearray()

    def feed(self, data):
        """What the board sends back."""
        self._heard += data
        said = b""
        while self.firmware and len(self._heard) >= 4 + int.from_bytes(self._heard[:2], "little"):
            try:
                said += self._serve()
            except Crash:
                self.crashes += 1
                self.firmware = None
        return said

    def _serve(self):
        request, reply = BasicCodec(), BasicCodec()
        request.buffer = self.receive()
        info = request.start_read_message()
        assert (info.type, info.service) == (MessageType.kInvocationMessage, 2)
        reply.start_write_message(
            MessageInfo(MessageType.kReplyMessage, 2, info.request, info.sequence)
        )
        if info.request == SEND:
            description, command, buffer = _read_block(request)
            status = self.firmware.send(command, buffer)
        else:
            description, command, buffer, status = (
                self.firmware.fetch()
                if info.request == FETCH
                else self.firmware.compute(*_read_block(request)[1:])
            )
            reply.write_uint32(len(buffer))
            reply.write_int32(0)
            reply.write_string(description)
            reply.write_int32(command)
            reply.write_binary(buffer)
        reply.write_int32(status)
        self.send(reply.buffer)
        frame = self._sent
        return self.tamper(self, info.request, description, frame) if self.tamper else frame

    def _base_receive(self, count):
        data, self._heard = self._heard[:count], self._heard[count:]
        return data

    def _base_send(self, data):
        self._sent = bytes(data)


def _read_block(codec):
    length, data_type, description = codec.read_uint32(), codec.read_int32(), codec.read_string()
    command, buffer = codec.read_int32(), bytes(codec.read_binary())
    assert (length, data_type) == (len(buffer), 0)
    return description, command, buffer


class Wire:
    """A link straight to a board, for tests in virtual time."""

    def __init__(self, board):
        self.board = board

    def listen(self, on_data, on_lost):
        self.on_data, self.on_lost = on_data, on_lost

    def write(self, data):
        said = self.board.feed(data)
        for part in (said[:4], said[4:]):  # the header goes out by itself
            asyncio.get_running_loop().call_soon(self.on_data, part)


@contextmanager
def on_pty(board, path):
    """Serves the board on the running loop, with `path` a link to its port."""
    loop = asyncio.get_running_loop()
    near, far = os.openpty()
    tty.setraw(far)
    path.symlink_to(os.ttyname(far))
    loop.add_reader(near, lambda: os.write(near, board.feed(os.read(near, 65536))))
    try:
        yield str(path)
    finally:
        loop.remove_reader(near)
        path.unlink()
        os.close(near)
        os.close(far)
