"""Small results made up for tests of files and tables."""

from bridge.model.result import Layer, PassSummary, Result, ResultBoard, Total

INSTRUCTIONS = "ARM_PMU_INST_RETIRED"


def made_up_layer(index=0, **fields):
    defaults = {
        "path": str(index),
        "tag": "CONV_2D",
        "depth": 0,
        "elapsed_us": 40.0,
        "cycles": 10_000,
        "estimated_macs": 5_000,
        "counters": {INSTRUCTIONS: 7_654},
        "spread": {},
        "metrics": {"share": 1.0, "ipc": 0.7654},
    }
    return Layer(index=index, **{**defaults, **fields})


def made_up_result(layers=None, simulated=True, **fields):
    """Its total repeats its first layer."""
    layers = [made_up_layer()] if layers is None else layers
    first = layers[0] if layers else made_up_layer()
    defaults = {
        "id": "run-1",
        "group": None,
        "command": "profile",
        "trigger": "on_demand",
        "board": ResultBoard(
            name="kws",
            uid="00",
            chip="apollo510",
            clock_hz=250_000_000,
            firmware="ab",
            model="kws",
            simulated=simulated,
        ),
        "started": "2026-01-02T03:04:05.678Z",
        "duration_ms": 120,
        "warmup": 2,
        "event_count": 20 * len(layers),
        "passes": [PassSummary(list(first.counters), 20)],
        "metadata": {"note": "café"},
        "valid": True,
        "findings": [],
        "total": Total(**{name: getattr(first, name) for name in Total.__struct_fields__}),
    }
    return Result(layers=layers, **{**defaults, **fields})
