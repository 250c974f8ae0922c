"""The operator's commands work inside the unit's sandbox."""

from bridge.sim import Faults
from tests.system import machine
from tests.system.machine import installed, journal, new_board, plug, run, until


def test_reset_reaches_its_own_board_and_no_other(link, fast, slow, began):
    machine.configure(machine.rule(link, reset=[*installed("usb_reset.py"), "{usb_path}"]))
    plug(fast, new_board("a1"), link)
    plug(slow, new_board("b2", layers=7), link)
    before = fast.reboots, slow.reboots
    run("pmu-bridge", "reset", slow.name)
    assert (fast.reboots, slow.reboots) == (before[0], before[1] + 1)
    [said] = until(lambda: journal(began, "who can write"))
    assert said.message.endswith(
        f"Reset {slow.usb_path} as pmu-bridge, who can write /var/lib/pmu-bridge"
    )
    machine.assert_measures(slow)


def test_a_hung_board_is_reset_unasked(link, fast):
    machine.configure(machine.rule(link, reset=[*installed("usb_reset.py"), "{usb_path}"]))
    plug(fast, new_board("a1", faults=Faults(hang_after=1)), link)
    before = fast.reboots
    assert run("pmu-bridge", "profile", fast.name, "--timeout", "5", check=False).returncode
    until(lambda: fast.reboots > before)
    machine.assert_measures(fast)
