"""What the hardware can count: the Cortex-M55's PMU events and the Apollo M4's cache counters."""

import csv
import re
from importlib import resources
from typing import NamedTuple


class Event(NamedTuple):
    id: int
    name: str
    description: str


# The `set` column is filled for the events of neuralSPOT's sweep, which is in the order of ids.
# MVE_ST_MULTI_RETIRED is 0x0264: CMSIS and neuralSPOT give it 0x0261, the id of MVE_LD_MULTI_SPEC.
_TABLE = resources.files("firmware_protocol").joinpath("pmu_events.csv").read_text("ascii")
_GROUPED = [
    (Event(int(row["id"], 16), row["name"], row["description"]), row["set"])
    for row in csv.DictReader(_TABLE.splitlines())
]

PMU_EVENTS = tuple(event for event, _ in _GROUPED)
SWEEP = tuple(event for event, group in _GROUPED if group)

# The fields of `ns_cache_dump_t`. The hardware has no ids for them, so these are the protocol's.
CACHE_EVENTS = (
    Event(0xF000, "daccess", "Data reads that went to the flash cache"),
    Event(0xF001, "dtaglookup", "Data reads that needed a tag lookup"),
    Event(0xF002, "dhitslookup", "Data reads that a tag lookup found"),
    Event(0xF003, "dhitsline", "Data reads served by the line buffer"),
    Event(0xF004, "iaccess", "Instruction fetches that went to the flash cache"),
    Event(0xF005, "itaglookup", "Instruction fetches that needed a tag lookup"),
    Event(0xF006, "ihitslookup", "Instruction fetches that a tag lookup found"),
    Event(0xF007, "ihitsline", "Instruction fetches served by the line buffer"),
)


def short_name(name: str) -> str:
    """An event's name in capitals and without its CMSIS prefix."""
    return name.strip().upper().removeprefix("ARM_PMU_").removeprefix("ARMCM55_PMU_")


_BY_NAME = {short_name(event.name): event for event in PMU_EVENTS + CACHE_EVENTS}
_BY_ID = {event.id: event for event in PMU_EVENTS + CACHE_EVENTS}


def find(text: str) -> Event | None:
    """The event with this name, in any case and with or without its prefix, or this 0x id."""
    name = short_name(text)
    if re.fullmatch(r"0X[0-9A-F]{1,8}", name):
        return _BY_ID.get(int(name, 16))
    return _BY_NAME.get(name)


def _named(names: str) -> tuple[Event, ...]:
    return tuple(_BY_NAME[name] for name in names.split())


SETS: dict[str, tuple[Event, ...]] = {
    "default": _named("MVE_INST_RETIRED MVE_INT_MAC_RETIRED INST_RETIRED BUS_CYCLES"),
    **{
        name: tuple(event for event, group in _GROUPED if group == name)
        for name in ("cpu", "memory", "mve")
    },
    # The inputs of every derived metric, and the count that reveals interrupts.
    "metrics": _named(
        "INST_RETIRED MVE_INST_RETIRED L1D_CACHE L1D_CACHE_REFILL L1I_CACHE L1I_CACHE_REFILL "
        "STALL STALL_FRONTEND STALL_BACKEND MVE_STALL EXC_TAKEN"
    ),
    "all": SWEEP,
    "cache": CACHE_EVENTS,
}
