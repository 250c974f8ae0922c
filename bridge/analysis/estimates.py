"""What a result's samples say of a cost: its median and its mean, and how far off each may be.

docs/compare.md gives the method and what it achieves.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bridge.analysis.cost import value_of
from bridge.model.result import Layer, Number, Spread, Total

_MAD_TO_SIGMA = 1.4826
_MEDIAN_ERROR = 1.2533  # of the median, in standard errors of the mean
_STANDS_OUT = 5  # an interrupt shows as one only at this many times the jitter
_FORGIVEN_SAMPLES = 2


class Estimate(NamedTuple):
    """With about 95% confidence, the true value lies from `below` under it to `above` over it."""

    value: Number
    below: float = 0
    above: float = 0
    interrupts: float = 0  # how much of the value a stray interrupt or two may have added
    phase: float = 0  # how far it can move with the place at which a repeating pattern was cut


class Estimates(NamedTuple):
    median: Estimate
    mean: Estimate


def of_layers(layers: Sequence[Layer], quantity: str, interrupt: float) -> Estimates | None:
    """Of their sum. `interrupt` is the most that one adds to this quantity."""
    each = [_of_row(layer, quantity, interrupt) for layer in layers]
    known = [one for one in each if one]
    if not known or len(known) < len(each):
        return None
    medians, means = zip(*known, strict=True)
    values, below, above, *_ = zip(*medians, strict=True)
    # A slow path slows many layers at once, so the doubts of their means add up.
    return Estimates(
        Estimate(sum(values), math.hypot(*below), math.hypot(*above)),
        Estimate(*map(sum, zip(*means, strict=True))),
    )


def of_total(
    total: Total, layers: Sequence[Layer], quantity: str, interrupt: float
) -> Estimates | None:
    own = _of_row(total, quantity, interrupt)
    if own is None:
        return None
    top = [each for each in layers if not each.depth and each.kind != "span"]
    parts = of_layers(top, quantity, interrupt)
    if parts is None:
        return own
    # The total is the sum of the layers' medians, unless they take turns.
    take_turns = any(each.inferences for each in top)
    median = own.median if take_turns else parts.median._replace(value=own.median.value)
    if total.spread is not None:
        return Estimates(median, own.mean)
    shift = own.median.value - parts.median.value
    return Estimates(median, parts.mean._replace(value=parts.mean.value + shift))


def _of_row(row: Layer | Total, quantity: str, interrupt: float) -> Estimates | None:
    median = value_of(row, quantity)
    if median is None:
        return None
    spread = (row.spread or {}).get(quantity)
    if spread is None or spread.n < 2:
        return Estimates(Estimate(median), Estimate(median))
    return Estimates(_median(median, spread), _mean(median, spread, row.period, interrupt))


def _margin(sigma: float, n: int) -> float:
    """Two standard errors, widened as Student's t is, since few samples understate sigma."""
    return 2 * (1 + 3 / (n - 1)) * sigma / math.sqrt(n)


def _median(median: Number, spread: Spread) -> Estimate:
    """The wider of two intervals: few samples make the exact one tight by chance."""
    margin = _MEDIAN_ERROR * _margin(_MAD_TO_SIGMA * spread.mad, spread.n)
    if spread.median_low is None or spread.median_high is None:
        return Estimate(median, margin, margin)
    below, above = median - spread.median_low, spread.median_high - median
    return Estimate(median, max(below, margin), max(above, margin))


def _mean(median: Number, spread: Spread, period: int | None, interrupt: float) -> Estimate:
    n, jitter, excess = spread.n, _MAD_TO_SIGMA * spread.mad, spread.max - median
    usual = _margin(jitter, n)
    if spread.mean is None or spread.sd is None or spread.p5 is None:
        # All that is sure of a mean that was not kept is that it lies between the extremes.
        tails = (median - spread.min, excess)
        reach = max(interrupt, _STANDS_OUT * jitter)
        return Estimate(median, *(usual if tail <= reach else tail for tail in tails))
    if period:
        # The pattern is no matter of chance. Where half are slow, the deviation is not jitter.
        margin = usual if _STANDS_OUT * jitter < spread.max - spread.min else 0
        phase = (spread.max - spread.min) / n if n % period else 0
        return Estimate(spread.mean, margin, margin, phase=phase)

    interrupts, sigma = 0.0, spread.sd
    if _STANDS_OUT * jitter < excess <= interrupt and spread.mean > median:
        struck = min(max(round(n * (spread.mean - median) / excess), 1), _FORGIVEN_SAMPLES)
        interrupts = min(struck * excess / n, spread.mean - median)
        sigma = math.sqrt(max(sigma**2 - struck * excess**2 / (n - 1), jitter**2))
    # One slow sample widens the margin, but cannot put the mean under nearly all the samples.
    below = min(_margin(spread.sd, n), max(spread.mean - spread.p5, usual))
    return Estimate(spread.mean, below, _margin(sigma, n), interrupts)
