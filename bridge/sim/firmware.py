"""What the simulated firmware says about itself."""

import hashlib
from typing import Any

from bridge.sim import network
from bridge.sim.chip import TICK_HZ, Chip
from bridge.sim.settings import KEYWORD_SPOTTER_LAYERS, Settings
from firmware_protocol import messages, packing
from firmware_protocol.messages import Capability

MAX_REQUEST = 64
_OLD = Capability.SIMULATED | Capability.MASK_INTERRUPTS
_INSIDE = Capability.START | Capability.TELEMETRY | Capability.SYMBOLS | Capability.TENSORS

Fields = dict[str, Any]


def identity(chip: Chip) -> Fields:
    settings = chip.settings
    standard = settings.layers == KEYWORD_SPOTTER_LAYERS
    return {
        "version": messages.VERSION,
        "capabilities": _OLD if settings.faults.old_firmware else _OLD | _INSIDE,
        "clock_hz": chip.part.clock_hz,
        "tick_hz": TICK_HZ * (1000 if chip.settings.faults.fast_ticks else 1),
        "counter_kind": chip.part.counter_kind,
        "counter_count": chip.counter_count,
        "capacity": settings.capacity,
        "max_request": MAX_REQUEST,
        "uid": settings.chip_id,
        "build_id": hashlib.sha256(f"{settings.chip} {properties(settings)}".encode()).digest()[:8],
        "chip": settings.chip,
        "model": "kws" if standard else f"ds_cnn_{settings.layers}",
    }


def properties(settings: Settings) -> list[Fields]:
    graph = network.main_graph(settings)
    known = {
        "model_sha256": hashlib.sha256(repr(graph).encode()).hexdigest(),
        "runtime": "simulated",
        "variant": "debug" if settings.faults.debug_build else "release-with-logs",
        # An input and an output tensor at a time, and some bookkeeping for each operator.
        "arena_used": str(2 * max(operator.outputs for operator in graph) + 512 * len(graph)),
    }
    return [{"key": key, "value": value} for key, value in known.items()]


def symbols(settings: Settings) -> list[Fields]:
    return [
        {"operation": packing.operation_code((0, n)), "symbol": f"net/{operator.tag.lower()}_{n}"}
        for n, operator in enumerate(network.main_graph(settings))
    ]


def descriptions(settings: Settings) -> list[Fields]:
    """The main graph's layer table; like neuralSPOT's, it leaves out other subgraphs."""
    graph = network.main_graph(settings)
    if settings.faults.model_mismatch:
        graph += graph[:3]
    described = {operator: operator.describe()._asdict() for operator in set(graph)}
    for fields in described.values():
        fields["present"] = (1 << len(fields)) - 1
    return [described[operator] for operator in graph]
