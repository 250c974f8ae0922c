"""The installed service measures USB boards, and keeps them through replugs."""

import time
from pathlib import Path

import pytest

from bridge.model.errors import BridgeError
from tests.system import machine
from tests.system.machine import client, journal, new_board, plug, run, unit, unplug, until

# More than Python's pool of threads can grow by here, so that a leak at each one shows.
REPLUGS = 7


@pytest.fixture(autouse=True)
def discovering(link):
    shipped = (machine.SHIPPED / "pmu-bridge.toml").read_text()
    machine.configure(shipped if link == "serial" else machine.rule(link))


def processor_share():
    used, start = int(unit("CPUUsageNSec")), time.monotonic_ns()
    time.sleep(4)
    return (int(unit("CPUUsageNSec")) - used) / (time.monotonic_ns() - start)


def test_two_boards_with_one_usb_serial_are_characterized(link, fast, slow):
    plug(fast, new_board("a1"), link)
    plug(slow, new_board("b2", layers=7), link)
    for gadget in (fast, slow):
        result = client().board(gadget.name).characterize(iterations=2, warmup=1)
        machine.assert_as_counted(result, gadget.board)
        print(f"{gadget.port}: {len(result.total.counters)} events in {result.duration_ms} ms")
    assert not any(each.link.damaged_frames for each in client().boards())


def test_names_follow_boards_that_swap_ports(link, fast, slow):
    boards = [new_board("a1"), new_board("b2", layers=7)]
    for order in (boards, boards[::-1]):
        for gadget, board in zip((fast, slow), order, strict=True):
            plug(gadget, board, link)
        for gadget in (fast, slow):
            machine.assert_measures(gadget)
        for gadget in (fast, slow):
            unplug(gadget)


def test_an_unplug_fails_the_running_job_and_no_other(link, fast, slow):
    plug(fast, new_board("a1"), link)
    plug(slow, new_board("b2", layers=7), link)
    began = time.monotonic()  # only now has the daemon surely logged the last check's unplugs

    def pull_the_cable(status):
        if status.progress and status.progress.done:
            fast.unplug()

    with pytest.raises(BridgeError) as failure:
        client().board(fast.name).profile(iterations=10_000, on_progress=pull_the_cable)
    assert failure.value.code == "link_lost"
    machine.assert_measures(slow)
    print(f"With a board missing, the daemon uses {(share := processor_share()):.0%} of a core.")
    assert share < 0.5
    plug(fast, fast.board, link)
    machine.assert_measures(fast)
    assert len(journal(began, f"{fast.name}: Offline")) == 1
    assert not journal(began, f"{slow.name}: Offline")


def test_a_slow_udev_is_not_mistaken_for_a_missing_permission(link, fast, began):
    run("udevadm", "control", "--stop-exec-queue")
    try:
        fast.plug(new_board("a1"), link)
        until(lambda: fast.tty, pause_s=0.01)
        time.sleep(0.7)  # longer than a scan takes to come round
    finally:
        run("udevadm", "control", "--start-exec-queue")
    machine.assert_measures(fast)
    assert not journal(began, "No permission")


def test_replugs_leak_nothing(link, fast):
    plug(fast, new_board("a1"), link)
    process = Path("/proc", unit("MainPID"))

    def count(kind):
        return len(list((process / kind).iterdir()))

    descriptors, threads = count("fd"), count("task")
    delays = []
    for number in range(REPLUGS):
        if number % 2:
            fast.unplug()  # and back before the next scan
            until(lambda: not fast.tty, pause_s=0.01)
        else:
            unplug(fast)
        fast.plug(fast.board, link)
        until(lambda: fast.tty, pause_s=0.01)
        appeared = time.monotonic()
        until(lambda: fast.heard)
        [online] = until(lambda since=appeared: journal(since, f"{fast.name}: Online"))
        delays.append(online.time - appeared)
    machine.assert_measures(fast)
    print("Seconds until back:", *(f"{each:.1f}" for each in delays))
    until(lambda: count("fd") <= descriptors)
    print(f"Descriptors {descriptors}, then {count('fd')}; threads {threads}, then {count('task')}")
    assert count("task") < threads + REPLUGS - 1
    assert process.name == unit("MainPID")
