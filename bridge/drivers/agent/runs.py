"""Getting a number of whole, undisturbed snapshots from a board, in runs that suit the line."""

import asyncio
from collections.abc import Callable
from typing import Any

from bridge.analysis.plan import PassPlan
from bridge.drivers.agent.session import Refused, Session, protocol_error, unresponsive
from bridge.drivers.base import SILENCE_S
from bridge.model.errors import JobError
from firmware_protocol import messages
from firmware_protocol.messages import RunState
from firmware_protocol.packing import Assembler, Held

_LONGEST_RUN = 256
_FRUITLESS_RUNS = 20
_SHORTEST_QUIET_S = 0.5
_WORRYING_S = 10.0
_FIRST_QUIET_S = 2.0  # before any inference has shown how long one takes

NOTHING_COUNTED = PassPlan((), 0)

Keep = Callable[[Held], None]


class InferenceFailed(JobError):
    def __init__(self, status: int) -> None:
        super().__init__("inference_failed", f"The model's invoke returned status {status}.")


class Runner:
    """Lives as long as a session, and learns in it how long inferences take and runs may be."""

    def __init__(self, session: Session, capacity: int) -> None:
        self._session = session
        self._assembler = Assembler(capacity)
        self._number = 0
        self._length = 1
        self.on_silence: Callable[[str], None] = lambda _: None
        self._longest_gap_s: float | None = None

    async def warm_up(self, count: int, flags: int, on_warmed: Callable[[int], None]) -> None:
        await self._run(NOTHING_COUNTED, flags, warmup=count, on_warmed=on_warmed)

    async def measure(self, plan: PassPlan, flags: int, count: int, keep: Keep) -> None:
        fruitless = 0
        while count:
            asked = min(count, self._length)
            kept = await self._run(plan, flags, count=asked, keep=keep)
            count -= kept
            if kept == asked:
                self._length = min(max(self._length, 4 * asked), _LONGEST_RUN)
            else:
                self._session.errors.lost_snapshots += 1
                self._length = max(kept // 2, 1)
            fruitless = 0 if kept else fruitless + 1
            if fruitless == _FRUITLESS_RUNS:
                raise JobError(
                    "noisy_link",
                    f"{fruitless} runs in a row brought no whole snapshot. Check the cable and "
                    "the baud rate, and that nothing else reads the port.",
                )

    async def _run(
        self,
        plan: PassPlan,
        flags: int,
        *,
        warmup: int = 0,
        count: int = 0,
        on_warmed: Callable[[int], None] = lambda _: None,
        keep: Keep = lambda _: None,
    ) -> int:
        """One run. Returns how many snapshots it kept, which after a loss is less than `count`."""
        session, assembler = self._session, self._assembler
        now = asyncio.get_running_loop().time
        self._number = self._number % 255 + 1
        order = {
            "run": self._number,
            "flags": flags,
            "base": assembler.base,
            "warmup": warmup,
            "count": count,
            "wide": plan.wide,
            "events": [event.id for event in plan.events],
        }
        request = session.send(messages.RUN, **order)
        heard_at = now()
        busy_since = None  # when the board began its current inference, if we know
        quiet_s = max(self._quiet_s(), session.retry_s)
        disturbed = False  # whether we spoke while the coming snapshot may have been measured
        warned = False
        kept = 0

        def take(piece: Any) -> None:
            nonlocal disturbed, kept
            if piece.counters != len(plan.events):
                raise protocol_error("a snapshot does not have the selected counters")
            if held := assembler.add(piece):
                if not disturbed and kept < count:
                    kept += 1
                    keep(held)
                disturbed = False

        while True:
            heard = await session.receive(min(now() + quiet_s, heard_at + SILENCE_S))
            if heard is None:
                if now() >= heard_at + SILENCE_S:
                    raise unresponsive(SILENCE_S)
                if not warned and now() > heard_at + _WORRYING_S:
                    warned = True
                    self.on_silence(
                        f"The board has been silent for {now() - heard_at:.0f} s. An inference "
                        f"may take up to {SILENCE_S:.0f} s before it counts as hung."
                    )
                # Repeating it starts the run if it was lost, and otherwise asks how it is going.
                request = session.send(messages.RUN, **order)
                session.errors.retries += 1
                disturbed, quiet_s = True, max(quiet_s, _FIRST_QUIET_S)
                continue
            message, fields = heard.message, heard.fields
            if message is messages.REFUSED and heard.request == request:
                raise Refused(fields)
            if message not in (messages.PIECE, messages.STATUS) or fields.run != self._number:
                continue
            heard_at = now()
            if not heard.request:
                if busy_since is not None:
                    self._longest_gap_s = max(self._longest_gap_s or 0, heard_at - busy_since)
                busy_since = heard_at
            quiet_s = self._quiet_s()
            if message is messages.PIECE:
                if fields.back and fields.inference - fields.back > assembler.base:
                    return kept  # the rest builds on what we lost; the next run replaces this one
                take(fields)
            elif fields.state == RunState.RUNNING:
                on_warmed(fields.warmed)
                if heard.request == request and not (fields.warmed or fields.measured):
                    disturbed, busy_since = False, heard_at  # it is only now starting
            elif fields.state == RunState.FAILED:
                raise InferenceFailed(fields.invoke_status)
            else:
                if fields.measured:
                    await self._repair(fields.held, take)
                return kept

    async def _repair(self, inference: int, take: Callable[[Any], None]) -> None:
        while self._assembler.base < inference:
            first = self._assembler.first_missing(inference)
            piece = await self._session.ask(
                messages.READ,
                messages.PIECE,
                inference=inference,
                base=self._assembler.base,
                first=first,
            )
            take(piece)
            if (
                self._assembler.base < inference
                and self._assembler.first_missing(inference) == first
            ):
                raise protocol_error(f"read did not bring row {first}")

    def _quiet_s(self) -> float:
        gap = self._longest_gap_s
        return _FIRST_QUIET_S if gap is None else max(4 * gap, _SHORTEST_QUIET_S)
