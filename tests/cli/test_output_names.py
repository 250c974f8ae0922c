"""A file holds what its extension says, or is refused before anything is measured."""

import pytest

from bridge.client import load_result, save_result
from tests.support.results import made_up_result

# No broker, port or model is there, so a verb that went on would fail in another way.
TIMING = [
    "profile kws",
    "profile --all name=kws",
    "profile --any name=kws",
    "characterize --port nowhere",
    "start kws",
    "stop kws",
    "measure none.tflite",
    "import none.csv",
    "demo",
    "show in.json",
]


@pytest.fixture(autouse=True)
def saved(tmp_path):
    save_result(made_up_result(), tmp_path / "in.json")


@pytest.mark.parametrize(
    ("verb", "name", "offered"),
    [
        *((verb, name, ".csv") for verb in TIMING for name in ("a.xlsx", "a.npz")),
        ("fetch kws a", "a.md", ".npz"),
        ("show in.json", "a.json.GZ", ".html"),
        *(("tensors kws", name, ".npz") for name in ("a.npy", "a.csv", "a.trace.json")),
        *(("export in.json -f csv", name, ".csv") for name in ("a.xlsx", "a.html", "a.json")),
        ("export in.json -f trace", "a.overlay.json", ".trace.json"),
    ],
)
def test_it_is_refused_with_those_that_are_written(run, tmp_path, verb, name, offered):
    error = run(f"{verb} -o {name} --json", 2)["error"]
    assert error["code"] == "bad_extension" and offered in error["message"]
    assert [each.name for each in tmp_path.iterdir()] == ["in.json"]


@pytest.mark.parametrize("name", ["a", "a.json", "A.JSON", "run-1.2"])
def test_json_needs_no_extension(run, name):
    run(f"show in.json -o {name}")
    assert load_result(name) == made_up_result()


@pytest.mark.parametrize("line", ["-f csv -o a", "-f trace -o a.json", "-f html -o a.htm"])
def test_a_format_takes_any_name_that_is_true_of_it(run, line):
    run(f"export in.json {line}")
