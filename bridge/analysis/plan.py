"""Which events are counted together."""

from collections.abc import Sequence
from typing import NamedTuple

from bridge.analysis.metrics import RATIOS
from bridge.model.board import Identity
from firmware_protocol.catalogue import Event


class PassPlan(NamedTuple):
    events: tuple[Event, ...]
    wide: int  # bit n: event n gets two chained counters


def plan_passes(events: Sequence[Event], identity: Identity) -> list[PassPlan]:
    """As few passes as the board's counters allow, and at least one."""
    if not events or not identity.counter_count or identity.counter_kind == "timer":
        return [PassPlan((), 0)]
    chained = identity.counter_kind == "pmu" and identity.counter_count > 1
    size = identity.counter_count // 2 if chained else identity.counter_count
    passes: list[list[Event]] = [[] for _ in range(0, len(events), size)]

    def place(group: list[Event]) -> bool:
        for chosen in passes:
            if len(chosen) + len(group) <= size:
                chosen.extend(group)
                return True
        return False

    # A ratio of counts from the same inferences is exact; across passes it is not.
    for ratio in RATIOS.values():
        group = [event for event in events if event.name in (*ratio.above, ratio.below)]
        if len(group) > 1:
            place(group)
    placed = {event for chosen in passes for event in chosen}
    for event in events:
        if event not in placed:
            place([event])
    return [
        PassPlan(tuple(sorted(chosen, key=events.index)), (1 << len(chosen)) - 1 if chained else 0)
        for chosen in passes
    ]
