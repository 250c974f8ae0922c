import pytest
from msgspec.structs import replace

from bridge.dashboard.trend import reading, trend
from bridge.model.result import Recording
from tests.support.results import made_up_layer, made_up_result

USUAL = made_up_result()


def on_board(**fields):
    return replace(USUAL, board=replace(USUAL.board, **fields))


def ids(*newest_first):
    results = [replace(each, id=str(index)) for index, each in enumerate(newest_first)]
    return [[point.id for point in each.points] for each in trend(map(reading, results)).series]


@pytest.mark.parametrize(
    "other",
    [
        on_board(model="vww"),
        on_board(properties={"model_sha256": "ab"}),
        on_board(clock_hz=96_000_000),
        on_board(simulated=False),
        on_board(emulated=True),
        made_up_result([made_up_layer(estimated_macs=6_000)]),
        made_up_result([made_up_layer(), made_up_layer(1)]),
        made_up_result(recording=Recording(inferences=5, dropped=0)),
    ],
)
def test_what_cannot_be_compared_gets_its_own_series(other):
    assert ids(USUAL, other, USUAL) == [["2", "0"], ["1"]]


def test_a_new_build_of_one_model_continues_its_series():
    assert ids(on_board(firmware="cd"), USUAL) == [["1", "0"]]


def test_what_is_left_out_is_counted():
    found = trend(map(reading, [replace(USUAL, valid=False), made_up_result([]), USUAL]))
    assert found.left_out == {"invalid": 1, "without timings": 1}
    assert [len(each.points) for each in found.series] == [1]
