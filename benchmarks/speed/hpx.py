"""The baseline of the sweep: the same samples as heliaPROFILER's firmware would send them."""

from typing import Any

import numpy as np
from helia_profiler.capture.parser import parse_firmware_output
from numpy.typing import NDArray

from benchmarks.speed.checks import require
from benchmarks.speed.rig import Traffic
from benchmarks.speed.workload import COLUMNS
from tests.support.console_text import hpx

_EVENTS_PER_PASS = 4


def hpx_traffic(tags: list[str], samples: dict[str, NDArray[Any]]) -> Traffic:
    """Its least: no heartbeats, warm-up or uninstrumented inferences, and full passes."""
    names, presets = list(COLUMNS), {}
    for at in range(0, len(names), _EVENTS_PER_PASS):
        counters = names[at : at + _EVENTS_PER_PASS]
        tables = np.stack([samples[name] for name in counters], axis=-1).tolist()
        rows = [[(tag, *row) for tag, row in zip(tags, table, strict=True)] for table in tables]
        presets[f"cpu_{len(presets)}"] = counters, rows
    lines = [line for line in hpx(presets).splitlines() if not line.startswith("HPX_HEARTBEAT")]

    parsed = parse_firmware_output(lines)
    for name, values in samples.items():
        medians = [layer.counters[name] for layer in parsed.layers]
        require(medians == np.median(values, axis=0).tolist(), f"HPX reads another {name}")
    return Traffic(sum(len(line) + 1 for line in lines), sum(len(p[1]) for p in presets.values()))
