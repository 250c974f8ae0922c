import msgspec
import pytest

from bridge.client.directory import Directory
from bridge.model.board import LinkErrors
from bridge.model.errors import BridgeError, Problem
from bridge.model.status import BoardState, BridgeState
from bridge.mqtt.topics import Topic


def announce(directory, bridge, online=True, boards=("kws",), start_id="a", error=None):
    state = BridgeState(online=online, version="1", start_id="a", boards=list(boards))
    directory.note(Topic(bridge, None, "state"), msgspec.json.encode(state))
    board = BoardState(
        online=error is None,
        start_id=start_id,
        port="/dev/ttyACM0",
        identity=None,
        selection=[],
        running=None,
        queue=[],
        link=LinkErrors(),
        error=error,
    )
    later = {**msgspec.to_builtins(board), "a_later_field": 1}
    directory.note(Topic(bridge, "kws", "state"), msgspec.json.encode(later))


@pytest.mark.parametrize(
    ("bridges", "name", "code", "said"),
    [
        ({}, "kws", "no_bridge", "pmu-bridge serve"),
        ({"one": {}}, "kwz", "no_board", "Did you mean kws?"),
        ({"one": {}}, "onr/kws", "no_board", "Did you mean one/kws?"),
        ({"one": {}, "two": {}}, "kws", "ambiguous_board", "one/kws, two/kws"),
        ({"one": {"online": False}}, "kws", "bridge_offline", "bridge one"),
        ({"one": {"start_id": "earlier"}}, "kws", "board_offline", "not heard"),
        ({"one": {"start_id": "earlier", "boards": ()}}, "kws", "no_board", "no board kws"),
        ({"one": {"error": Problem("denied", "Join dialout.")}}, "kws", "denied", "Join dialout."),
    ],
)
def test_each_absence_has_its_own_error(bridges, name, code, said):
    directory = Directory("here")
    for bridge, how in bridges.items():
        announce(directory, bridge, **how)
    with pytest.raises(BridgeError) as error:
        directory.find_online(name)
    assert error.value.code == code
    assert said in error.value.message


def test_a_retired_bridge_makes_no_name_ambiguous():
    directory = Directory("here")
    announce(directory, "old", online=False)
    announce(directory, "new")
    assert directory.find_online("kws") == ("new", "kws")


@pytest.mark.parametrize("junk", [b"online", b"\xff", b"[]", b'{"online": 3}', b"[" * 100_000])
def test_junk_changes_nothing(junk):
    directory = Directory("here")
    announce(directory, "one")
    for topic in (Topic("one", None, "state"), Topic("one", "kws", "state")):
        directory.note(topic, junk)
    assert directory.find_online("kws") == ("one", "kws")
