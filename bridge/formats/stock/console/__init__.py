"""The tables that boards print, picked out of everything else on a console. No I/O."""

import re

from bridge.formats.stock.console.recogniser import Found, Recogniser
from bridge.model.samples import Samples

_LINE = re.compile(r"([^\r\n]+)([\r\n]?)")


def read_log(text: str) -> list[Samples]:
    """Every table in a saved log, in order. One that is cut or garbled has an error finding."""
    recogniser = Recogniser()
    tables: list[Found] = []
    for line in _LINE.finditer(text):
        heard = recogniser.feed(line[1], ended=bool(line[2]))
        tables += (each for each in heard if isinstance(each, Found))
    return [table.samples for table in tables + recogniser.end()]
