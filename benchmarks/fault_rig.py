"""What the fault run breaks: simulated boards, a daemon process, its broker and a subscriber."""

import asyncio
import json
import shutil
import signal
import socket
import sys
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bridge.mqtt.address import LOOPBACK, Broker
from bridge.sim import Board, Faults, Measured, Settings, simulated_board

BIT_ERRORS = 1e-4
FLOOD_LINES_PER_S = 27_000
SPARE_PORTS = 2  # only a discovery rule names these
_STOP_S = 20


class Witnessed(NamedTuple):
    """One inference, as the chip itself measured it."""

    board: str
    run: int  # on this chip. A warm-up begins one, as does a recording that counts from anew
    rows: list[list[int]]
    events: tuple[int, ...]


Truth = dict[frozenset[int], list[Witnessed]]  # by the events that were counted


class Chip:
    """A board that can be moved from port to port. No two have a layer table or cycles alike."""

    def __init__(self, number: int, seed: int, truth: Truth, faults: Faults) -> None:
        self.name, self.uid = f"board{number}", f"c0de{number:04x}"
        self.port: Path | None = None
        self.lock = asyncio.Lock()  # one fault at a time
        self._number, self._seed, self._truth = number, seed, truth
        self._faults = replace(faults, bit_errors=BIT_ERRORS, long_layer=2**24 + number)
        self._plugs = self._runs = 0
        self._plug = AsyncExitStack()
        self._stepped = asyncio.Event()

    async def plug(self, port: Path) -> None:
        self._plugs += 1
        settings = Settings(
            uid=self.uid,
            layers=2 + self._number,
            seed=hash((self._seed, self._number, self._plugs)) % 2**64,
            jitter=1000,  # so that no two inferences are alike either
            pause_ms=10,
            faults=self._faults,
        )
        self.port = port
        self.board = await self._plug.enter_async_context(simulated_board(port, settings))
        self._record(self.board)

    async def unplug(self) -> Path | None:
        await self._plug.aclose()
        port, self.port = self.port, None
        return port

    async def in_mid_job(self, patience_s: float) -> None:
        self._stepped.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stepped.wait(), patience_s)

    def _record(self, board: Board) -> None:
        step = board.step
        latest: Measured | None = None

        def recorded_step() -> bytes:
            nonlocal latest
            own, sent = board.recording, step()
            if board.history and board.history[-1] is not latest:
                former, latest = latest, board.history[-1]
                held, events = latest
                self._runs += own and (not former or held.inference <= former.held.inference)
                if events:
                    seen = Witnessed(self.name, self._runs, held.rows.tolist(), events)
                    self._truth[frozenset(events)].append(seen)
            else:
                self._runs += not own
            self._stepped.set()
            return sent

        board.step = recorded_step  # type: ignore[method-assign]


class Service:
    def __init__(self, log: Path, *command: str | Path) -> None:
        self.lock = asyncio.Lock()
        self.log = log
        self.surprises: list[str] = []
        self._command = command
        self._process: asyncio.subprocess.Process | None = None

    @property
    def proc(self) -> Path:
        assert self._process
        return Path("/proc", str(self._process.pid))

    async def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *self._command, stdout=log, stderr=log
            )

    def send(self, how: signal.Signals) -> None:
        assert self._process
        self._process.send_signal(how)

    async def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if (process := self._process) is None:
            return
        if process.returncode is None:
            process.send_signal(how)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _STOP_S)
        if process.returncode != (0 if how == signal.SIGTERM else -how):
            self.surprises.append(f"{self.log.stem} met {how.name} with {process.returncode}")
        if process.returncode is None:
            process.kill()
            await process.wait()
        self._process = None


class Rig:
    """The first chip floods its port. The last one only records."""

    def __init__(self, folder: Path, boards: int, seed: int, built_in: bool) -> None:
        self.truth: Truth = defaultdict(list)
        faults = [Faults(flood=FLOOD_LINES_PER_S), *[Faults()] * boards]
        self.chips = [Chip(number, seed, self.truth, each) for number, each in enumerate(faults)]
        *self.measuring, self.recorder = self.chips
        self.built_in = built_in
        self.free_ports = [folder / f"tty{number}" for number in range(len(faults) + SPARE_PORTS)]
        self.state_dir = folder / "state"
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            self.address = Broker(LOOPBACK, probe.getsockname()[1])
        mosquitto = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if mosquitto is None:
            sys.exit("The fault run needs Mosquitto: sudo apt install mosquitto")
        (folder / "mosquitto.conf").write_text(
            f"listener {self.address.port} {LOOPBACK}\nallow_anonymous true\nset_tcp_nodelay true\n"
        )
        (folder / "rack.toml").write_text(self._config(folder))
        self.broker = Service(folder / "broker.log", mosquitto, "-c", folder / "mosquitto.conf")
        serve = sys.executable, "-m", "bridge", "serve", "-c", str(folder / "rack.toml")
        self.daemon = Service(folder / "daemon.log", *serve)
        watch = "watch", "--samples", "--json", "--broker", self.address.url
        self.watcher = Service(folder / "watcher.log", sys.executable, "-m", "bridge", *watch)

    async def start(self) -> None:
        for chip in self.chips:
            await chip.plug(self.free_ports.pop(0))
        if not self.built_in:
            await self.broker.start()
        await self.daemon.start()

    async def stop(self) -> None:
        await self.watcher.stop()
        await self.daemon.stop()
        await self.broker.stop()
        for chip in self.chips:
            await chip.unplug()

    def resident_kb(self) -> int:
        return int((self.daemon.proc / "status").read_text().split("VmRSS:")[1].split()[0])

    def descriptors(self) -> int:
        return len(list((self.daemon.proc / "fd").iterdir()))

    def _config(self, folder: Path) -> str:
        """The default timing. Half of the names are pinned to a chip id, and half are learnt."""
        lines = ['name = "rack"', 'state_dir = "state"']
        lines += [
            f"embedded_broker = '{LOOPBACK}:{self.address.port}'"
            if self.built_in
            else f'broker = "{self.address.url}"'
        ]
        lines += ["[[discover]]", f"path = {json.dumps(str(folder / 'tty*'))}"]
        for number, chip in enumerate(self.chips):
            port = json.dumps(str(self.free_ports[number]))
            lines += [f"[boards.{chip.name}]", f"port = {port}"]
            lines += [f'uid = "{chip.uid}"'] * (number % 2)
        return "\n".join(lines)
