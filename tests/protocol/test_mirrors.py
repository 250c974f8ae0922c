import subprocess
from pathlib import Path

import numpy as np
import pytest

from firmware_protocol import mirrors
from firmware_protocol.layers import Place
from firmware_protocol.packing import Held
from tests.support.tools import require


def layout_assertions(core):
    """C that compiles only if each mirror has the size and offsets of its struct."""
    definitions = {
        "ns_cache_dump_t": mirrors.CACHE_DUMP,
        "ns_perf_counters_t": mirrors.PERF_COUNTERS,
        "ns_perf_mac_count_t": mirrors.PERF_MAC_COUNT,
        "ns_profiler_event_stats_t": mirrors.EVENT_STATS[core],
        "ns_profiler_sidecar_t": mirrors.SIDECAR[core],
    }
    if core == "m55":
        definitions["ns_pmu_counters_t"] = mirrors.PMU_COUNTERS
    claims = []
    for struct, definition in definitions.items():
        dtype = mirrors.dtype_of(definition)
        claims += [f"sizeof({struct}) == {size}" for size in (definition.sizeof(), dtype.itemsize)]
        for name, (member, offset) in dtype.fields.items():
            claims.append(f"__builtin_offsetof({struct}, {name}) == {offset}")
            claims.append(f"sizeof((({struct} *)0)->{name}) == {member.itemsize}")
    return "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)


@pytest.mark.parametrize("core", ["m55", "m4"])
def test_sizes_and_offsets_are_the_compilers(core):
    structs = Path(__file__).with_name("neuralspot_structs.h")
    command = [require("arm-none-eabi-gcc"), f"-mcpu=cortex-{core}", "-include", structs]
    done = subprocess.run(
        [*command, "-fsyntax-only", "-xc", "-"],
        input=layout_assertions(core),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_junk_after_a_tag_round_trips_and_stays_out_of_its_text():
    raw = bytes(range(128, 192)) + b"CONV_2D\0" + b"\xff" * 12
    definition = mirrors.EVENT_STATS["m55"]
    parsed = definition.parse(raw)
    assert definition.build(parsed) == raw
    assert mirrors.tag_text(parsed.tag) == "CONV_2D"
    record = np.frombuffer(raw, mirrors.dtype_of(definition))[0]
    assert record["pmu_delta"]["counterValue"].tolist() == parsed.pmu_delta.counterValue
    assert record["elapsed_us"] == parsed.elapsed_us


@pytest.mark.parametrize(
    ("core", "ids", "counter", "word"),
    [
        ("m55", (8, 9), "pmu_delta.counterValue[0]", 0),
        ("m4", (0xF004, 0xF000), "cache_delta.iaccess", 4),
    ],
)
def test_a_row_becomes_a_record_that_says_what_was_measured(core, ids, counter, word):
    second_counter_wrapped = 1 << 4
    rows = np.array([[second_counter_wrapped, 0, 60, 2500, 77, 88] + [0] * 6], np.uint32)
    held = Held(1, 1, 60, 1, 2, (Place("UNIDIRECTIONAL_SEQUENCE_LSTM"),), rows)
    fields, measured = mirrors.event_stats(held, 0, core, tick_hz=6_000_000, event_ids=ids)
    assert measured == {counter, "perf_delta.cyccnt", "elapsed_us", "tag"}
    raw = mirrors.EVENT_STATS[core].build(fields)
    words = np.frombuffer(raw[:64], "<u4")
    assert {at: value for at, value in enumerate(words) if value} == {word: 77, 8: 2500, 15: 10}
    assert raw[64:] == b"UNIDIRECTIONAL_SEQU\0"
