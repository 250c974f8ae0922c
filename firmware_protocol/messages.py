"""The messages of the wire protocol. docs/protocol.md says what they mean."""

from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

from construct import (
    ConstructError,
    ExprAdapter,
    GreedyBytes,
    If,
    Int8ul,
    Int16ul,
    Int32sl,
    Int32ul,
    Prefixed,
    PrefixedArray,
    Struct,
    VarInt,
    this,
)

from firmware_protocol.framing import Frame
from firmware_protocol.layers import LayerDescription

VERSION = 1
DEFAULT_FRAME = 256
MAX_COUNTERS = 8
MAX_LAYER_EVENTS = 4096


class Malformed(ValueError):
    """A payload with a good CRC that does not follow the protocol."""


class CounterKind(IntEnum):
    TIMER = 0
    CACHE = 1
    PMU = 2


class Capability(IntFlag):
    SIMULATED = 1
    MASK_INTERRUPTS = 2


class RunFlag(IntFlag):
    MASK_INTERRUPTS = 1
    HOOKS_OFF = 2


class RunState(IntEnum):
    IDLE = 0
    RUNNING = 1
    DONE = 2
    STOPPED = 3
    FAILED = 4


class Refusal(IntEnum):
    UNSUPPORTED = 1
    MALFORMED = 2
    NO_SESSION = 3
    BAD_SELECTION = 4
    NOT_HELD = 5


Blob = Prefixed(Int8ul, GreedyBytes)
# Firmware may cut a string in the middle of a character, so decoding must not fail.
String = ExprAdapter(Blob, lambda raw, _: raw.decode(errors="replace"), lambda s, _: s.encode())

PROPERTY = Struct("key" / String, "value" / String)

# Bit n of `present` says that the nth field of LayerDescription follows.
DESCRIPTION = Struct(
    "present" / Int16ul,
    *(
        name / If(this.present & 1 << bit, String if kind == str | None else VarInt)
        for bit, (name, kind) in enumerate(LayerDescription.__annotations__.items())
    ),
)

PLACE = Struct("kind" / Int8ul, "depth" / Int8ul, "operation" / VarInt, "tag" / String)


class Message(NamedTuple):
    name: str
    type: int
    layout: Any  # a construct Struct

    def build(self, request: int = 0, **fields: Any) -> Frame:
        return Frame(self.type, request, self.layout.build(fields))

    def parse(self, payload: bytes) -> Any:
        """The fields, as attributes. Trailing bytes are ignored: a later version may add some."""
        try:
            return self.layout.parse(payload)
        except ConstructError as error:
            raise Malformed(f"a {self.name} message of {len(payload)} bytes is cut") from error


def nonce_of(payload: bytes) -> int:
    """Whose session a payload belongs to, before it is worth parsing."""
    return int.from_bytes(payload[:4], "little")


def _message(name: str, code: int, *fields: Any) -> Message:
    return Message(name, code, Struct("nonce" / Int32ul, *fields))


# Host to board
HELLO = _message("hello", 0xA0, "version" / Int8ul)
GET_PROPERTIES = _message("get_properties", 0xA1, "first" / Int16ul)
GET_DESCRIPTIONS = _message("get_descriptions", 0xA2, "first" / Int16ul)
RUN = _message(
    "run",
    0xA3,
    "run" / Int8ul,
    "flags" / Int8ul,
    "base" / Int32ul,
    "warmup" / Int16ul,
    "count" / Int16ul,
    "wide" / Int8ul,
    "events" / PrefixedArray(Int8ul, Int16ul),
)
GET_STATUS = _message("get_status", 0xA4)
STOP = _message("stop", 0xA5)
READ = _message("read", 0xA6, "inference" / Int32ul, "base" / Int32ul, "first" / Int16ul)

# Board to host
IDENTITY = _message(
    "identity",
    0x80,
    "version" / Int8ul,
    "capabilities" / Int32ul,
    "clock_hz" / Int32ul,
    "tick_hz" / Int32ul,
    "counter_kind" / Int8ul,
    "counter_count" / Int8ul,
    "capacity" / Int16ul,
    "max_request" / Int16ul,
    "uid" / Blob,
    "build_id" / Blob,
    "chip" / String,
    "model" / String,
)
PROPERTIES = _message(
    "properties",
    0x81,
    "total" / Int16ul,
    "first" / Int16ul,
    "entries" / PrefixedArray(Int8ul, PROPERTY),
)
DESCRIPTIONS = _message(
    "descriptions",
    0x82,
    "total" / Int16ul,
    "first" / Int16ul,
    "entries" / PrefixedArray(Int8ul, DESCRIPTION),
)
STATUS = _message(
    "status",
    0x83,
    "run" / Int8ul,
    "state" / Int8ul,
    "warmed" / Int16ul,
    "measured" / Int16ul,
    "held" / Int32ul,
    "invoke_status" / Int32sl,
)
PIECE = _message(
    "piece",
    0x84,
    "run" / Int8ul,
    "inference" / VarInt,
    "back" / VarInt,
    "elapsed" / VarInt,
    "seen" / VarInt,
    "first" / VarInt,
    "count" / Int8ul,
    "counters" / Int8ul,
    "places" / If(this.back == 0, PLACE[this.count]),
    "columns" / GreedyBytes,
)
REFUSED = _message("refused", 0x85, "refused_type" / Int8ul, "reason" / Int8ul)

MESSAGES = {each.type: each for each in list(globals().values()) if isinstance(each, Message)}
