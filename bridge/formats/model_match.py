"""Lines a .tflite model up with the layers that ran, for names, nesting, shapes and MAC counts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.model.errors import UsageError
from bridge.model.result import Finding
from bridge.model.samples import CYCLES, ELAPSED, TICKS, Pass, Samples, Snapshot
from firmware_protocol.layers import Kind, LayerDescription, Layout, Place

if TYPE_CHECKING:
    from bridge.formats.tflite_model import Model, Operator

UNNAMED = "?"
_CALLERS = ("CALL_ONCE", "IF", "WHILE")
_CUT_LENGTHS = (11, 19)  # of tags, in neuralSPOT's records
_DEEPEST = 16


class _Found(NamedTuple):
    operator: "Operator"
    depth: int
    operation: tuple[int, int] | None


class _Differs(Exception):
    def __init__(self, row: int, expected: str) -> None:
        self.row, self.expected = row, expected


def with_model(samples: Samples, model: "Model") -> Samples:
    """Raises UsageError (`model_mismatch`) unless the layers are the model's."""
    samples = _rejoined(samples, len(model.main.operators))
    layouts = dict.fromkeys(s.layout for each in samples.passes for s in each.snapshots)
    if not any(map(_operators, layouts)):
        return samples
    cut = any(finding.level == "error" for finding in samples.findings) or any(
        s.seen > len(s.layout) for each in samples.passes for s in each.snapshots
    )
    longest = max(layouts, key=len)
    # A streaming model may stop early, so only its longest inference must be whole.
    found = {each: _match(each, model, may_be_cut=cut or each != longest) for each in layouts}
    named = _relaid(samples, lambda layout: _named(layout, found[layout]))
    table = _descriptions(samples.descriptions, found[longest])
    findings = [each for each in samples.findings if each.code != "unchecked_length"]
    return replace(named, descriptions=table, findings=findings)


def without_model(samples: Samples) -> Samples:
    """Stock firmware lists a control operator's children as if they were layers of their own."""
    for each in samples.passes:
        clocks = (each.columns.index(c) for c in (ELAPSED, TICKS, CYCLES) if c in each.columns)
        clock = next(clocks, None)
        for snapshot in each.snapshots[:1] if clock is not None else ():
            costs = snapshot.values[:, clock]
            for row, place in enumerate(snapshot.layout[:-1]):
                # One that took less than the next row cannot have contained it.
                if place.tag in _CALLERS and not costs[row] < costs[row + 1]:
                    message = (
                        f"{place.tag} includes the operators that it calls, and the table does not "
                        "say which rows those are, so there are no totals. Name the model."
                    )
                    finding = Finding("unknown_nesting", "warning", message, [row])
                    return replace(samples, findings=[*samples.findings, finding])
    return samples


def _rejoined(samples: Samples, length: int) -> Samples:
    """A model that repeats a block of operators was taken for several inferences of that block."""
    others = [each for each in samples.findings if each.code != "repeated_layers"]
    if others == samples.findings:
        return samples
    blocks = samples.passes[0].snapshots
    repeats, rest = divmod(length, len(blocks[0].layout))
    if repeats < 2 or rest or len(blocks) % repeats:
        return samples

    def joined(some: list[Snapshot]) -> Snapshot:
        values = np.concatenate([each.values for each in some])
        flags = np.concatenate([each.overflow for each in some])
        return Snapshot(some[0].layout * repeats, values, flags, length)

    starts = range(0, len(blocks), repeats)
    passes = [
        Pass(each.columns, [joined(each.snapshots[at : at + repeats]) for at in starts])
        for each in samples.passes
    ]
    macs = tuple(LayerDescription(each.estimated_macs) for each in samples.descriptions)
    return replace(samples, passes=passes, descriptions=macs * repeats, findings=others)


def _operators(layout: Layout) -> list[Place]:
    return [place for place in layout if place.kind == Kind.OPERATOR]


def _is_called(tag: str, name: str) -> bool:
    tag = tag.upper()
    cut_short = len(tag) in _CUT_LENGTHS and name.upper().startswith(tag)
    return tag in (UNNAMED, name.upper()) or cut_short


def _match(layout: Layout, model: "Model", *, may_be_cut: bool) -> list[_Found]:
    places = _operators(layout)
    found: list[_Found] = []
    try:
        if all(place.operation for place in places):
            found += (_by_number(row, place, model) for row, place in enumerate(places))
        else:
            _walk(model, 0, 0, [place.tag for place in places], found)
        if len(found) < len(places):
            raise _Differs(len(found), "no more operators")
    except _Differs as difference:
        if difference.row >= len(places) and may_be_cut:
            return found
        ran = places[difference.row].tag if difference.row < len(places) else "no more"
        raise _mismatch(
            f"at row {difference.row} it has {difference.expected}, and the board ran {ran}"
        ) from None
    return found


def _by_number(row: int, place: Place, model: "Model") -> _Found:
    """For a compiler that drops and fuses operators, but says which are left."""
    assert place.operation
    graph, number = place.operation
    operators = model.subgraphs[graph].operators if graph < len(model.subgraphs) else ()
    if number >= len(operators):
        raise _Differs(row, f"no operator {number}")
    if not _is_called(place.tag, operators[number].name):
        raise _Differs(row, operators[number].name)
    return _Found(operators[number], place.depth, place.operation)


def _walk(model: "Model", graph: int, depth: int, tags: list[str], found: list[_Found]) -> None:
    """Appends one run of a subgraph to `found`."""

    def attempt(*graphs: int) -> list[_Found]:
        """Takes a run of each of these in turn, if the next rows are that."""
        start = len(found)
        try:
            for each in graphs if depth < _DEEPEST else ():
                _walk(model, each, depth + 1, tags, found)
        except _Differs:
            del found[start:]
        return found[start:]

    operators = model.subgraphs[graph].operators
    for number, operator in enumerate(operators):
        if len(found) == len(tags) or not _is_called(tags[len(found)], operator.name):
            raise _Differs(len(found), operator.name)
        found.append(_Found(operator, depth, (graph, number)))
        spare = len(tags) - len(found) - (len(operators) - number - 1)
        if not spare:
            continue  # the rows that are left are all needed here, so it called nothing
        if operator.name == "CALL_ONCE":
            attempt(*operator.calls)
        elif operator.name == "IF":
            start = len(found)
            fitting = []
            for branch in operator.calls:
                fitting.append(attempt(branch))
                del found[start:]
            longest = max(fitting, key=lambda run: (0 < len(run) <= spare, len(run)))
            alike = sum(len(each) == len(longest) for each in fitting) > 1
            found += [each._replace(operation=None) if alike else each for each in longest]
        elif operator.name == "WHILE":
            test, body = operator.calls
            attempt(test)
            while attempt(body, test):
                pass


def _named(layout: Layout, found: list[_Found]) -> Layout:
    nested = any(place.depth for place in layout)
    matches = iter(found)

    def named(place: Place) -> Place:
        if place.kind != Kind.OPERATOR:
            return place
        operator, depth, operation = next(matches)
        return Place(operator.name, place.depth if nested else depth, place.kind, operation)

    return tuple(map(named, layout))


def _relaid(samples: Samples, change: Callable[[Layout], Layout]) -> Samples:
    changed: dict[int, Layout] = {}  # by identity, since most snapshots share one layout
    passes = []
    for each in samples.passes:
        passes.append(Pass(each.columns))
        for snapshot in each.snapshots:
            if id(snapshot.layout) not in changed:
                changed[id(snapshot.layout)] = change(snapshot.layout)
            passes[-1].snapshots.append(replace(snapshot, layout=changed[id(snapshot.layout)]))
    return replace(samples, passes=passes)


def _descriptions(
    sent: Sequence[LayerDescription], found: list[_Found]
) -> tuple[LayerDescription, ...]:
    """For the top-level layers: what the firmware sent, with the gaps filled from the model."""
    if len(sent) != len(found):
        sent = [LayerDescription()] * len(found)
    elif any(each.depth for each in found):  # neuralSPOT then has only MAC counts in order
        sent = [LayerDescription(each.estimated_macs) for each in sent]
    pairs = [(s, f.operator.description) for s, f in zip(sent, found, strict=True) if not f.depth]
    counts = [(s.estimated_macs, m.estimated_macs) for s, m in pairs if s.estimated_macs]
    differing = [(ours, its) for ours, its in counts if its and its != ours]
    if len(differing) > len(counts) / 2:
        raise _mismatch(f"it has {differing[0][1]:,} MACs where the board has {differing[0][0]:,}")
    return tuple(
        LayerDescription(*(b if a is None else a for a, b in zip(*pair, strict=True)))  # type: ignore[arg-type]
        for pair in pairs
    )


def _mismatch(detail: str) -> UsageError:
    return UsageError(
        "model_mismatch",
        f"The model is not the one that was measured: {detail}. Name the .tflite file that the "
        "firmware was built from.",
    )
