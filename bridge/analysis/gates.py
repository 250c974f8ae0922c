"""Limits on growth, such as cycles=2%, and what breaks them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bridge.analysis.change import Scale
from bridge.analysis.wording import amount, listed, percent, quantity_name, row_name, unit
from bridge.model.comparison import CYCLES, INSTRUCTIONS, TIME, Change, GateOutcome, Note, Row
from bridge.model.errors import UsageError, did_you_mean
from firmware_protocol.catalogue import find, short_name

# A layer can fail a percentage gate if it reaches either.
_REAL_SHARE = 0.01
_REAL_CYCLES = 10_000

_FORM = re.compile(r"\s*([^=\s]+)\s*=\s*\+?(\d{1,15}(?:\.\d*)?|\.\d+)\s*(%|[uµμm]?s)?\s*", re.I)
_MICROSECONDS = {"us": 1, "μs": 1, "ms": 1_000, "s": 1_000_000}  # casefold turns µ into μ
_COSTS = {"CYCLES": CYCLES, "TIME": TIME, "ELAPSED_US": TIME, "INSTRUCTIONS": INSTRUCTIONS}


@dataclass(frozen=True, slots=True)
class Gate:
    text: str
    quantity: str
    limit: float
    relative: bool  # the limit is in percent of the base

    def is_exceeded(self, change: Change) -> bool:
        return change.delta > round(self.limit * (change.base / 100 if self.relative else 1), 6)


class Judgement(NamedTuple):
    outcome: GateOutcome
    failures: list[str]
    notes: list[Note]


def parse_gate(text: str, counters: Sequence[str] = ()) -> Gate:
    """`counters` are those of the results, which may have some that the catalogue lacks."""
    form = _FORM.fullmatch(text)
    if form is None:
        raise UsageError(
            "bad_gate",
            f"{text!r} is not a gate. Write a name and a limit with no commas, such as cycles=2%, "
            "cycles=5000, time=50us or instructions=0.5%.",
        )
    name, limit, suffix = form[1], float(form[2]), (form[3] or "").casefold()
    names = {short_name(counter): counter for counter in counters} | _COSTS
    event = find(name)
    quantity = names.get(short_name(name)) or (event and event.name)
    if not quantity:
        hint = did_you_mean(name, [*map(quantity_name, names.values()), "instructions"])
        raise UsageError("bad_gate", f"{text!r}: {name} is not cycles, time or a counter.{hint}")
    if suffix != "%" and (quantity == TIME) != bool(suffix):
        units = "%, us, ms or s" if quantity == TIME else "% or nothing"
        raise UsageError("bad_gate", f"{text!r}: a limit on {name} ends in {units}.")
    return Gate(text.strip(), quantity, limit * _MICROSECONDS.get(suffix, 1), suffix == "%")


def judge(gate: Gate, rows: Sequence[Row], total: Change | None, scale: Scale) -> Judgement:
    quantity = gate.quantity
    real = min(_REAL_SHARE * total.base, _REAL_CYCLES * scale.per_cycle) if total else 0
    failed: list[int] = []
    hidden, small = [], []
    for index, row in enumerate(rows):
        change = row.changes.get(quantity)
        if change is None or not gate.is_exceeded(change):
            continue
        if gate.relative and change.new < real:
            small += [row_name(row)] if change.verdict == "more" else []
        elif change.delta > change.noise:
            failed.append(index)
        else:
            hidden.append(row_name(row))
    failed.sort(key=lambda index: -rows[index].changes[quantity].delta)
    failures = [_failure(row_name(rows[i]), rows[i].changes[quantity], gate) for i in failed]

    total_failed = False
    if total and gate.is_exceeded(total):
        total_failed = total.delta > total.noise
        if total_failed:
            failures.insert(0, _failure("the total", total, gate) + _additions(rows, quantity))
        else:
            hidden.insert(0, "the total")

    unknown = [
        row_name(row) for row in rows if row.base and row.new and quantity not in row.changes
    ]
    remarks = [
        ("inconclusive", hidden, "is exceeded only within the noise, so measure more iterations"),
        ("too_small", small, "is exceeded by layers too small to fail it"),
        ("not_gated", ["the total"] * (not total) + unknown, "cannot judge what has no value"),
    ]
    return Judgement(
        GateOutcome(
            gate=gate.text, quantity=quantity, total_failed=total_failed, failed_rows=sorted(failed)
        ),
        failures,
        [Note(code, f"{gate.text} {what}: {listed(who)}.") for code, who, what in remarks if who],
    )


def _failure(name: str, change: Change, gate: Gate) -> str:
    base, new, delta = (amount(n, gate.quantity) for n in (change.base, change.new, change.delta))
    aside = ", interrupts aside" if change.from_minima else ""
    return (
        f"{name[0].upper()}{name[1:]} grew by {delta} {unit(gate.quantity, change.delta)} "
        f"({percent(change)}{aside}), from {base} to {new}: above {gate.text}."
    )


def _additions(rows: Sequence[Row], quantity: str) -> str:
    """Added layers have no base to fail against, so the total's failure names them."""
    added = [row for row in rows if row.relation == "added" and not row.depth]
    added.sort(key=lambda row: -(row.new[0].values[quantity] or 0))
    return f" It includes {listed([row_name(row) for row in added])}." if added else ""
