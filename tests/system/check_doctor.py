"""The udev rules and `doctor`, with real device nodes and ModemManager running."""

import json

import pytest

from tests.system import machine
from tests.system.machine import AS_NOBODY, CONFIG, new_board, plug, run, until


def doctor(*options, user=()):
    said = run(*user, "pmu-bridge", "doctor", "--json", *options, check=False).stdout
    return {each["name"]: (each["status"], each["detail"]) for each in json.loads(said)}


def test_doctor_knows_the_daemon_and_a_missing_group(link, fast):
    machine.configure(machine.rule(link))
    plug(fast, new_board("a1"), link)
    status, detail = doctor("-c", CONFIG)[fast.port]
    assert status == "pass"
    assert f"in use by pmu-bridge (pid {machine.unit('MainPID')})" in detail
    status, detail = doctor("-c", CONFIG, user=AS_NOBODY)[fast.port]
    assert status == "fail"
    assert f"usermod -aG {'plugdev' if link == 'usb' else 'dialout'} nobody" in detail


@pytest.fixture
def modem_manager():
    run("systemctl", "start", "ModemManager")
    yield
    run("systemctl", "stop", "ModemManager")


@pytest.mark.usefixtures("modem_manager")
def test_modem_manager_is_told_to_keep_off(fast, slow):
    fast.plug(None, "serial", "cafe:4012")
    slow.plug(None, "serial", "1209:0001")  # ids that the udev rules do not have
    until(lambda: fast.tty and slow.tty)
    run("udevadm", "settle")
    for device in (fast.tty, f"/sys/bus/usb/devices/{fast.usb_path}"):
        assert "ID_MM_DEVICE_IGNORE=1" in run("udevadm", "info", device).stdout
    found = doctor()
    assert found[fast.tty][0] == "pass"
    assert found[slow.tty][0] == "warn"
    assert "ModemManager" in found[slow.tty][1]
