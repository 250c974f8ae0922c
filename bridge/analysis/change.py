"""Tells a change from noise. docs/compare.md gives the method and what it achieves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bridge.analysis import estimates
from bridge.analysis.estimates import Estimate, Estimates
from bridge.model.comparison import CYCLES, INSTRUCTIONS, TIME, Change, Statistic, Verdict
from bridge.model.result import Layer, Result

MINIMUM_FRACTION = 0.005
MINIMUM_CYCLES = 50
_INTERRUPT_CYCLES = 1200  # two short ones
_SURE = 1.5  # a mean's margins are two standard errors, and a change must be three
_TELLING = ("same", "noise", "less", "more")


class Scale(NamedTuple):
    quantity: str
    per_cycle: float  # how much of it a cycle is; 1 for a counter
    exact: bool = False  # an emulator counted both sides, so there is no noise
    tick: float = 0  # the step of a timer that counts whole microseconds

    @property
    def resolution(self) -> float:
        """No change of one layer that is smaller than this can be told from noise."""
        return 0 if self.exact else max(MINIMUM_CYCLES * self.per_cycle, self.tick)

    @property
    def interrupt(self) -> float:
        takes_part = self.quantity in (CYCLES, TIME, INSTRUCTIONS) and not self.exact
        return _INTERRUPT_CYCLES * self.per_cycle + self.tick if takes_part else 0


def layer_change(base: Sequence[Layer], new: Sequence[Layer], scale: Scale) -> Change | None:
    old, young = (estimates.of_layers(s, scale.quantity, scale.interrupt) for s in (base, new))
    return _change(old, young, scale) if old and young else None


def total_change(base: Result, new: Result, scale: Scale) -> Change | None:
    old, young = (
        estimates.of_total(each.total, each.layers, scale.quantity, scale.interrupt)
        for each in (base, new)
    )
    return _change(old, young, scale) if old and young else None


def _change(base: Estimates, new: Estimates, scale: Scale) -> Change:
    """The medians' change, unless the means' tells more. The other comes with it."""
    # Two medians differ when their intervals do not meet, whatever the distributions are.
    noise = max(base.median.above + new.median.below, scale.tick)
    medians = _judged("median", base.median, new.median, noise, 0, scale)
    if base.mean == base.median and new.mean == new.median:
        return medians

    old, young = base.mean, new.mean
    faster = young.value < old.value
    margins = (old.below, young.above) if faster else (old.above, young.below)
    interrupts = old.interrupts if faster else young.interrupts
    noise = _SURE * math.hypot(*margins) + old.phase + young.phase + interrupts
    # Both sides are taken without their stray interrupts.
    doubt = math.hypot(max(old.below - old.interrupts, 0), young.above)
    doubt += old.interrupts - young.interrupts
    means = _judged("mean", old, young, noise, doubt, scale)
    # An interrupt or two in a mean says nothing that the medians do not.
    telling = means.verdict != "noise" or abs(means.delta) > scale.interrupt
    if telling and _TELLING.index(means.verdict) > _TELLING.index(medians.verdict):
        return replace(means, other=medians)
    return replace(medians, other=means)


def _judged(
    statistic: Statistic, base: Estimate, new: Estimate, noise: float, doubt: float, scale: Scale
) -> Change:
    delta = round(new.value - base.value, 6)
    if scale.exact:
        noise = doubt = 0
    verdict: Verdict = "more" if delta > 0 else "less"
    least = (
        0 if scale.exact else max(MINIMUM_FRACTION * base.value, MINIMUM_CYCLES * scale.per_cycle)
    )
    if not delta or abs(delta) < least:
        verdict = "same"
    elif abs(delta) <= noise:
        verdict = "noise"
    return Change(
        statistic=statistic,
        base=base.value,
        new=new.value,
        delta=delta,
        fraction=delta / base.value if base.value else None if delta else 0.0,
        noise=round(noise, 3),
        at_most=round(delta + doubt, 6),
        verdict=verdict,
    )
