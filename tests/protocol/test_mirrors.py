import numpy as np
import pytest

from firmware_protocol import mirrors
from firmware_protocol.layers import Place
from firmware_protocol.packing import Held


def offsets(definition):
    return [offset for _, offset in mirrors.dtype_of(definition).fields.values()]


def test_sizes():
    small = [
        mirrors.PMU_COUNTERS,
        mirrors.CACHE_DUMP,
        mirrors.PERF_COUNTERS,
        mirrors.PERF_MAC_COUNT,
    ]
    assert [each.sizeof() for each in small] == [32, 32, 24, 40]
    for definition in mirrors.EVENT_STATS.values():
        assert (offsets(definition), definition.sizeof()) == ([0, 32, 56, 60, 64], 84)


@pytest.mark.parametrize(
    ("core", "expected", "size"),
    [
        ("m55", [0, 131072, 229376, 229380, 229384, 229392, 245776], 245780),
        ("m4", [0, 65536, 114688, 114692, 114696, 114704, 122896], 122900),
    ],
)
def test_sidecar_layout(core, expected, size):
    assert offsets(mirrors.SIDECAR[core]) == expected
    assert (
        mirrors.SIDECAR[core].sizeof() == mirrors.dtype_of(mirrors.SIDECAR[core]).itemsize == size
    )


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
