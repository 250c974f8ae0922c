"""A job's samples as one blob: MessagePack of the structs below, under zlib.

The store's schema version covers this format too.
"""

import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bridge.model.result import Finding
from bridge.model.samples import Pass, Samples, Snapshot
from firmware_protocol.layers import LayerDescription, Layout

_WORD = np.dtype("<u4")


class _Snapshot(msgspec.Struct, array_like=True):
    layout: int  # an index into the job's layouts
    values: bytes  # little-endian 32-bit words, layer event by layer event
    overflow: bytes
    seen: int
    elapsed: int | None
    began: float | None


class _Samples(msgspec.Struct):
    layouts: list[Layout]
    passes: list[tuple[tuple[str, ...], list[_Snapshot]]]
    tick_hz: int
    descriptions: tuple[LayerDescription, ...]
    cold: bool
    findings: list[Finding]


def pack_samples(samples: Samples) -> bytes:
    # Snapshots share their layouts, which are slow to hash.
    shared = {id(one.layout): one.layout for each in samples.passes for one in each.snapshots}
    layouts: dict[Layout, int] = {}
    numbers = {key: layouts.setdefault(layout, len(layouts)) for key, layout in shared.items()}

    def pack(snapshot: Snapshot) -> _Snapshot:
        return _Snapshot(
            numbers[id(snapshot.layout)],
            _words(snapshot.values),
            _words(snapshot.overflow),
            snapshot.seen,
            snapshot.elapsed,
            snapshot.began,
        )

    passes = [(each.columns, [pack(one) for one in each.snapshots]) for each in samples.passes]
    packed = _Samples(
        list(layouts), passes, samples.tick_hz, samples.descriptions, samples.cold, samples.findings
    )
    return zlib.compress(msgspec.msgpack.encode(packed), level=1)


def _words(values: NDArray[Any]) -> bytes:
    """A gap is NaN, and is also flagged as unusable, which is what survives here."""
    return (values if values.dtype == _WORD else np.nan_to_num(values).astype(_WORD)).tobytes()


def unpack_samples(blob: bytes) -> Samples:
    packed = msgspec.msgpack.decode(zlib.decompress(blob), type=_Samples)

    def unpack(snapshot: _Snapshot, width: int) -> Snapshot:
        return Snapshot(
            packed.layouts[snapshot.layout],
            np.frombuffer(snapshot.values, _WORD).reshape(-1, width),
            np.frombuffer(snapshot.overflow, _WORD),
            snapshot.seen,
            snapshot.elapsed,
            snapshot.began,
        )

    passes = [
        Pass(columns, [unpack(one, len(columns)) for one in snapshots])
        for columns, snapshots in packed.passes
    ]
    return Samples(passes, packed.tick_hz, packed.descriptions, packed.cold, packed.findings)
