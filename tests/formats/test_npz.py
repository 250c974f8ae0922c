import json

import numpy as np
import pytest

from bridge.formats import npz
from bridge.model.errors import UsageError
from bridge.model.result import CapturedTensor
from tests.support.results import made_up_result

VALUES = np.arange(6, dtype="<i2").reshape(2, 3)


def capture(**changes):
    fields = {"path": "3", "tag": "SPLIT", "symbol": "net/é", "type": "int16", "shape": [2, 3]}
    fields |= {"scale": 0.5, "zero_point": -1, "data": VALUES.tobytes(), **changes}
    return made_up_result([], tensors=[CapturedTensor(**fields, output=n) for n in (0, 1)])


def test_a_capture_loads_with_plain_numpy_and_comes_back_whole(tmp_path):
    npz.save_capture(capture(), path := tmp_path / "a.npz")
    with np.load(path, allow_pickle=False) as file:
        assert file.files == ["3", "3#1", "pmu_bridge"]
        np.testing.assert_array_equal(file["3#1"], VALUES, strict=True)
        about = json.loads(file["pmu_bridge"].item())
    assert (about["schema"], about["board"]["simulated"]) == (1, True)
    assert about["tensors"][0]["scale"] == 0.5
    assert npz.load_npz(path) == capture()


def test_a_damaged_tensor_is_refused(tmp_path):
    with pytest.raises(UsageError, match="damaged"):
        npz.save_capture(capture(shape=[7]), tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("arrays", "code"),
    [
        ({"0": np.array([{}])}, "bad_array"),
        ({"0": np.array(["text"])}, "bad_array"),
        ({"pmu_bridge": np.array('{"schema": 99}')}, "newer_schema"),
        ({"0": np.zeros(1000)}, "too_large"),
    ],
)
def test_refused_archives(tmp_path, monkeypatch, arrays, code):
    monkeypatch.setattr(npz, "NPZ_BYTES", 4000)
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    with pytest.raises(UsageError) as raised:
        npz.load_npz(tmp_path / "a.npz")
    assert raised.value.code == code


def test_a_file_cut_short_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", input=VALUES)
    for path in (tmp_path / "a.npy", tmp_path / "a.npz"):
        whole = path.read_bytes()
        np.testing.assert_array_equal(npz.read_input(path), VALUES)
        for size in range(0, len(whole), 23):
            path.write_bytes(whole[:size])
            with pytest.raises(UsageError):
                npz.read_input(path)


def test_any_other_input_is_raw_bytes_up_to_the_limit(tmp_path):
    (path := tmp_path / "a.bin").write_bytes(b"\x00\xff")
    assert npz.read_input(path) == b"\x00\xff"
    path.write_bytes(bytes(npz.INPUT_BYTES + 1))
    with pytest.raises(UsageError, match="limit"):
        npz.read_input(path)
