"""Whether a build id is an image's own.

The agent's id is FNV-1a from `image_start` to `image_end`, and a file says neither. But the hash
of every prefix falls out of one pass, and 64 bits leave no room for a match by chance.
"""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

from bridge.formats.firmware_image import Block, Loaded
from bridge.model import limits

_BASIS, _PRIME, _MASK = 0xCBF29CE484222325, 0x100000001B3, 2**64 - 1
_FILLS = (b"\x00", b"\xff")  # objcopy's, and erased flash
_LONGEST_GAP = 1024 * 1024  # past it lies another memory
_ALIGNMENT = 64  # `image_end` may be rounded up past the last byte
_MOST_STARTS = 8
_MOST_HASHED = 3 * limits.IMAGE_BYTES


def digest_of(image: Loaded) -> str:
    """Unlike the file's own hash, it stays the same when only the debug information differs."""
    return hashlib.sha256(b"".join(block.data for block in image.blocks)).hexdigest()


def bytes_outside(image: Loaded, build: str) -> int | None:
    """How much of the image, padding apart, that id leaves out. None if it is not this image's.

    It can take seconds.
    """
    if len(build) != 16:
        return None
    wanted = int.from_bytes(bytes.fromhex(build), "little")
    # The QEMU port hashes a SHA-256 that the emulator hands it.
    if image.program and _length_hashed(hashlib.sha256(image.program).digest(), wanted):
        return 0
    budget, tried = _MOST_HASHED, set()
    for start, memory in _memories(image):
        if (budget := budget - len(memory)) < 0:
            break
        if (key := hashlib.sha256(memory).digest()) in tried:
            continue
        tried.add(key)
        if length := _length_hashed(memory, wanted):
            return sum(_outside(block, start, start + length) for block in image.blocks)
    return None


def _memories(image: Loaded) -> Iterator[tuple[int, bytes]]:
    """What the board may hold from each place where the range may start, the likeliest first."""
    for first in range(_MOST_STARTS):
        for blocks in (image.blocks[first:], image.segments[first:]):
            has_gaps = any(a.address + len(a.data) < b.address for a, b in pairwise(blocks))
            for fill in _FILLS[: 1 + has_gaps] if blocks else ():
                yield blocks[0].address, _joined(blocks, fill)


def _joined(blocks: Sequence[Block], fill: bytes) -> bytes:
    memory = bytearray()
    for address, data in blocks:
        gap = address - blocks[0].address - len(memory)
        if not 0 <= gap <= _LONGEST_GAP or len(memory) + gap + len(data) > limits.IMAGE_BYTES:
            break
        memory += fill * gap + data
    return bytes(memory)


def _length_hashed(memory: bytes, wanted: int) -> int | None:
    state = _BASIS
    for length, byte in enumerate(memory, 1):
        if (state := (state ^ byte) * _PRIME & _MASK) == wanted:
            return length
    for fill in _FILLS:
        padded = state
        for extra in range(1, _ALIGNMENT):
            if (padded := (padded ^ fill[0]) * _PRIME & _MASK) == wanted:
                return len(memory) + extra
    return None


def _outside(block: Block, start: int, end: int) -> int:
    before = block.data[: max(start - block.address, 0)]
    after = block.data[max(end - block.address, 0) :]
    return sum(len(part) for part in (before, after) if part.strip(b"".join(_FILLS)))
