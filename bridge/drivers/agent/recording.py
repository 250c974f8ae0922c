"""Listening to the inferences that an application runs by itself."""

import asyncio
import math
from contextlib import suppress

from bridge.analysis.plan import PassPlan
from bridge.drivers.agent.collection import file_snapshot
from bridge.drivers.agent.runs import InferenceFailed, Runner, is_beyond_gap
from bridge.drivers.agent.session import Session, unresponsive
from bridge.drivers.base import SILENCE_S, Observer
from bridge.model import limits
from bridge.model.commands import Start
from bridge.model.errors import Unavailable
from bridge.model.samples import Pass
from bridge.model.status import Progress
from firmware_protocol import messages
from firmware_protocol.messages import RunFlag, RunState
from firmware_protocol.packing import Held

_RUN_LENGTH = 2**16 - 1  # so that a board whose host has died stops in the end
_RENEW_AFTER = 30_000
_ASK_AFTER_S = 2.0  # of silence: only a request shows that the board was reset
_LOOK_UP_S = 0.05
_STOP_PATIENCE_S = 10.0


class Recorder:
    def __init__(
        self, session: Session, runner: Runner, into: Pass, tick_hz: int, observer: Observer
    ) -> None:
        self._session = session
        self._runner = runner
        self._pass = into
        self._tick_hz = tick_hz
        self._observer = observer
        self._layer_events = 0
        # The board numbers every inference, dropped or not. We cover those after `_before`.
        self._before: int | None = None
        self._last = 0

    @property
    def dropped(self) -> int:
        return self._last - (self._before or 0) - len(self._pass.snapshots)

    def clear(self) -> None:
        self._pass.snapshots.clear()
        self._layer_events = 0
        if self._before is not None:
            self._before = self._last

    async def record(self, job: Start, plan: PassPlan) -> None:
        now = asyncio.get_running_loop().time
        end = now() + (job.duration_s or math.inf)
        flags = RunFlag.RECORD | (RunFlag.MASK_INTERRUPTS if job.mask_interrupts else 0)
        while not self._is_over(job, end):
            order = self._runner.new_order(plan, flags, count=_RUN_LENGTH)
            status = await self._session.ask(messages.RUN, messages.STATUS, **order)
            if self._before is None:
                self._before = self._last = status.inferences - status.measured
                self._observer.stage("collection")
            await self._follow(job, order["run"], end)
        with suppress(Unavailable):  # what we have is good even if the board has just gone
            status = await self._session.ask(messages.STOP, messages.STATUS, _STOP_PATIENCE_S)
            if not self._pass.snapshots and self._before is not None:
                self._last = status.inferences

    def _is_over(self, job: Start, end: float) -> bool:
        full = self._layer_events > limits.LAYER_EVENTS_PER_JOB - messages.MAX_LAYER_EVENTS
        enough = len(self._pass.snapshots) >= (job.count or limits.RECORDED_INFERENCES)
        stopped = self._observer.remote.stopped or asyncio.get_running_loop().time() >= end
        return full or enough or stopped

    async def _follow(self, job: Start, run: int, end: float) -> None:
        """Returns when the recording is over, or needs a fresh start."""
        session, assembler = self._session, self._runner.assembler
        now = asyncio.get_running_loop().time
        heard_at = asked_at = now()
        renew_at = self._last + _RENEW_AFTER
        while not self._is_over(job, end) and self._last < renew_at:
            heard = await session.receive(now() + _LOOK_UP_S)
            if heard is None:
                if now() > heard_at + SILENCE_S:
                    raise unresponsive(SILENCE_S)
                if now() > max(heard_at, asked_at) + _ASK_AFTER_S:
                    session.send(messages.GET_STATUS)
                    asked_at = now()
                continue
            message, fields, heard_at = heard.message, heard.fields, now()
            if message not in (messages.PIECE, messages.STATUS) or fields.run != run:
                continue
            if message is messages.PIECE:
                if is_beyond_gap(fields, assembler):
                    session.errors.lost_snapshots += 1
                    return
                if held := assembler.add(fields):
                    self._keep(held, job)
            elif fields.state == RunState.FAILED:
                raise InferenceFailed(fields)
            elif fields.state != RunState.RUNNING:
                return

    def _keep(self, held: Held, job: Start) -> None:
        self._last = held.inference
        self._layer_events += len(held.layout)
        file_snapshot(held, self._pass, self._tick_hz, self._observer)
        self._observer.progress(Progress(len(self._pass.snapshots), job.count, self.dropped))
