"""A whole board, bytes in and bytes out, with no I/O or clock."""

from collections.abc import Sequence

from bridge.sim.agent import Agent
from bridge.sim.chip import Chip, Measured
from bridge.sim.line import Line
from bridge.sim.settings import Settings

DEFAULTS = Settings()


class Board:
    def __init__(self, settings: Settings = DEFAULTS) -> None:
        self.settings = settings
        self.dropped_bytes = 0  # sent while nobody was reading the port
        self._chip = Chip(settings)
        self._line = Line(settings.faults, settings.seed)
        self._agent: Agent | None = Agent(self._chip)  # None while it hangs
        self._reset_after = settings.faults.reset_after
        self._hang_after = settings.faults.hang_after

    @property
    def busy(self) -> bool:
        """Whether `step` has an inference to run."""
        return self._agent is not None and self._agent.busy

    def receive(self, data: bytes) -> bytes:
        requests = self._line.to_board(data)
        agent = self._agent
        replies = [reply for each in requests for reply in agent.answer(each)] if agent else []
        return self._line.echo(data) + self._line.to_host(replies)

    def step(self) -> bytes:
        """Runs one inference and returns what the board then sends."""
        if self._agent is None or not self._agent.busy:
            return b""
        if self.inferences == self._reset_after:
            self._reset_after = None
            self.reset()
            return b""
        if self.inferences == self._hang_after:
            self._hang_after = self._agent = None
            return b""
        return self._line.to_host(self._agent.step())

    def reset(self) -> None:
        """Reboots, silently: the session and its snapshots are gone."""
        self._chip.since_boot = 0
        self._agent = Agent(self._chip)

    @property
    def inferences(self) -> int:
        """How many have run, warm-ups and earlier boots included."""
        return self._chip.inferences

    @property
    def inference_seconds(self) -> float:
        """The simulated time of the latest inference."""
        return self._chip.seconds

    @property
    def history(self) -> Sequence[Measured]:
        """The latest measured snapshots, oldest first, earlier boots included."""
        return self._chip.history

    def counted(self, event_name: str) -> list[int]:
        """An event's or "cycles"' count in each layer event of the latest inference.

        These are the true counts: without noise, wraps or the limit of `capacity`.
        """
        return self._chip.counted(event_name)
