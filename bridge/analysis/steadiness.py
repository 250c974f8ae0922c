"""Whether more iterations would still move a pass's medians."""

import math
from collections import defaultdict

import numpy as np

from bridge.model.samples import CYCLES, ELAPSED, START, Pass, Snapshot

FRACTION = 0.001
COUNTS = 16
TICKS = 2


def is_steady(measured: Pass) -> bool:
    """True if each median's 95% confidence interval is within the tolerance on either side."""
    by_layout: dict[int, list[Snapshot]] = defaultdict(list)
    for snapshot in measured.snapshots:
        by_layout[hash(snapshot.layout)].append(snapshot)
    usual = max(by_layout.values(), key=len)
    if len(usual) < 5:  # fewer have no such interval
        return False
    ordered = np.sort(np.array([snapshot.values for snapshot in usual], np.int64), axis=0)
    n = len(ordered)
    outer = max(math.floor((n - 1.96 * math.sqrt(n)) / 2), 0)
    doubt = (ordered[n - 1 - outer] - ordered[outer]) / 2
    floors = np.array([TICKS if name == ELAPSED else COUNTS for name in measured.columns])
    steady = doubt <= np.maximum(FRACTION * ordered[n // 2], floors)
    has_cycles = CYCLES in measured.columns and ordered[..., measured.columns.index(CYCLES)].any()
    ignored = (START, ELAPSED) if has_cycles else (START,)
    return bool(steady[:, [name not in ignored for name in measured.columns]].all())
