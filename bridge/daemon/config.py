"""The daemon's settings, from a TOML file and from flags."""

import os
import re
import socket
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from bridge.drivers.base import SILENCE_S
from bridge.model import limits
from bridge.model.errors import UsageError
from bridge.model.parsing import convert
from bridge.mqtt.address import Broker, MqttVersion
from bridge.mqtt.topics import DEFAULT_PREFIX, check_prefix

DEFAULT_BAUD = 115_200

_Seconds = Annotated[float, Meta(gt=0, le=limits.TIMEOUT_S)]


class BoardConfig(msgspec.Struct, frozen=True):
    port: Annotated[str, Meta(min_length=1)]
    baud: Annotated[int, Meta(gt=0, le=100_000_000)] = DEFAULT_BAUD


class Timing(msgspec.Struct, kw_only=True, frozen=True):
    offline_grace_s: _Seconds = 20  # how long a job waits for an offline board
    heartbeat_s: _Seconds = 3  # how often an idle board is asked who it is
    patience_s: _Seconds = SILENCE_S  # how long it may take to answer
    retry_s: _Seconds = 0.5  # the pause between attempts to open a port


@dataclass(frozen=True, kw_only=True)
class Config:
    name: str
    boards: Mapping[str, BoardConfig]
    state_dir: Path
    broker: Broker | None = None  # None: start the embedded one
    prefix: str = DEFAULT_PREFIX
    timing: Timing = Timing()  # noqa: RUF009 (frozen)


class _File(msgspec.Struct, kw_only=True):
    name: str | None = None
    broker: str | None = None
    mqtt_version: MqttVersion = "auto"
    prefix: str = DEFAULT_PREFIX
    state_dir: str | None = None
    timing: dict[str, Any] = {}
    boards: dict[str, Any] = {}


def load_config(
    path: Path | None,
    *,
    name: str | None = None,
    boards: Mapping[str, str] | None = None,
    broker: str | None = None,
    state_dir: Path | None = None,
) -> Config:
    """The arguments override the file. `boards` maps names to ports, and adds to the file's."""
    try:
        file = convert(_read(path) if path else {}, _File, noun="key")
        timing = convert(file.timing, Timing, noun="key", within="timing.")
        known = {each: _board(each, table) for each, table in file.boards.items()}
    except UsageError as error:
        raise UsageError("bad_config", f"{path}: {error}") from None
    for each, port in (boards or {}).items():
        baud = known[each].baud if each in known else DEFAULT_BAUD
        known[each] = _board(each, {"port": port, "baud": baud})
    _check_boards(known)
    name = file.name if name is None else name
    name = _check_name("bridge", _host_name() if name is None else name)
    if state_dir is None and path and file.state_dir:
        state_dir = path.parent / Path(file.state_dir).expanduser()
    url = broker or file.broker
    return Config(
        name=name,
        boards=known,
        state_dir=state_dir or _state_home() / "pmu-bridge" / name,
        broker=Broker.parse(url, file.mqtt_version) if url else None,
        prefix=check_prefix(file.prefix),
        timing=timing,
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError("bad_config", f"It cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError("bad_config", "It is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError("bad_config", f"It is not valid TOML: {error}.") from None


def _board(name: str, table: object) -> BoardConfig:
    _check_name("board", name)
    if not isinstance(table, dict):
        raise UsageError(
            "bad_config", f"`boards.{name}` must be a table: [boards.NAME], then port = ..."
        )
    return convert(table, BoardConfig, noun="key", within=f"boards.{name}.")


def _check_boards(boards: Mapping[str, BoardConfig]) -> None:
    if not boards:
        raise UsageError(
            "bad_config",
            "There is no board to serve. Give --board NAME=PORT, or a config file with a "
            "[boards.NAME] table.",
        )
    owners: dict[str, str] = {}
    for name, board in boards.items():
        if (owner := owners.setdefault(board.port, name)) != name:
            raise UsageError(
                "bad_config", f"The boards {owner} and {name} both have the port {board.port}."
            )


def _check_name(what: str, name: str) -> str:
    if not limits.is_name(name):
        raise UsageError("bad_config", f"The {what} name {name!r} must be {limits.NAME_RULE}.")
    return name


def _host_name() -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname().partition(".")[0])[:64]


def _state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
