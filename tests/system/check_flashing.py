"""The sample config's own flash and reset commands, inside the unit's sandbox."""

import json
import random
import re
import tomllib
import zipfile
from pathlib import Path

import pytest

from bridge.model.errors import BridgeError
from tests.support.flasher import boot_with, build_id
from tests.system import machine
from tests.system.machine import CONFIG, client, installed, journal, new_board, plug, run, until
from tests.system.probe import Probe, Target

SAMPLES = machine.SHIPPED.with_name("configs")
ADDRESS = 0x410000
IMAGE = random.Random(0).randbytes(3001)
# In place of Ambiq's pack.
PACK = f"""<package><vendor>Test</vendor><name>Test</name>
<releases><release version="1.0.0"/></releases>
<devices><family Dfamily="Test" Dvendor="Test:0"><processor Dcore="Cortex-M4"/>
<device Dname="AP510NFA-CBR">
<debug __ap="0"/>
<memory name="RAM" access="rwx" start="{ADDRESS}" size="0x10000" default="1" startup="1"/>
</device></family></devices></package>"""


def sample(key, program):
    text = re.sub(r"(?m)^# ?", "", (SAMPLES / "pmu-bridge.toml").read_text())
    [line] = re.findall(rf'(?m)^{key} = \["{program}"[^]]*]', text)
    return tomllib.loads(line)[key]


def configure(**commands):
    machine.configure(machine.rule("usb", reset_timeout_s=240, flash_timeout_s=240, **commands))


@pytest.fixture(scope="session")
def only_probe(gadgets):
    return Probe(len(gadgets))


@pytest.fixture
def probe(only_probe):
    yield only_probe
    only_probe.unplug()
    until(lambda: not hidraw())


def hidraw():
    return next(Path("/dev").glob("hidraw*"), None)


def attach(probe, target):
    probe.plug(target)
    until(hidraw)
    run("udevadm", "settle")


def test_pyocd_flashes_and_resets_and_does_not_wait_for_a_probe(fast, probe, monkeypatch, tmp_path):
    def boot():
        fast.unplug()
        boot_with(monkeypatch, build_id(target.memory(ADDRESS, len(IMAGE))))
        fast.plug(new_board("a1"), "usb")

    flash = sample("flash", "pyocd")
    with zipfile.ZipFile(flash[flash.index("--pack") + 1], "w") as pack:
        pack.writestr("Test.pdsc", PACK)
    configure(flash=flash, reset=sample("reset", "pyocd"))
    plug(fast, new_board("a1"), "usb")
    board = client().board(fast.name)
    with pytest.raises(BridgeError, match=r"pyocd exited with 1.*No target device"):
        board.flash(IMAGE)

    attach(probe, target := Target(boot))
    (image := tmp_path / "app.bin").write_bytes(IMAGE)
    said = json.loads(run("pmu-bridge", "flash", fast.name, image, "--json").stdout)
    assert (said["evidence"], said["firmware"]) == ("image", build_id(IMAGE))
    before = fast.board
    board.reset()
    assert fast.board is not before
    machine.assert_measures(fast)


def test_a_flasher_has_what_j_link_needs_and_must_still_give_evidence(fast, probe, began):
    """J-Link's software is not free to install, so a stand-in takes its arguments."""
    flash, reset = (
        [*installed("stand_in_flasher.py"), *sample(key, "JLinkExe")[1:]]
        for key in ("flash", "reset")
    )
    configure(flash=flash, reset=reset)
    plug(fast, new_board("a1"), "usb")
    attach(probe, Target(None))
    board = client().board(fast.name)
    with pytest.raises(BridgeError) as failure:
        board.flash(IMAGE)
    assert failure.value.code == "not_flashed", failure.value.message
    until(lambda: journal(began, f"Read {len(IMAGE)} bytes for {ADDRESS:#x}"))
    board.reset()
    for script in (*SAMPLES.glob("*.jlink"), SAMPLES / "pyocd.yaml"):
        assert CONFIG.with_name(script.name).read_text() == script.read_text()


@pytest.fixture
def uhubctl():
    """Only for now: the other checks show that the daemon needs no libusb from the system."""
    run("dpkg", "--install", *Path("/share/debs").glob("*.deb"))
    yield
    run("dpkg", "--purge", "uhubctl", "libusb-1.0-0")


@pytest.mark.usefixtures("uhubctl")
def test_an_upgrade_keeps_all_and_with_hubs_lets_uhubctl_cycle_a_port(fast, slow, began):
    command = sample("reset", "uhubctl")
    for flag, value in zip(("--location", "--ports"), slow.usb_path.split("-"), strict=True):
        command[command.index(flag) + 1] = value
    configure(reset=command)
    plug(fast, new_board("a1"), "usb")
    plug(slow, new_board("b2", layers=7), "usb")
    result = client().board(fast.name).profile(iterations=2)
    with pytest.raises(BridgeError, match="uhubctl exited with 1"):
        client().board(slow.name).reset()

    config, pid = CONFIG.read_text(), machine.unit("MainPID")
    script = CONFIG.with_name("apollo4p.jlink")
    shipped = script.read_text()
    script.write_text(edited := "Sleep 1\n" + shipped)
    # Python's part takes minutes under emulation, so run.sh does it twice at the host's speed.
    run("mount", "--bind", "/bin/true", pip := "/opt/pmu-bridge/bin/pip")
    try:
        run("env", "PYTHON=true", machine.SHIPPED / "install.sh", "--hubs")
        assert (CONFIG.read_text(), script.read_text()) == (config, edited)
    finally:
        run("umount", pip)
        script.write_text(shipped)
    assert machine.unit("MainPID") != pid
    until(lambda: machine.is_online(fast.name) and machine.is_online(slow.name))
    assert client().board(fast.name).fetch(result.id) == result

    before = fast.reboots, slow.reboots
    client().board(slow.name).reset()
    until(lambda: slow.reboots > before[1])
    machine.assert_measures(slow)
    assert fast.reboots == before[0]
    assert not journal(began, "Failed to")
