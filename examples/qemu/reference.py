"""The network of network.c in numpy: what each layer's output must be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.int64]

_RELU_ZERO = -128


class _Parameters(NamedTuple):
    weights: Values
    bias: Values
    multiplier: Values

    def filters(self, *shape: int) -> Values:
        return self.weights[: np.prod(shape)].reshape(shape)

    def requantize(self, sums: Values, shift: int, zero_point: int) -> Values:
        channels = sums.shape[-1]
        product = (sums + self.bias[:channels]) * self.multiplier[:channels]
        return np.clip(((product + 2 ** (30 + shift)) >> (31 + shift)) + zero_point, -128, 127)


def _generator(state: int) -> Iterator[int]:
    while True:
        state = (state * 1664525 + 1013904223) % 2**32
        yield (state >> 24) - 128


def _draw(source: Iterator[int], count: int) -> Values:
    return np.fromiter(source, np.int64, count)


def _windows(image: Values) -> Values:
    """Each pixel's 3x3 surroundings, by row, column, channel, and the window's row and column."""
    return sliding_window_view(np.pad(image, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))


def _softmax(logits: Values) -> Values:
    decay = [2**16]
    for _ in range(255):
        decay.append(decay[-1] * round(2**16 * np.exp(-1 / 16)) >> 16)
    shares = np.array(decay)[logits.max() - logits]
    return np.minimum((256 * shares + shares.sum() // 2) // shares.sum() - 128, 127)


def layer_outputs(seed: int = 1, given: NDArray[np.int8] | None = None) -> list[NDArray[np.int8]]:
    """For a given input, or the one that the firmware makes."""
    source = _generator(seed)
    conv, depthwise, pointwise, dense = (
        _Parameters(_draw(source, 256), 16 * _draw(source, 16), (384 + _draw(source, 16)) << 22)
        for _ in range(4)
    )
    pixels = _draw(_generator(0), 16 * 16 * 3) if given is None else given.astype(np.int64)
    image, image_zero = pixels.reshape(16, 16, 3), -3

    windows = _windows(image - image_zero)[::2, ::2]
    sums = np.einsum("yxcij,oijc->yxo", windows, conv.filters(8, 3, 3, 3))
    edges = conv.requantize(sums, 8, _RELU_ZERO)
    sums = np.einsum("yxcij,cij->yxc", _windows(edges - _RELU_ZERO), depthwise.filters(8, 3, 3))
    filtered = depthwise.requantize(sums, 7, _RELU_ZERO)
    sums = (filtered - _RELU_ZERO) @ pointwise.filters(16, 8).T
    features = pointwise.requantize(sums, 7, _RELU_ZERO)
    pooled = (features.sum(axis=(0, 1)) + 32) // 64
    logits = dense.requantize(dense.filters(10, 16) @ (pooled - _RELU_ZERO), 9, 5)
    outputs = (edges, filtered, features, pooled[None, None], logits, _softmax(logits))
    return [each[None].astype(np.int8) for each in outputs]
