"""Finds the per-layer tables in a CSV file, a Markdown page or a workbook."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from bridge.formats.stock.numbers import plain_numbers
from bridge.formats.stock.table import (
    INDEX,
    TAG,
    Cell,
    is_header,
    is_numeric,
    read_table,
    role_of,
    stock_identity,
)
from bridge.model import limits
from bridge.model.errors import UsageError
from bridge.model.result import Finding
from bridge.model.samples import ELAPSED, Samples
from firmware_protocol.messages import MAX_LAYER_EVENTS

_SEPARATORS = ",;\t|"
_MAY_BE_HEADER = re.compile(r"(?i)tag|op|event|layer")
_LONGEST_LINE = 16 * 1024
_WIDEST_SHEET = 500
_COMPUTED_SHEETS = ("derived", "pivots")  # AutoDeploy's formulas, which repeat the data


@dataclass
class _Table:
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.roles = [role_of(title) for title in self.header]

    def cell(self, row: Sequence[str], role: str) -> str:
        at = self.roles.index(role) if role in self.roles else len(row)
        return row[at] if at < len(row) else ""

    def take(self, row: list[str]) -> None:
        """Keeps a layer's row, and leaves titles, rules, notes and totals."""
        numbered = re.fullmatch(r"\d[\d.,]*", self.cell(row, INDEX))
        named = re.fullmatch(r"(?i)(?!total|sum)[a-z]\S*", self.cell(row, TAG))
        if numbered if INDEX in self.roles else named:
            self.rows.append(row)
        if len(self.rows) > MAX_LAYER_EVENTS:
            raise UsageError("bad_table", f"It has more than {MAX_LAYER_EVENTS} layers, the limit.")


def read_text(text: str) -> list[Samples]:
    def rows() -> Iterator[list[str]]:
        separator = None
        for line in io.StringIO(text, newline=None):
            if len(line) > _LONGEST_LINE:
                continue
            if _MAY_BE_HEADER.search(line) and not re.match(r'[\s|,;"]*\d', line):
                fitting = (each for each in _SEPARATORS if is_header(_split(line, each)))
                separator = next(fitting, separator)
            if separator:
                yield _split(line, separator)

    return _read(rows())


def read_workbook(content: bytes) -> list[Samples]:
    import openpyxl

    try:
        unpacked = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > limits.IMPORT_BYTES:
            raise UsageError("too_large", f"It unpacks to more than {limits.IMPORT_BYTES:,} bytes.")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = [
            [
                ["" if cell is None else str(cell).strip() for cell in row]
                for row in islice(
                    sheet.iter_rows(max_col=_WIDEST_SHEET, values_only=True), 16 * MAX_LAYER_EVENTS
                )
                if any(cell is not None for cell in row)
            ]
            for sheet in book.worksheets
            if sheet.title.lower() not in _COMPUTED_SHEETS
        ]
    except UsageError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise UsageError("bad_table", f"It is not an .xlsx workbook, or is cut: {error}.") from None
    return [samples for rows in sheets for samples in _read(rows)]


def _split(line: str, separator: str) -> list[str]:
    if separator == "|":
        return [cell.replace("\\", "").strip(" \t\n*`") for cell in line.split("|")]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _read(rows: Iterable[list[str]]) -> list[Samples]:
    tables: list[_Table] = []
    for row in rows:
        if not next(filter(None, row), "0")[0].isdigit() and is_header(row):
            tables.append(_Table(row))
        elif tables:
            tables[-1].take(row)
    # A header that is repeated on each printed page does not start a new table.
    merged: list[_Table] = []
    for table in tables:
        numbers = _numbers(table)
        if merged and merged[-1].header == table.header and numbers and 0 not in numbers:
            merged[-1].rows += table.rows
        else:
            merged.append(table)
    return [_samples(table) for table in merged if table.rows]


def _numbers(table: _Table) -> list[int]:
    if INDEX not in table.roles:
        return list(range(len(table.rows)))
    cells = (table.cell(row, INDEX) for row in table.rows)
    return [int(re.sub(r"[.,]0{1,2}$|[.,]", "", cell)[:9]) for cell in cells]


def _samples(table: _Table) -> Samples:
    """Puts back in order rows that were sorted in a spreadsheet."""
    numbered = sorted(zip(_numbers(table), table.rows, strict=True), key=lambda pair: pair[0])
    numbers = [number for number, _ in numbered]
    neuralspot = ELAPSED in table.roles
    compiled = neuralspot and "estimated_macs" not in table.roles  # heliaAOT: rows are operator ids
    numeric = [at for at, role in enumerate(table.roles) if is_numeric(role)]
    width = max(at + 1 for at, title in enumerate(table.header) if title)
    problems = [
        f"row {number} has too {'few' if len(row) < width else 'many'} cells"
        for number, row in numbered
        if len(row) <= max((at for at in numeric if table.roles[at] != "estimated_macs"), default=0)
        or any(row[width:])
    ]
    if repeated := [a for a, b in zip(numbers, numbers[1:], strict=False) if a == b]:  # noqa: RUF007
        problems.append(f"row {repeated[0]} is there twice")
    elif not compiled and numbers[-1] >= len(numbers):
        missing = next(at for at, number in enumerate(numbers) if at != number)
        problems.append(f"{numbers[-1] + 1 - len(numbers)} rows are missing, from row {missing}")

    rows: list[list[Cell]] = [[*row, *[""] * (width - len(row))] for _, row in numbered]
    places = [(row, at) for row in rows for at in numeric]
    plain = plain_numbers([str(row[at]) for row, at in places], whole=neuralspot)
    for (row, at), number_text in zip(places, plain, strict=True):
        row[at] = number_text
    if compiled and TAG in table.roles and numbers[-1] >= len(numbers):
        for number, row in zip(numbers, rows, strict=True):
            row[table.roles.index(TAG)] = f"{row[table.roles.index(TAG)] or '?'}:{number}"
    samples = read_table(table.header, rows)
    if problems:
        message = f"The table is not whole: {'; '.join(problems[:3])}. Import the original file."
        samples.findings.append(Finding("truncated", "error", message))
    source = stock_identity("file", samples)
    # AutoDeploy's TFLM images report their first inference.
    return replace(samples, source=source, cold=neuralspot and not compiled)
