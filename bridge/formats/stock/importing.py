"""From any file or folder that Ambiq's tools leave behind, to samples."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from bridge.formats.files import read_limited
from bridge.formats.stock import sheets
from bridge.formats.stock.console import read_log
from bridge.formats.stock.dumps import read_dump
from bridge.formats.stock.table import mark_origin
from bridge.model import limits
from bridge.model.errors import UsageError
from bridge.model.result import Finding
from bridge.model.samples import Samples

_EXPECTED = (
    "Expected a console log of heliaPROFILER, neuralSPOT or TFLM; AutoDeploy's CSV or XLSX; "
    "heliaPROFILER's profile_results.csv or result folder; such a table in Markdown; or a raw dump "
    "of ns_microProfilerSidecar or ns_profiler_events_stats. Text must be UTF-8."
)
# A log's tables look like CSV, but the lines around them say whether they are whole.
_LOG = re.compile(
    r'HPX_|LogCsv \d|ns_profiler_csv_header|Number of layers:|"Tag","Ticks"(?!\S*\s+"\d)'
)


def read_stock_file(path: Path, events: Sequence[str] | None = None) -> list[Samples]:
    """One item for each table. `events` names the counters of an M55's memory dump."""
    if path.is_dir():
        return [_read_folder(path)]
    content = read_limited(path, limits.IMPORT_BYTES)
    try:
        tables = _read(content, events)
    except UsageError as error:
        raise UsageError(error.code, f"{path}: {error}") from None
    if not tables:
        raise UsageError("unknown_format", f"{path} has no per-layer table. {_EXPECTED}")
    return tables


def _read(content: bytes, events: Sequence[str] | None) -> list[Samples]:
    if content.startswith(b"PK\x03\x04"):
        return sheets.read_workbook(content)
    if b"\0" in content and (dump := read_dump(content, events)):
        return dump
    text = content.decode("utf-8-sig", errors="replace")
    tables = [] if _LOG.search(text) else sheets.read_text(text)
    mark_origin(tables, text)
    return tables or read_log(text)


def _read_folder(folder: Path) -> Samples:
    if not (folder / "profile_results.csv").is_file():
        raise UsageError("unknown_format", f"{folder} has no profile_results.csv. {_EXPECTED}")
    samples = read_stock_file(folder / "profile_results.csv")[0]
    run, summary = (_document(folder / name) for name in ("run_metadata.json", "summary.json"))
    properties = {
        "runtime": _at(run, "config", "engine", "type") or _at(summary, "engine"),
        "variant": _at(run, "config", "engine", "config", "variant"),
        "compiler": _at(run, "toolchain", "compiler_version"),
        "model_sha256": _at(run, "model", "sha256"),
        "arena_used": _at(run, "firmware", "allocated_arena"),
        "measured": _at(run, "timestamp"),
    }
    clock_hz, warmup = (
        _at(run, "firmware", "system_clock_hz"),
        _at(run, "config", "profiling", "warmup"),
    )
    assert samples.source
    samples.source = msgspec.structs.replace(
        samples.source,
        chip=_at(run, "platform", "soc"),
        model=_at(run, "model", "name"),
        clock_hz=int(clock_hz) if clock_hz and clock_hz.isdecimal() else None,
        properties={key: value for key, value in properties.items() if value},
    )
    samples.warmup = int(warmup) if warmup and warmup.isdecimal() else None
    samples.cold = samples.warmup == 0
    listed, found = _at(summary, "layers"), len(samples.passes[0].snapshots[0].layout)
    if listed and listed != str(found):
        message = f"summary.json has {listed} layers, and the table {found}. Copy the folder again."
        samples.findings.append(Finding("truncated", "error", message))
    return samples


def _document(path: Path) -> Any:
    if not path.exists():
        return None
    try:
        return msgspec.json.decode(read_limited(path, limits.IMPORT_BYTES).decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError("bad_table", f"{path} is not valid JSON: {error}.") from None


def _at(document: Any, *keys: str) -> str | None:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return str(document) if isinstance(document, str | int) else None
