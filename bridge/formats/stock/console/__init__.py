"""The tables that boards print, picked out of everything else on a console. No I/O."""

import re

from bridge.formats.stock.console.recogniser import Found, Recogniser
from bridge.formats.stock.table import SIMULATED, check_table_count
from bridge.model.samples import Samples

_LINE = re.compile(r"([^\r\n]+)([\r\n]?)")
_MAY_BEGIN = re.compile(
    rf'HPX_|LogCsv|layers:|"Event"|Unique\sTag|took|ms\)\.|cycles\)\.|{SIMULATED}'
)


def read_log(text: str) -> list[Samples]:
    """Every table in a saved log, in order. One that is cut or garbled has an error finding."""
    recogniser = Recogniser()
    tables: list[Found] = []
    at = 0
    while True:
        if recogniser.table is None:  # most of a long log is not tables
            if not (hint := _MAY_BEGIN.search(text, at)):
                break
            at = max(at, *(text.rfind(end, at, hint.start()) for end in "\r\n"))
        if not (line := _LINE.search(text, at)):
            break
        at = line.end()
        heard = recogniser.feed(line[1], ended=bool(line[2]))
        tables += (each for each in heard if isinstance(each, Found))
        check_table_count(len(tables))
    tables += recogniser.end()
    return [table.samples for table in [each for each in tables if not each.minor] or tables]
