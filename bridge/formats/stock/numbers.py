"""Numbers as a spreadsheet writes them: with grouped digits, or a decimal comma."""

import re
from collections.abc import Sequence

from bridge.model.errors import UsageError

_SPACING = re.compile(r"(?<=\d)[\s'\u2019_](?=\d{3})")
_ROUNDED = re.compile(r"\d[.,]?(\d*)[eE]\+?(\d+)")
_STYLES = [
    (
        re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{point}\d*)?([eE][-+]?\d+)?"),
        group,
    )
    for group, point in (",.", ".,")
]


def plain_numbers(cells: Sequence[str], *, whole: bool) -> list[str]:
    """All cells must follow one convention. `whole`: the table's writer writes no fractions."""
    cells = [_SPACING.sub("", cell) for cell in cells]
    for cell in cells:
        if (match := _ROUNDED.fullmatch(cell)) and len(match[1]) < int(match[2]):
            raise _bad(
                f"{cell} was rounded by a spreadsheet. Save the cells with all their digits."
            )
    readings = []
    for pattern, group in _STYLES:
        if all(map(pattern.fullmatch, cells)):
            plain = [cell.replace(group, "").replace(",", ".") for cell in cells]
            if not whole or not any(re.search(r"\.\d*[1-9]\d*$", cell) for cell in plain):
                readings.append(plain)
    if len(readings) == 2 and readings[0] != readings[1]:
        cell = next(c for c, a, b in zip(cells, *readings, strict=True) if a != b)
        raise _bad(f"{cell} could be thousands or a fraction. Save it without digit grouping.")
    return readings[0] if readings else list(cells)


def _bad(problem: str) -> UsageError:
    return UsageError("bad_table", f"The number {problem}")
