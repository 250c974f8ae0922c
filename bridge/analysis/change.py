"""Tells a change from noise. docs/compare.md gives the method and what it achieves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bridge.analysis.cost import value_of
from bridge.model.comparison import CYCLES, TIME, Change, Verdict
from bridge.model.result import Layer, Number, Spread, Total

MINIMUM_FRACTION = 0.005
MINIMUM_CYCLES = 50
_INTERRUPT_CYCLES = (200, 1200)  # from half of a short one, as in an even count, to two
_LIFTED = 5  # an interrupt stands out only at this many times the jitter
_STANDARD_ERRORS = 4.0
_MAD_TO_SIGMA = 1.4826
_MEDIAN_ERROR = 1.2533  # of the median, in standard errors of the mean


class Scale(NamedTuple):
    quantity: str
    per_cycle: float  # how much of it a cycle is; 1 for a counter
    exact: bool = False  # an emulator counted both sides, so the least change is one


class _Reading(NamedTuple):
    median: Number
    n: int
    min: Number
    max: Number
    mad: float

    @property
    def lift(self) -> float:
        return self.median - self.min

    @property
    def error(self) -> float:
        """The median's standard error. The maximum has no part in it: interrupts set that."""
        if self.n < 2:
            return 0.0
        sigma = max(_MAD_TO_SIGMA * self.mad, self.lift / math.sqrt(math.log(self.n)))
        return _MEDIAN_ERROR * sigma / math.sqrt(self.n)


def layer_change(base: Sequence[Layer], new: Sequence[Layer], scale: Scale) -> Change | None:
    old, young = _reading(base, scale.quantity), _reading(new, scale.quantity)
    if old is None or young is None:
        return None
    # A timer that counts whole microseconds can be one off without ever varying.
    whole = scale.quantity == TIME and old.min % 1 == young.min % 1 == 0
    tick = 1.0 if whole else 0.0

    jitter = _jitter_under_interrupts(old, young, scale)
    if jitter is not None:
        noise = max(_STANDARD_ERRORS * _MAD_TO_SIGMA * jitter, tick)
        return _judged(old.median, young.median, young.min - old.min, noise, scale, True)

    low, high = sorted((old, young))
    noise = _STANDARD_ERRORS * math.hypot(old.error, young.error)
    if high.min - low.min < (high.median - low.median) / 2:
        # With two typical durations, a median can jump from one to the other however large n is.
        noise = max(noise, low.max - low.median)
    delta = young.median - old.median
    return _judged(old.median, young.median, delta, max(noise, tick), scale, False)


def total_change(base: Total, new: Total, parts: Sequence[Change], scale: Scale) -> Change | None:
    """`parts` are the changes of the layers that make up the totals."""
    old, young = value_of(base, scale.quantity), value_of(new, scale.quantity)
    if old is None or young is None:
        return None
    lifted = [part for part in parts if part.from_minima]
    delta = young - old + sum(part.delta - (part.new - part.base) for part in lifted)
    noise = math.hypot(*(part.noise for part in parts))
    return _judged(old, young, delta, noise, scale, bool(lifted))


def _reading(layers: Sequence[Layer], quantity: str) -> _Reading | None:
    medians, spreads = [], []
    for layer in layers:
        median = value_of(layer, quantity)
        if median is None:
            return None
        medians.append(median)
        if layer.spread and quantity in layer.spread:
            spreads.append(layer.spread[quantity])
        else:
            spreads.append(Spread(0, median, median, 0))
    if not medians:
        return None
    return _Reading(
        sum(medians),
        min((each.n for each in spreads if each.n), default=0),
        sum(each.min for each in spreads),
        sum(each.max for each in spreads),
        math.hypot(*(each.mad for each in spreads)),
    )


def _jitter_under_interrupts(base: _Reading, new: _Reading, scale: Scale) -> float | None:
    """The deviation of undisturbed runs, if a short interrupt seems to have lifted a median."""
    if scale.quantity not in (CYCLES, TIME):
        return None
    least, most = (cycles * scale.per_cycle for cycles in _INTERRUPT_CYCLES)
    if not least < max(base.lift, new.lift) <= most:
        return None
    # Where exactly half of the runs were interrupted, the deviation is the lift and not jitter.
    deviations = [each.mad for each in (base, new) if not least < each.lift < 1.1 * each.mad]
    if not deviations or _LIFTED * max(deviations) > least:
        return None
    return min(deviations)


def _judged(
    base: Number, new: Number, delta: Number, noise: float, scale: Scale, from_minima: bool
) -> Change:
    delta, noise = round(delta, 6), 0 if scale.exact else noise
    verdict: Verdict = "more" if delta > 0 else "less"
    least = 0 if scale.exact else max(MINIMUM_FRACTION * base, MINIMUM_CYCLES * scale.per_cycle)
    if not delta or abs(delta) < least:
        verdict = "same"
    elif abs(delta) <= noise:
        verdict = "noise"
    return Change(
        base=base,
        new=new,
        delta=delta,
        fraction=delta / base if base else None if delta else 0.0,
        noise=round(noise, 3),
        verdict=verdict,
        from_minima=from_minima,
    )
