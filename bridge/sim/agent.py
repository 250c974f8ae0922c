"""The board's side of docs/protocol.md, from one boot to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bridge.sim import firmware
from bridge.sim.chip import Chip, Selection
from firmware_protocol import framing, messages, packing
from firmware_protocol.framing import Frame
from firmware_protocol.messages import Refusal, RunFlag, RunState

_KNOWN_FLAGS = int(RunFlag.MASK_INTERRUPTS | RunFlag.HOOKS_OFF)
_PAGE_ROOM = messages.DEFAULT_FRAME - framing.OVERHEAD - 9  # nonce, total, first and count


class _Refused(Exception):
    def __init__(self, reason: Refusal) -> None:
        self.reason = reason


@dataclass
class _Run:
    number: int = 0
    state: RunState = RunState.IDLE
    selection: Selection = field(default_factory=Selection)
    base: int = 0  # the inference that the next snapshot may be sent as a difference from
    warmup: int = 0
    count: int = 0
    warmed: int = 0
    measured: int = 0
    invoke_status: int = 0


class Agent:
    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._identity = firmware.identity(chip)
        self._properties = firmware.properties(chip.settings)
        self._descriptions = firmware.descriptions(chip.settings)
        self._handlers: dict[int, Callable[[int, Any], list[Frame]]] = {
            messages.HELLO.type: self._hello,
            messages.GET_PROPERTIES.type: self._get_properties,
            messages.GET_DESCRIPTIONS.type: self._get_descriptions,
            messages.RUN.type: self._start,
            messages.GET_STATUS.type: lambda request, _: [self._status(request)],
            messages.STOP.type: self._stop,
            messages.READ.type: self._read,
        }
        self._begin_session(0)

    def _begin_session(self, nonce: int) -> None:
        self._nonce = nonce
        self._run = _Run()
        self._held: packing.Held | None = None
        self._previous: packing.Held | None = None

    @property
    def busy(self) -> bool:
        return self._run.state == RunState.RUNNING

    def answer(self, frame: Frame) -> list[Frame]:
        too_long = framing.OVERHEAD + len(frame.payload) > firmware.MAX_REQUEST
        if too_long or frame.type not in framing.HOST_TYPES:
            return []
        try:
            fields = self._parse(frame)
            return self._handlers[frame.type](frame.request, fields)
        except _Refused as refused:
            nonce = int.from_bytes(frame.payload[:4], "little") if len(frame.payload) >= 4 else 0
            return [
                messages.REFUSED.build(
                    frame.request, nonce=nonce, refused_type=frame.type, reason=refused.reason
                )
            ]

    def step(self) -> list[Frame]:
        """Runs the next inference of the current run."""
        run, base = self._run, self._held
        warming = run.warmed < run.warmup
        inference = 0 if warming else self._held_number + 1
        run.invoke_status, snapshot = self._chip.invoke(run.selection, run.number, inference)
        if warming:
            self._previous = None  # a small board has only two buffers
        else:
            self._previous, self._held = base, snapshot
        if run.invoke_status:
            run.state = RunState.FAILED
            return [self._status()]
        if warming:
            run.warmed += 1
            return [self._status(), *self._finish_if_done()]
        frames = list(packing.pieces(snapshot, self._base(run.base), self._nonce))
        run.measured += 1
        run.base = inference
        return frames + self._finish_if_done()

    def _parse(self, frame: Frame) -> Any:
        if frame.type not in self._handlers:
            raise _Refused(Refusal.UNSUPPORTED)
        try:
            fields = messages.MESSAGES[frame.type].parse(frame.payload)
        except messages.Malformed:
            raise _Refused(Refusal.MALFORMED) from None
        if not fields.nonce or (frame.type != messages.HELLO.type and fields.nonce != self._nonce):
            raise _Refused(Refusal.NO_SESSION)
        return fields

    def _hello(self, request: int, fields: Any) -> list[Frame]:
        if fields.nonce != self._nonce:
            self._begin_session(fields.nonce)
        return [messages.IDENTITY.build(request, nonce=self._nonce, **self._identity)]

    def _get_properties(self, request: int, fields: Any) -> list[Frame]:
        page = _page(self._properties, fields.first, messages.PROPERTY)
        return [messages.PROPERTIES.build(request, nonce=self._nonce, **page)]

    def _get_descriptions(self, request: int, fields: Any) -> list[Frame]:
        page = _page(self._descriptions, fields.first, messages.DESCRIPTION)
        return [messages.DESCRIPTIONS.build(request, nonce=self._nonce, **page)]

    def _start(self, request: int, fields: Any) -> list[Frame]:
        if fields.run == self._run.number:
            return [self._status(request)]
        selection = Selection(tuple(fields.events), fields.wide, fields.flags)
        if not self._chip.fits(selection):
            raise _Refused(Refusal.BAD_SELECTION)
        if fields.flags & ~_KNOWN_FLAGS:
            raise _Refused(Refusal.UNSUPPORTED)
        self._run = _Run(
            fields.run, RunState.RUNNING, selection, fields.base, fields.warmup, fields["count"]
        )
        return [self._status(request), *self._finish_if_done()]

    def _stop(self, request: int, _: Any) -> list[Frame]:
        if self.busy:
            self._run.state = RunState.STOPPED
        return [self._status(request)]

    def _read(self, request: int, fields: Any) -> list[Frame]:
        held = self._held
        if not held or held.inference != fields.inference or fields.first >= max(len(held.rows), 1):
            raise _Refused(Refusal.NOT_HELD)
        base = self._base(fields.base)
        return [next(packing.pieces(held, base, self._nonce, first=fields.first, request=request))]

    def _base(self, inference: int) -> packing.Held | None:
        previous = self._previous
        return previous if previous and previous.inference == inference else None

    @property
    def _held_number(self) -> int:
        return self._held.inference if self._held else 0

    def _finish_if_done(self) -> list[Frame]:
        run = self._run
        if run.warmed < run.warmup or run.measured < run.count:
            return []
        run.state = RunState.DONE
        return [self._status()]

    def _status(self, request: int = 0) -> Frame:
        run = self._run
        return messages.STATUS.build(
            request,
            nonce=self._nonce,
            run=run.number,
            state=run.state,
            warmed=run.warmed,
            measured=run.measured,
            held=self._held_number,
            invoke_status=run.invoke_status,
            inferences=self._held_number,
        )


def _page(entries: list[firmware.Fields], first: int, record: Any) -> firmware.Fields:
    end, room = first, _PAGE_ROOM
    while end < len(entries) and (room := room - len(record.build(entries[end]))) >= 0:
        end += 1
    return {"total": len(entries), "first": first, "entries": entries[first:end]}
