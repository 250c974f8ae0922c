"""`import`, on made-up files and on Ambiq's published ones."""

import csv
import io
import json
import shutil

import numpy as np
import openpyxl
import pytest

from bridge.cli import main
from firmware_protocol import mirrors
from tests.support import models

HEADER = ["Event", "Tag", "uSeconds", "Est MACs", "ARM_PMU_INST_RETIRED"]
ROWS = [[0, "CONV_2D", 1559, 320000, 1299664], [1, "RESHAPE", 4, 0, 294], [2, "SOFTMAX", 22, 0, 0]]
TOOK = "\nADD took 5 ticks (0 ms).\n"


@pytest.fixture
def imported(tmp_path, capsys):
    def run(content, *options, status=0):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "table"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        assert main(["import", str(path), "--json", *map(str, options)]) == status
        return json.loads(capsys.readouterr().out)

    return run


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def grouped(mark):
    return [[f"{c:,}".replace(",", mark) if isinstance(c, int) else c for c in r] for r in ROWS]


def codes(result):
    return {finding["code"] for finding in result["findings"]} - {"cold"}


SAVED_AGAIN = {
    "quotes in the names": as_csv([[f'"{name}"' for name in HEADER], *ROWS]),
    "semicolons and dots": as_csv([HEADER, *grouped(".")], delimiter=";"),
    "grouping commas": "\ufeff" + as_csv([HEADER, *grouped(",")]),
    "tabs and spaces": as_csv([HEADER, *grouped("\u202f")], delimiter="\t", lineterminator="\r"),
    "title, gaps, total": as_csv(
        [["KWS"], [], HEADER, ROWS[0], [""] * 5, *ROWS[1:], ["", "Total", 9]]
    ),
    "sorted, lower case": as_csv([[name.lower() for name in HEADER], *ROWS[::-1]]),
    "words in the names": as_csv([[name.replace("_", " ") for name in HEADER], *ROWS]),
    "columns moved": as_csv([row[::-1] for row in (HEADER, *ROWS)]),
    "header on each page": as_csv([HEADER, *ROWS[:2], HEADER, ROWS[2]]),
    "markdown": "Text\n\n" + as_csv([HEADER, ["--"] * 5, *ROWS], delimiter="|").replace("_", r"\_"),
    "workbook": as_workbook([["KWS"], HEADER, *ROWS]),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_a_file_saved_again_reads_the_same(imported, how):
    result = imported(SAVED_AGAIN[how])
    assert [
        [
            each["index"],
            each["tag"],
            each["elapsed_us"],
            each["estimated_macs"],
            *each["counters"].values(),
        ]
        for each in result["layers"]
    ] == ROWS
    assert (result["total"]["elapsed_us"], result["layers"][0]["spread"]) == (1585, None)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,age\nx,3\n", "Expected a console log"),
        (b"\xff\xd8\xff\x00" * 21, "Expected a console log"),
        (b"PK\x03\x04 cut", "not an .xlsx"),
        ("id;op;cycles\n0;ADD;2.125\n", "thousands or a fraction"),
        ("id,op,cycles\n0,ADD,9.18E+06\n", "rounded"),
        ("op,cycles\nADD,5\nSUM,5\n", "an operator or a total"),
        pytest.param("op,cycles\nADD,5\n" * 1001, "more than 1000 tables", id="many"),
        ("id,op,cycles\n0,ADD,#VALUE!\n", "not a count"),
    ],
)
def test_anything_else_is_refused_with_the_cause(imported, content, words):
    assert words in imported(content, status=2)["error"]["message"]


@pytest.mark.parametrize(
    "rows", [ROWS[::2], [*ROWS[:2], ROWS[2][:3]], [*ROWS, ROWS[2]], [*ROWS, ["", *ROWS[2][1:]]]]
)
def test_a_table_that_is_not_whole_is_invalid(imported, rows):
    result = imported(as_csv([HEADER, *rows]), status=1)
    assert "truncated" in codes(result) and result["total"]["elapsed_us"] is None


def test_the_operator_sum_is_no_total(imported):
    assert imported("op,cycles\nADD,5\nSUM,6\nMUL,7\nTotal,18\n")["total"]["cycles"] == 18


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_tflms_table_saved_again_is_still_several_inferences(imported, quoting):
    rows = [[at, *row] for at, row in enumerate([("ADD", 50), ("MUL", 7)] * 3)]
    result = imported(as_csv([["Event", "Tag", "Ticks"], *rows], quoting=quoting))
    assert (result["total"]["counters"], result["total"]["elapsed_us"]) == ({"ticks": 57}, None)


@pytest.mark.parametrize("saved", [as_csv, as_workbook, lambda rows: rows[0][0] + TOOK])
@pytest.mark.parametrize("title", ["SIMULATED: not measured on hardware", "KWS"])
def test_a_table_that_says_it_is_simulated_stays_so(imported, saved, title):
    assert imported(saved([[title], HEADER, *ROWS]))["board"]["simulated"] == (title != "KWS")


def test_empty_cells_and_overflow_are_null_and_never_zero(imported):
    result = imported("id,op,cycles,overflow\n0,ADD,5.5,False\n1,ADD,,False\n2,MUL,7,TRUE\n")
    assert [layer["cycles"] for layer in result["layers"]] == [5.5, None, None]
    assert (codes(result), result["total"]["cycles"]) == ({"missing_values", "overflow"}, None)


def test_several_tables_give_several_results(imported, tmp_path):
    results = imported(as_csv([HEADER, *ROWS, HEADER, ROWS[0]]), "-o", tmp_path / "r.json")
    assert [len(each["layers"]) for each in results] == [3, 1]
    assert json.loads((tmp_path / "r-2.json").read_text()) == results[1]


def test_a_sidecar_dump_with_events_from_a_pmu_profile(imported, tmp_path):
    sidecar = np.zeros(1, mirrors.dtype_of(mirrors.SIDECAR["m55"]))
    sidecar["pmu_snapshot"]["counterValue"][0, :4] = np.arange(32).reshape(4, 8) + 1
    sidecar["has_estimated_macs"], sidecar["number_of_layers"] = True, 2
    assert codes(imported(sidecar.tobytes())) == {"assumed_events", "later_inferences"}
    profile = tmp_path / "my profile.yaml"
    profile.write_text(
        "PMU_EVENT1:\n  name: ARM_PMU_STALL\n  size: 32\nPMU_EVENT0:\n  name: ld_retired\n"
    )
    result = imported(sidecar.tobytes(), "-e", profile)
    assert [layer["counters"] for layer in result["layers"]] == [
        {"ARM_PMU_LD_RETIRED": 1, "ARM_PMU_STALL": 2},
        {"ARM_PMU_LD_RETIRED": 9, "ARM_PMU_STALL": 10},
    ]


@pytest.mark.parametrize(("cycles", "counters"), [(900, 8), (0, 4)])
def test_a_dump_of_records_shows_which_core_made_it(imported, cycles, counters):
    records = np.zeros(5, mirrors.dtype_of(mirrors.EVENT_STATS["m4"]))
    records[0] = ((9, 5, 4, 4, 8000, 4, 3, 4), (cycles, 0, 0, 0, 0, 0), 64, 10, b"ADD\0junk")
    (layer,) = imported(records.tobytes())["layers"]
    assert (layer["tag"], layer["cycles"], len(layer["counters"])) == (
        "ADD",
        cycles or None,
        counters,
    )


def test_the_model_says_which_rows_are_inside_call_once(imported, tmp_path):
    t = models.Tensor()
    call = models.Op("CALL_ONCE", options=("CallOnceOptions", {"InitSubgraphIndex": 1}))
    add, mul = (models.Op(name, [t, t], [t]) for name in ("ADD", "MUL"))
    (tmp_path / "m.tflite").write_bytes(models.build([call, add], [add, mul]))
    table = "Event,Tag,uSeconds\n0,CALL_ONCE,31\n1,ADD,10\n2,MUL,20\n3,ADD,100\n"
    alone = imported(table)
    assert (codes(alone), alone["total"]["elapsed_us"]) == ({"unknown_nesting"}, None)
    nested = imported(table, "--model", tmp_path / "m.tflite")
    assert [layer["path"] for layer in nested["layers"]] == ["0", "0.0", "0.1", "1"]
    assert nested["total"]["elapsed_us"] == 131
    other = imported(table.replace("3,ADD", "3,SUB"), "--model", tmp_path / "m.tflite", status=2)
    assert other["error"]["code"] == "model_mismatch"


def published(path):
    """A capture's rows, read with no code of ours."""
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path)["Data"].values
    elif path.suffix == ".csv":
        header, *rows = csv.reader(path.read_text().splitlines())
    else:
        header, _, *rows = (line.strip("| ").split("|") for line in path.read_text().splitlines())
    return [
        {k.strip('" '): str(v).strip() for k, v in zip(header, row, strict=True)} for row in rows
    ]


@pytest.mark.parametrize(
    ("name", "findings"),
    [
        ("ns-apollo510-kws-fullsweep-table.md", {"impossible", "interrupts", "suspect_counts"}),
        ("ns-apollo4p-kws-table.md", set()),
        ("ns-apollo3p-vww-gcc.xlsx", set()),
        ("hpx-apollo510-kws-rt.csv", set()),
        ("hpx-apollo510-kws-rt-2presets.csv", set()),
        ("hpx-apollo510-kws-aot.csv", set()),
    ],
)
def test_every_published_value_is_exact(imported, test_data, name, findings):
    result, rows = imported(test_data / "captures" / name), published(test_data / "captures" / name)
    assert codes(result) == findings
    for layer, row in zip(result["layers"], rows, strict=True):
        values = {key.removesuffix("_mod256"): value for key, value in layer["counters"].items()}
        values |= {"uSeconds": layer["elapsed_us"], "cycles": layer["cycles"]}
        values["ARM_PMU_MVE_ST_MULTI_RETIRED"] = values.get("ARM_PMU_MVE_LD_MULTI_SPEC")
        wanted = [key for key in row if key in values or key.startswith(("ARM_PMU_", "dacc"))]
        assert [values[key] for key in wanted] == [float(row[key]) for key in wanted]
        assert len(wanted) >= 5 and layer["spread"] is None


@pytest.mark.parametrize("name", ["ns-apollo4p-kws-table.md", "hpx-apollo510-kws-aot.csv"])
def test_the_model_adds_what_ambiq_published(imported, test_data, name):
    capture, fields = test_data / "captures" / name, ("tag", "estimated_macs", "filter_shape")
    sweep = imported(test_data / "captures/ns-apollo510-kws-fullsweep-table.md")
    result = imported(capture, "--model", test_data / "models/kws_ref_model.tflite")
    for ours, theirs in zip(result["layers"], sweep["layers"], strict=True):
        assert [ours[key] for key in fields] == [theirs[key] for key in fields]
    wrong = imported(capture, "--model", test_data / "models/tiny_cnn.tflite", status=2)
    assert wrong["error"]["code"] == "model_mismatch"


def test_a_result_folder(imported, test_data, tmp_path):
    (folder := tmp_path / "run").mkdir()
    for end, name in [
        ("2presets.csv", "profile_results.csv"),
        *((n, n) for n in ("summary.json", "run_metadata.json")),
    ]:
        shutil.copy(test_data / f"captures/hpx-apollo510-kws-rt-{end}", folder / name)
    result = imported(folder)
    assert (result["board"]["chip"], result["board"]["properties"]["runtime"]) == (
        "apollo510",
        "helia-rt",
    )
    assert result["total"]["cycles"] == pytest.approx(
        json.loads((folder / "summary.json").read_text())["total_cycles"]
    )
