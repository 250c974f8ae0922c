"""Made-up tensors of the right shapes, each computed from the one before it."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.sim.network import Shape, Step
from firmware_protocol import packing
from firmware_protocol.layers import Kind

_INPUT_SHAPE = (1, 49, 10, 1)
_PIECE_BYTES = 232
_TAPS = 4
_SPREAD = 30  # of a tensor's values, in quantization steps
_FAULT_STEPS = 12

Fields = dict[str, Any]


class Tensor(NamedTuple):
    values: NDArray[np.int8]  # flat
    shape: Shape
    scale: float
    zero_point: int


def _quantized(steps: NDArray[Any], shape: Shape, scale: float, zero_point: int) -> Tensor:
    values = np.clip(np.rint(steps) + zero_point, -128, 127).astype(np.int8)
    return Tensor(values, shape, scale, zero_point)


def _prepared_input() -> Tensor:
    steps = np.random.default_rng(0).normal(0, _SPREAD, prod(_INPUT_SHAPE))
    return _quantized(steps, _INPUT_SHAPE, 0.5, 8)


def _output(step: Step, source: Tensor, wrong: bool) -> Tensor:
    operator = step.operator
    # The weights belong to the model, so every board has the same, whatever its seed.
    random = np.random.default_rng(packing.operation_code(step.place.operation))
    steps = source.values.astype(np.float64) - source.zero_point
    scale, zero_point = source.scale, source.zero_point
    if operator.tag == "SOFTMAX":
        powers = np.exp(steps * scale)
        steps, scale, zero_point = 256 * powers / powers.sum(), 1 / 256, -128
    elif operator.tag != "RESHAPE":
        size = operator.outputs, _TAPS
        taps = steps[random.integers(len(steps), size=size)] * random.choice([-0.5, 0.5], size)
        steps = taps.sum(axis=1)
        scale, zero_point = int(random.integers(6, 16)) / 256, int(random.integers(-8, 8))
    steps = np.resize(steps, operator.outputs)
    if wrong:
        steps += random.choice([-_FAULT_STEPS, _FAULT_STEPS], len(steps))
    return _quantized(steps, operator.output, scale, zero_point)


class Capture:
    """An inference that is paused at a tensor. A reply of None means `not_held`."""

    def __init__(self, steps: Sequence[Step], wrong_layer: int | None) -> None:
        self._steps = steps
        self._wrong = (0, wrong_layer)
        self._tensor = _prepared_input()
        self._step, self._event = 1, 0

    def go_on_to(self, step: int) -> bool:
        """False if the inference ends first."""
        while self._step < step:
            if self._event == len(self._steps):
                return False
            layer = self._steps[self._event]
            self._event += 1
            if layer.place.kind == Kind.OPERATOR and layer.place.tag != "CALL_ONCE":
                self._tensor = _output(layer, self._tensor, layer.place.operation == self._wrong)
                self._step += 1
        return True

    def describe(self, asked: Any) -> Fields | None:
        if asked.step != self._step:
            return None
        size = len(self._tensor.values)
        where = {"step": self._step, "event": self._event}
        return self._tensor._asdict() | where | {"size": size, "type": "int8"}

    def read(self, asked: Any) -> Fields | None:
        data = self._tensor.values[asked.offset : asked.offset + _PIECE_BYTES].tobytes()
        if asked.step != self._step or not data:
            return None
        return {"step": asked.step, "offset": asked.offset, "data": data}

    def write(self, asked: Any) -> Fields | None:
        values, end = self._tensor.values, asked.offset + len(asked.data)
        if asked.step != self._step or self._event or max(end, asked.offset + 1) > len(values):
            return None
        values[asked.offset : end] = np.frombuffer(asked.data, np.int8)
        return {"step": asked.step, "offset": asked.offset, "data": b""}

    def place(self, asked: Any) -> Fields | None:
        if not 1 <= asked.event <= self._event:
            return None
        place = self._steps[asked.event - 1].place
        return {"event": asked.event, "place": packing.place_fields(place)}
