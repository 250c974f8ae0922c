"""The rows for a job at the limit of 5 million layer events, and a small one beside it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from statistics import median
from typing import Any

from benchmarks.speed.checks import require
from benchmarks.speed.rig import TOPICS, UNPACED, Rig, broker_rig
from benchmarks.speed.rows import FAST, Figure
from bridge.model import limits
from bridge.model.status import OUTCOMES
from bridge.mqtt.connection import connect

LAYERS, RECORDED_LAYERS = 500, 20
SWEEP_PASSES = 10
SMALL_ITERATIONS = 10
_SMALL, _LARGE = "board0", "board1"
_ALONE_JOBS = 9
_PATIENCE_S = 900


async def _small_job_s(rig: Rig) -> float:
    began = time.monotonic()
    result = await rig.client.board(_SMALL).profile(iterations=SMALL_ITERATIONS)
    require(result.valid, f"a result is not valid: {result.findings}")
    return time.monotonic() - began


async def _ask_large(rig: Rig, command: str, fields: dict[str, Any]) -> None:
    """Until the job's outcome. Reading its result here would hold up the small jobs' client."""
    topics = TOPICS.board(_LARGE)
    async with connect(rig.broker) as connection, asyncio.timeout(_PATIENCE_S):
        await connection.subscribe(topics.job("large"))
        await connection.publish(topics.command(command), json.dumps(fields).encode())
        while (status := json.loads((await connection.receive()).payload))[
            "status"
        ] not in OUTCOMES:
            continue
    require(status["status"] == "done" and status["valid"], f"the large job ended as {status}")


async def _dropped(rig: Rig) -> int:
    async with connect(rig.broker) as connection:
        await connection.subscribe(TOPICS.state)
        return int(json.loads((await connection.receive()).payload).get("dropped", 0))


async def _beside(name: str, layers: int, command: str, **fields: Any) -> AsyncIterator[Figure]:
    # The events are over a gigabyte of JSON. The broker takes them all, and nobody subscribes.
    async with broker_rig(listening=False) as rig:
        rig.boot_boards(1, FAST)
        rig.boot_boards(1, UNPACED, layers, own_inferences=command == "start")
        await rig.start_daemon(FAST)
        alone_s = median([await _small_job_s(rig) for _ in range(_ALONE_JOBS)])
        steps = {
            name: (command, {"id": "large", "timeout_s": _PATIENCE_S, **fields}),
            "its replay": ("fetch", {"id": "again", "job": "large", "events": True}),
        }
        for step, order in steps.items():
            began, times = time.monotonic(), []
            large = asyncio.create_task(_ask_large(rig, *order))
            while not large.done():
                times.append(await _small_job_s(rig))
            await large
            detail = (
                f"the slowest of {len(times)} in {time.monotonic() - began:.0f} s "
                f"{max(times):.2f} s, their median {median(times):.2f} s; alone {alone_s:.2f} s"
            )
            yield Figure(f"Beside {step}", detail, max(times) / alone_s, "at most", 2)
        peak_mb, dropped = rig.daemon_mb(peak=True), await _dropped(rig)
        events = (await rig.client.board(_LARGE).fetch("large")).event_count
        require(events > 0.99 * limits.LAYER_EVENTS_PER_JOB, f"it had only {events:,} events")
        detail = f"at its peak, for {events:,} events; {dropped:,} messages dropped"
        yield Figure(f"{name.capitalize()}, memory", detail, peak_mb, "at most", 300, " MB")


def large_profile() -> AsyncIterator[Figure]:
    iterations = limits.LAYER_EVENTS_PER_JOB // LAYERS
    return _beside("a large profile", LAYERS, "profile", iterations=iterations)


def large_sweep() -> AsyncIterator[Figure]:
    iterations = limits.LAYER_EVENTS_PER_JOB // LAYERS // SWEEP_PASSES
    return _beside("a large sweep", LAYERS, "characterize", iterations=iterations)


def large_recording() -> AsyncIterator[Figure]:
    return _beside("a long recording", RECORDED_LAYERS, "start")


ROWS = {row.__name__: row for row in (large_profile, large_sweep, large_recording)}
