"""The guest as its operator sees it: commands, the unit, its config and its journal."""

import json
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from bridge.client import BlockingClient
from bridge.sim import Board, Settings
from tests.system.gadget import NEURALSPOT_IDS

CONFIG = Path("/etc/pmu-bridge/pmu-bridge.toml")
SHIPPED = Path("/share/source/systemd")
LINKS = ("serial", "usb")
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
PATIENCE_S = 90  # emulation is slow


class Entry(NamedTuple):
    time: float  # on the clock of time.monotonic
    priority: int
    message: str


def run(*arguments, check=True):
    done = subprocess.run(arguments, text=True, capture_output=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def systemctl(verb, check=True):
    return run("systemctl", verb, "pmu-bridge", check=check)


def unit(key):
    return run("systemctl", "show", "pmu-bridge", "-P", key).stdout.strip()


def journal(since, containing=""):
    lines = run("journalctl", "-b", "-u", "pmu-bridge", "-ojson", "-n200").stdout.splitlines()
    entries = [
        Entry(int(each["__MONOTONIC_TIMESTAMP"]) / 1e6, int(each["PRIORITY"]), each["MESSAGE"])
        for each in map(json.loads, lines)
    ]
    return [each for each in entries if each.time >= since and containing in each.message]


def until(condition, pause_s=0.5):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause_s)
    return value


def installed(script):
    """The start of a command that runs a script of this folder, from where the unit can see it."""
    return ["/usr/bin/python3", shutil.copy(Path(__file__).with_name(script), "/usr/local/bin")]


def rule(link, **keys):
    """A [[discover]] rule for the gadgets."""
    keys = {"usb": NEURALSPOT_IDS, "link": link} | keys
    return "[[discover]]\n" + "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)


def configure(text):
    if CONFIG.read_text() != text:
        began = time.monotonic()
        CONFIG.write_text(text)
        systemctl("reload")
        until(lambda: journal(began, "reloaded"))


def client(broker=None):
    return BlockingClient(broker, wait_s=PATIENCE_S, patience_s=PATIENCE_S)


def is_online(name, port=None, broker=None):
    return any(
        each.name == name and each.online and port in (None, each.port)
        for each in client(broker).boards()
    )


def new_board(uid, **settings):
    return Board(Settings(uid=uid, jitter=0, **settings))


def plug(gadget, board, link):
    """Returns once the daemon has the board."""
    gadget.plug(board, link)
    until(lambda: gadget.tty and is_online(gadget.name, gadget.port))


def unplug(gadget):
    gadget.unplug()
    until(lambda: not is_online(gadget.name))


def assert_as_counted(result, board):
    assert result.valid, result.findings
    assert result.board.uid == board.settings.uid
    assert [layer.cycles for layer in result.layers] == board.counted("cycles")
    assert result.total.counters
    for event in result.total.counters:
        assert [layer.counters[event] for layer in result.layers] == board.counted(event), event


def assert_measures(gadget, broker=None):
    assert_as_counted(client(broker).board(gadget.name).profile(iterations=2), gadget.board)
