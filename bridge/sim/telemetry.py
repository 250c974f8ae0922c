"""What the simulated runtime reports about itself, and the ring in which that waits."""

from collections import deque
from typing import Any

from bridge.sim.settings import Settings
from firmware_protocol.layers import Layout
from firmware_protocol.messages import ReportKind

RING = 8
_INTERPRETER, _CUSTOM_DELEGATE = 1, 2
_INFO = 1
_NPU_DONE = 0x100

Fields = dict[str, Any]


class Reports:
    """Lives from one boot to the next."""

    def __init__(self, settings: Settings) -> None:
        self.settings: dict[str, Fields] = {}
        self._talkative = settings.telemetry
        self._ring: deque[tuple[int, Fields]] = deque(maxlen=RING)
        self._count = self._known = self._pushed = 0
        self._report_settings()

    def log(self, level: int, text: str) -> None:
        self._add(ReportKind.LOG, text, code=level)

    def inference(self, status: int, layout: Layout, *, first_of_run: bool) -> None:
        if self._talkative and first_of_run:
            self._report_settings()
        if not (self._talkative or status):
            return
        last = next((place for place in reversed(layout) if place.operation), None)
        if last and last.operation:
            self._add(ReportKind.OP_EVENT, last.tag, code=status, operation=last.operation)
        self._add(ReportKind.EVENT, "Invoke", code=status)
        if self._talkative:
            npu: Fields = {"source": _CUSTOM_DELEGATE, "code": _NPU_DONE}
            self._add(ReportKind.DELEGATE_OP_EVENT, "npu_conv", operation=(0, 0), **npu)
            self._add(ReportKind.DELEGATE_EVENT, "npu_idle", **npu)
            self.log(_INFO, "heard: yes")

    def take_new(self) -> list[Fields]:
        new = self._since(self._pushed)
        self._pushed = self._count
        return new

    def oldest_unknown(self, first: int) -> Fields | None:
        self._known = max(self._known, first)
        return next(iter(self._since(self._known)), None)

    def _since(self, first: int) -> list[Fields]:
        kept = (each for each in self._ring if each[0] >= first)
        return [{"number": n, "known": self._known, "report": body} for n, body in kept]

    def _report_settings(self) -> None:
        self._add(ReportKind.SETTINGS, "interpreter", kernels="simulated", planner="greedy")
        if self._talkative:
            self._add(ReportKind.DELEGATE_SETTINGS, "npu", source=_CUSTOM_DELEGATE, macs="256")

    def _add(
        self,
        kind: ReportKind,
        name: str,
        *,
        source: int = _INTERPRETER,
        code: int = 0,
        operation: tuple[int, int] = (-1, -1),
        **values: str,
    ) -> None:
        body = {
            "kind": kind,
            "source": source,
            "code": code,
            "subgraph": operation[0],
            "operator": operation[1],
            "name": name,
            "pairs": [{"key": key, "value": value} for key, value in values.items()],
        }
        if values:
            self.settings[name] = body
        self._ring.append((self._count, body))
        self._count += 1
