"""Identifies a board with our agent, and measures a job on it pass by pass."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import msgspec

from bridge.analysis.plan import PassPlan, plan_passes
from bridge.drivers.agent.runs import NOTHING_COUNTED, InferenceFailed, Runner
from bridge.drivers.agent.session import BoardReset, Session, protocol_error
from bridge.drivers.base import SILENCE_S, LineHandler, Observer
from bridge.links.base import Link
from bridge.model import limits
from bridge.model.board import CounterKind, Identity, LinkErrors
from bridge.model.commands import Measure
from bridge.model.errors import JobError
from bridge.model.samples import CYCLES, ELAPSED, START, Pass, Samples, Snapshot
from bridge.model.status import Progress
from firmware_protocol import messages, packing
from firmware_protocol.catalogue import Event
from firmware_protocol.layers import LayerDescription
from firmware_protocol.messages import Capability, Message, RunFlag

_COUNTER_KINDS: dict[int, CounterKind] = {
    messages.CounterKind.TIMER: "timer",
    messages.CounterKind.CACHE: "cache",
    messages.CounterKind.PMU: "pmu",
}
_ALWAYS = ("configure", "profile", "characterize", "events", "iterations")
_MAX_PROPERTIES = 256
_UNPROFILED_INFERENCES = 5


class _Boot:
    """What holds until the board is reset."""

    def __init__(self, session: Session, hello: Any) -> None:
        self.identity = _identity(hello)
        self.tick_hz: int = hello.tick_hz
        self.runner = Runner(session, hello.capacity)
        self.descriptions: tuple[LayerDescription, ...] | None = None


class AgentDriver:
    def __init__(self, link: Link, errors: LinkErrors, on_line: LineHandler) -> None:
        self.session = Session(link, errors, on_line)
        self._boot: _Boot | None = None

    async def identify(self, patience_s: float) -> Identity:
        if self._boot:
            try:
                return await self._refresh(self._boot, patience_s)
            except BoardReset:
                self._boot = None
        self._boot = _Boot(self.session, await self.session.begin(patience_s))
        return await self._refresh(self._boot, patience_s)

    async def collect(self, job: Measure, events: Sequence[Event], observer: Observer) -> Samples:
        assert self._boot, "identify comes first"
        before = msgspec.structs.replace(self.session.errors)
        self._boot.runner.on_silence = partial(observer.log, "warning")
        try:
            return await self._collect(self._boot, job, events, observer)
        except InferenceFailed as failure:
            properties = (await self._refresh(self._boot, SILENCE_S)).properties
            reason = properties.get("error", "The board's log may say why.")
            raise JobError(failure.code, f"{failure.message} {reason}") from None
        except messages.Malformed as error:
            raise protocol_error(error) from error
        except (asyncio.CancelledError, JobError):
            self.session.send(messages.STOP)  # if it is lost, the run ends by itself
            raise
        finally:
            _report_line_faults(observer, before, self.session.errors)

    async def wait_lost(self) -> NoReturn:
        await self.session.wait_lost()

    async def _refresh(self, boot: _Boot, patience_s: float) -> Identity:
        entries = await self._read_list(
            messages.GET_PROPERTIES, messages.PROPERTIES, _MAX_PROPERTIES, patience_s
        )
        properties = {entry.key: entry.value for entry in entries}
        boot.identity = msgspec.structs.replace(boot.identity, properties=properties)
        return boot.identity

    async def _read_list(
        self, request: Message, reply: Message, limit: int, patience_s: float = SILENCE_S
    ) -> list[Any]:
        entries: list[Any] = []
        while True:
            page = await self.session.ask(request, reply, patience_s, first=len(entries))
            if page.first != len(entries) or (not page.entries and page.first < page.total):
                raise protocol_error(f"a page of {reply.name} is not the one asked for")
            entries += page.entries
            if len(entries) >= min(page.total, limit):
                return entries

    async def _describe(self, boot: _Boot) -> tuple[LayerDescription, ...]:
        if boot.descriptions is None:
            entries = await self._read_list(
                messages.GET_DESCRIPTIONS, messages.DESCRIPTIONS, messages.MAX_LAYER_EVENTS
            )
            boot.descriptions = tuple(
                LayerDescription(*(entry[name] for name in LayerDescription._fields))
                for entry in entries
            )
        return boot.descriptions

    async def _collect(
        self, boot: _Boot, job: Measure, events: Sequence[Event], observer: Observer
    ) -> Samples:
        plans = plan_passes(events, boot.identity)
        collection = _Collection(job, len(plans), boot.tick_hz, observer)
        flags = RunFlag.MASK_INTERRUPTS if job.mask_interrupts else RunFlag(0)
        observer.stage("warm_up")
        descriptions = await self._describe(boot)
        if job.warmup:
            await boot.runner.warm_up(job.warmup, flags, collection.report)
        observer.stage("collection")
        for plan in plans:
            collection.passes.append(Pass(_columns(plan, boot.identity)))
            await boot.runner.measure(plan, flags, job.iterations, collection.keep)
        unprofiled: list[int] = []
        await boot.runner.measure(
            NOTHING_COUNTED,
            flags | RunFlag.HOOKS_OFF,
            min(job.iterations, _UNPROFILED_INFERENCES),
            lambda held: unprofiled.append(held.elapsed),
        )
        return Samples(
            collection.passes,
            boot.tick_hz,
            descriptions,
            cold=not job.warmup,
            warmup=job.warmup,
            unprofiled=tuple(unprofiled),
        )


class _Collection:
    """Files a job's snapshots under the current pass, and tells the observer."""

    def __init__(self, job: Measure, passes: int, tick_hz: int, observer: Observer) -> None:
        self.passes: list[Pass] = []
        self._tick_hz = tick_hz
        self._observer = observer
        self._done = job.warmup
        self._total = job.warmup + passes * job.iterations
        self._layer_events = 0

    def report(self, done: int) -> None:
        self._observer.progress(Progress(done, self._total))

    def keep(self, held: packing.Held) -> None:
        current = self.passes[-1]
        self._done += 1
        self._layer_events += len(held.layout)
        expected = self._layer_events + (self._total - self._done) * len(held.layout)
        if expected > limits.LAYER_EVENTS_PER_JOB:
            raise JobError(
                "too_many_events",
                f"With {len(held.layout)} layer events per inference this job would make "
                f"{expected:,}, and the limit is {limits.LAYER_EVENTS_PER_JOB:,}. Ask for fewer "
                "iterations or PMU events.",
            )
        snapshot = Snapshot(
            held.layout,
            held.rows[:, packing.START : packing.START + len(current.columns)].copy(),
            held.rows[:, packing.OVERFLOW].copy(),
            held.seen,
            held.elapsed,
            time.time() - held.elapsed / self._tick_hz,
        )
        current.snapshots.append(snapshot)
        self._observer.snapshot(current.columns, snapshot, self._tick_hz)
        self.report(self._done)


def _report_line_faults(observer: Observer, before: LinkErrors, after: LinkErrors) -> None:
    damaged = after.damaged_frames - before.damaged_frames
    lost = after.lost_snapshots - before.lost_snapshots
    if damaged or lost:
        observer.log(
            "warning",
            f"The serial line had faults (damaged frames: {damaged}, lost snapshots: {lost}). "
            "Damaged data is never used. Check the cable, or lower the baud rate.",
        )


def _columns(plan: PassPlan, identity: Identity) -> tuple[str, ...]:
    if identity.counter_kind == "timer":
        return START, ELAPSED
    return START, ELAPSED, CYCLES, *(event.name for event in plan.events)


def _identity(hello: Any) -> Identity:
    if hello.version != messages.VERSION:
        raise JobError(
            "protocol_version",
            f"The firmware speaks protocol version {hello.version}, and this pmu-bridge speaks "
            f"version {messages.VERSION}. Upgrade pmu-bridge.",
        )
    if not hello.tick_hz or not 1 <= hello.capacity <= messages.MAX_LAYER_EVENTS:
        raise protocol_error(f"tick_hz is {hello.tick_hz} and capacity is {hello.capacity}")
    capabilities = [each for each in Capability if hello.capabilities & each]
    return Identity(
        uid=hello.uid.hex() or None,
        chip=hello.chip or None,
        clock_hz=hello.clock_hz or None,
        firmware=hello.build_id.hex() or None,
        model=hello.model or None,
        simulated=Capability.SIMULATED in capabilities,
        counter_kind=_COUNTER_KINDS.get(hello.counter_kind, "timer"),
        counter_count=min(hello.counter_count, messages.MAX_COUNTERS),
        capacity=hello.capacity,
        protocol="agent",
        protocol_version=hello.version,
        capabilities=(
            *_ALWAYS,
            *(str(each.name).lower() for each in capabilities if each != Capability.SIMULATED),
        ),
    )
