"""The validator's buffers as samples, less the values that it is known to get wrong."""

from collections.abc import Iterable, Sequence
from typing import Any

from bridge.formats.stock.table import Cell, read_table
from bridge.formats.tflite_model import Model
from bridge.model.result import Finding
from bridge.model.samples import Samples
from firmware_protocol.catalogue import CACHE_EVENTS
from firmware_protocol.mirrors import tag_text
from firmware_protocol.stock.validator_buffers import Stats

SWEEP_PASSES = 18
# The count of microseconds wraps far below 2^32, so a layer across the wrap reads above this.
WRAPPED_US = 2**31

Sweep = Sequence[dict[str, int]]

_PER_PASS = 4
_LOG_M55, _LOG_M4 = 4096, 2048  # events; once it is full, each new one takes the last slot
_DWT = {"cycles": "cyccnt"} | {
    name: f"{name}cnt" for name in ("cpi", "exc", "sleep", "lsu", "fold")
}
_TIME = "uSeconds"
_USE_THE_AGENT = "The pmu-bridge agent has no such limit."


class _Table:
    def __init__(self, rows: list[dict[str, Cell]]) -> None:
        self.rows = rows
        self.findings: list[Finding] = []

    def add(self, columns: Iterable[dict[str, int]]) -> None:
        for row, more in zip(self.rows, columns, strict=False):
            row.update(more)

    def leave_out(
        self, layers: Iterable[int], titles: Iterable[str], why: str, code: str = "missing_values"
    ) -> None:
        if layers := list(layers):
            for layer in layers:
                self.rows[layer].update(dict.fromkeys(titles))
            self.findings.append(Finding(code, "warning", why, layers))

    def samples(self, expected: int) -> Samples:
        self.leave_out(
            (at for at, row in enumerate(self.rows) if int(row[_TIME] or 0) >= WRAPPED_US),
            [_TIME],
            "The board's timer wrapped inside a layer, so its time is left out. Measure again.",
            "overflow",
        )
        if 0 < len(self.rows) < expected:
            message = (
                f"The model has {expected} layers and the board kept only {len(self.rows)}, so "
                "there are no totals. Measure the model in parts."
            )
            self.findings.append(Finding("truncated", "error", message))
        header = list(self.rows[0]) if self.rows else ["Tag", _TIME]
        samples = read_table(header, [[row.get(title) for title in header] for row in self.rows])
        samples.findings = self.findings  # these explain every empty cell
        return samples


def aot_samples(stats: Stats, sweep: Sweep = ()) -> Samples:
    times = stats.aot_microseconds()
    table = _Table([{"Tag": f"?:{at}", _TIME: time} for at, time in enumerate(times)])
    if sweep:
        table.add(sweep)
        table.leave_out(
            [len(times) - 1],
            sweep[0],
            "An AOT image's sweep skips the last operator and repeats the one before, so its "
            f"counts are left out and there are no totals of counts. {_USE_THE_AGENT}",
        )
    return table.samples(stats.captured)


def tflm_samples(stats: Stats, model: Model, sweep: Sweep = ()) -> Samples:
    is_m55 = stats.has_pmu_records
    log = _LOG_M55 if is_m55 else _LOG_M4
    records = stats.tflm_records()[: log - 1 if stats.slots > log else log]
    table = _Table(
        [
            {"Tag": tag_text(each.tag), _TIME: each.elapsed_us, "Est MACs": each.estimated_macs}
            for each in records
        ]
    )
    init = _init_layers(model, len(records))
    if not (sweep and _add_sweep(table, sweep, model, init)):
        events = stats.titles[-_PER_PASS:]
        table.add(_pmu_counts(each, events) if is_m55 else _m4_counts(each) for each in records)
        table.leave_out(
            [init.start - 1] if init else [],
            events if is_m55 else _DWT,
            "The firmware clears its counters for each operator inside CALL_ONCE, so CALL_ONCE's "
            f"own counts are left out, and their totals. {_USE_THE_AGENT}",
        )
    return table.samples(stats.slots)


def _pmu_counts(record: Any, events: Sequence[str]) -> dict[str, int]:
    return dict(zip(events, record.pmu_delta.counterValue, strict=False))


def _m4_counts(record: Any) -> dict[str, int]:
    dwt = {title: record.perf_delta[member] for title, member in _DWT.items()}
    return dwt | {event.name: record.cache_delta[event.name] for event in CACHE_EVENTS}


def _init_layers(model: Model, kept: int) -> range:
    """Where CALL_ONCE's operators stand in the first inference."""
    for at, operator in enumerate(model.main.operators):
        if operator.name == "CALL_ONCE":
            count = len(model.subgraphs[operator.calls[0]].operators)
            return range(at + 1, min(at + 1 + count, kept))
    return range(0)


def _add_sweep(table: _Table, sweep: Sweep, model: Model, init: range) -> bool:
    """The firmware finds each count by its position in one log of all 19 inferences."""
    first, later = len(model.operators), len(model.main.operators)
    assumed = 2 * sum(operator.name == "VAR_HANDLE" for operator in model.main.operators)
    if assumed != first - later:
        message = (
            f"The firmware's sweep assumes {assumed} operators that run only once, and this model "
            f"has {first - later}. That puts counts under the wrong layers, so the sweep is left "
            f"out. {_USE_THE_AGENT}"
        )
        table.findings.append(Finding("missing_values", "warning", message))
        return False
    names = list(sweep[0])
    if first + SWEEP_PASSES * later > _LOG_M55:
        names = names[: _PER_PASS * max(0, (_LOG_M55 - 1 - first) // later)]
        message = (
            f"The board's log of {_LOG_M55} entries has room for only {len(names)} of the sweep's "
            f"{len(sweep[0])} events on {later} layers, so the rest are left out. {_USE_THE_AGENT}"
        )
        table.findings.append(Finding("missing_values", "warning", message))
    if not names:
        return False
    table.add({name: counts[name] for name in names} for counts in sweep)
    table.leave_out(
        init, names, "CALL_ONCE's operators ran before the sweep, so they have times but no counts."
    )
    if "ARM_PMU_CHAIN" in names:
        message = (
            "This image sweeps ARM_PMU_CHAIN, and in Ambiq's published sweep that pass repeats "
            "the one before it. Distrust L1D_CACHE_ALLOCATE, BR_RETIRED and BR_MIS_PRED_RETIRED, "
            "or build the image with neuralSPOT v1.3.0 or later."
        )
        table.findings.append(Finding("suspect_counts", "warning", message))
    return True
