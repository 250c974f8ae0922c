"""Sorts a console's lines into tables and the rest."""

from typing import NamedTuple

from bridge.formats.stock.console import hpx, profiler_lines
from bridge.formats.stock.console.event_log import History
from bridge.formats.stock.console.lines import bare, printable, without_colours
from bridge.formats.stock.console.printout import Printout
from bridge.formats.stock.table import SIMULATED, mark_simulated
from bridge.model.samples import Samples
from firmware_protocol.framing import MAX_LINE


class Found(NamedTuple):
    samples: Samples
    number: int  # the value of `Recogniser.begun` once its first line was in
    headless: bool


class Recogniser:
    """Feed it every line, and call `end` after `table.patience_s` in which `taken` stood still."""

    def __init__(self) -> None:
        self.table: Printout | None = None  # the one that is arriving
        self.begun = 0  # tables
        self.taken = 0  # lines that were part of one
        self.simulated = False  # a line has said so
        self._history = History()

    def feed(self, text: str, ended: bool = True) -> list[Found | str]:
        """Tables that this line ends, and the line itself if it belongs in the log."""
        ended = ended and len(text) <= MAX_LINE
        text = without_colours(text[:MAX_LINE])
        line = bare(text)
        if not line:
            return []
        self.simulated |= SIMULATED in line
        heard: list[Found | str] = []
        opened: Printout | None
        if isinstance(self.table, hpx.Session):
            opened = hpx.opened_by(line, self.table)
        else:
            opened = hpx.opened_by(line, None) or profiler_lines.opened_by(
                line, self.table, self._history
            )
        if opened:
            heard += self.end()
            self.table = opened
            self.begun += 1
        if self.table and self.table.take(line, ended):
            self.taken += 1
        else:
            heard.append(printable(text))
        if self.table and self.table.done:
            heard += self.end()
        return heard

    def end(self, cut: str | None = None) -> list[Found]:
        """Nothing more is coming for now. `cut` says why, if the board may not have finished."""
        table, self.table = self.table, None
        if table is None or (samples := table.samples(cut)) is None:
            return []
        if self.simulated:
            mark_simulated(samples)
        return [Found(samples, self.begun, table.headless)]
