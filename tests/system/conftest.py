"""Fixtures of the checks. These change the machine they run on, so only run.sh collects them."""

import os
import time

import pytest

from tests.system import machine
from tests.system.gadget import Gadget


@pytest.fixture(scope="session", autouse=True)
def only_in_the_guest():
    if not os.environ.get("PMU_BRIDGE_IN_GUEST"):
        pytest.skip("Run `make test-system`.")


@pytest.fixture(scope="session")
def gadgets():
    machine.run("modprobe", "dummy_hcd", "num=2")
    machine.run("modprobe", "libcomposite")
    machine.until(lambda: os.path.ismount("/sys/kernel/config"))
    return Gadget(0, "high-speed"), Gadget(1, "full-speed")


@pytest.fixture
def fast(gadgets):
    """An unplugged gadget with packets of 512 bytes."""
    yield gadgets[0]
    gadgets[0].unplug()
    machine.until(lambda: not gadgets[0].tty)


@pytest.fixture
def slow(gadgets):
    """An unplugged gadget with packets of 64 bytes."""
    yield gadgets[1]
    gadgets[1].unplug()
    machine.until(lambda: not gadgets[1].tty)


@pytest.fixture(scope="module", params=machine.LINKS)
def link(request):
    return request.param


@pytest.fixture
def began():
    return time.monotonic()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.failed:
        entries = machine.journal(time.monotonic() - call.duration)
        report.sections.append(("journal", "\n".join(each.message for each in entries)))
    return report
