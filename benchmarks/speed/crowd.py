"""The rows for a loud neighbour, many calls at once, and many bridges."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from statistics import median

import msgspec
from msgspec.structs import replace

from benchmarks.speed.checks import require
from benchmarks.speed.rig import TOPICS, UNPACED, Board, Rig, broker_rig, daemon_rig, pty, until
from benchmarks.speed.rows import Figure
from bridge.client import Client
from bridge.model.status import OUTCOMES, BoardState, BridgeState
from bridge.mqtt.connection import connect
from bridge.mqtt.topics import ANY, Topics

FLOODS = (
    *("agent lines", "agent garbage", "agent telemetry"),
    *("console lines", "console garbage", "console tables"),
)
CALLS = 64
BRIDGES, BOARDS_EACH = 20, 50
_REPEATS = 3
_JOBS = 5
_LEAD_S = 1.0


async def _job_s(rig: Rig) -> float:
    times = []
    for _ in range(_JOBS):
        began = time.monotonic()
        result = await rig.client.board("board0").characterize(iterations=50)
        times.append(time.monotonic() - began)
        require(result.valid, f"a result is not valid: {result.findings}")
    return median(times)


async def flood() -> AsyncIterator[Figure]:
    async with broker_rig() as rig:
        rig.boot_boards(1, UNPACED)
        ends = []
        for name in ("agent", "console"):
            end, port = rig.stack.enter_context(pty())
            os.set_blocking(end, False)
            ends.append(end)
            rig.boards.append(Board(name, port, 0, rig.folder, protocol=name))
        program = sys.executable, "-m", "benchmarks.speed.flooder"
        orders = rig.start(*program, *ends, pass_fds=ends, stdin=subprocess.PIPE, bufsize=0).stdin
        await rig.start_daemon(UNPACED)
        await rig.client.board("board0").characterize()
        alone_s = await _job_s(rig)
        for kind in FLOODS:
            orders.write(f"{kind}\n".encode())
            await asyncio.sleep(_LEAD_S)
            beside_s = await _job_s(rig)
            detail = f"{beside_s:.2f} s; alone {alone_s:.2f} s"
            yield Figure(f"Beside {kind}", detail, beside_s / alone_s, "at most", 1.5)
        logged = (rig.folder / "daemon.log").read_text().splitlines()
        loud = sum("agent:" in line or "console" in line for line in logged)
        yield Figure("Floods, in the journal", "in all", loud, "at most", 20, " lines")


async def _plain_calls_s(rig: Rig, job: str) -> float:
    """`mosquitto_sub` takes what a client takes, and nothing reads the results."""
    every, heard = TOPICS.board(ANY), rig.folder / job
    filters = every.reply(job), every.job(job), f"{every.result(job)}/#", job
    async with connect(rig.broker) as connection:
        await connection.publish(job, b"ready", retain=True)
        with heard.open("wb") as file:
            listener = rig.start(
                *("mosquitto_sub", "-h", rig.broker.host, "-p", rig.broker.port, "-q", 1),
                *("--nodelay", "-F", "%U %t %p", *(w for f in filters for w in ("-t", f))),
                stdout=file,
            )
        await until("the subscriber", lambda: heard.stat().st_size)
        command = json.dumps({"id": job}).encode()
        topics = [TOPICS.board(board.name).command("profile") for board in rig.boards]
        began = time.time()
        await asyncio.gather(*(connection.publish(topic, command) for topic in topics))
        ended: list[float] = []
        with heard.open("rb") as file:
            rest = b""

            def all_ended() -> bool:
                nonlocal rest
                *lines, rest = (rest + file.read()).split(b"\n")
                for at, topic, payload in (line.split(b" ", 2) for line in lines):
                    if b"/jobs/" in topic and (status := json.loads(payload)["status"]) in OUTCOMES:
                        require(status == "done", "a plain client's job failed")
                        ended.append(float(at))
                return len(ended) == len(topics)

            await until("the outcomes", all_ended)
        listener.kill()
    return max(ended) - began


async def _client_calls_s(rig: Rig) -> float:
    async with Client(rig.broker) as client:
        began = time.monotonic()
        results = await asyncio.gather(*(client.board(each.name).profile() for each in rig.boards))
        require(all(each.valid for each in results), "a result is not valid")
        return time.monotonic() - began


async def calls() -> AsyncIterator[Figure]:
    async with daemon_rig(CALLS, UNPACED) as rig:
        await rig.client.__aexit__()  # it would only add load
        await _plain_calls_s(rig, "warm-up")
        pairs = [
            (await _client_calls_s(rig), await _plain_calls_s(rig, f"plain{number}"))
            for number in range(_REPEATS)
        ]
        ours_s, plain_s = map(median, zip(*pairs, strict=True))
        detail = f"{ours_s:.2f} s; a plain client {plain_s:.2f} s"
        yield Figure(f"{CALLS} calls, slower", detail, ours_s / plain_s, "at most", 1.2)


async def _copy_bridge(rig: Rig, names: list[str], count: int) -> None:
    """Retains what `count` busy boards of each bridge would: copies of the real board's state."""
    async with connect(rig.broker) as connection:
        await connection.subscribe(TOPICS.board("board0").state)
        state = msgspec.json.decode((await connection.receive()).payload, type=BoardState)
        boards = [f"board{number}" for number in range(count)]
        bridge = BridgeState(online=True, version="", start_id=state.start_id, boards=boards)
        busy = msgspec.json.encode(replace(state, running="another"))
        for topics in map(Topics, names):
            await connection.publish(topics.state, msgspec.json.encode(bridge), retain=True)
            states = (topics.board(board).state for board in boards)
            await asyncio.gather(*(connection.publish(each, busy, retain=True) for each in states))


def _command_s(rig: Rig, *words: str) -> tuple[float, str]:
    command = [sys.executable, "-m", "bridge", *words, "--broker", rig.broker.url]
    times = []
    for _ in range(_REPEATS):
        began = time.monotonic()
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times.append(time.monotonic() - began)
    return median(times), printed


async def bridges() -> AsyncIterator[Figure]:
    async with daemon_rig(BOARDS_EACH, UNPACED) as rig:
        await rig.client.__aexit__()
        commands = {"boards": ["boards"], "--any": ["profile", "--any", "protocol=agent"]}
        one = {name: _command_s(rig, *words)[0] for name, words in commands.items()}
        await _copy_bridge(rig, [f"rack{n}" for n in range(BRIDGES - 1)], BOARDS_EACH)
        for name, words in commands.items():
            # Only the real bridge has idle boards, and only they would answer.
            many_s, printed = _command_s(rig, *words)
            if name == "boards":
                listed = printed.count("/board")
                require(listed == BRIDGES * BOARDS_EACH, f"{listed} boards are listed")
                require("offline" not in printed, "a board is listed as offline")
            detail = f"{many_s:.2f} s; with one bridge {one[name]:.2f} s"
            yield Figure(f"{BRIDGES} bridges, {name}", detail, many_s / one[name], "at most", 2)


ROWS = {row.__name__: row for row in (flood, calls, bridges)}
