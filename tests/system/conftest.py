"""Fixtures of the checks. These change the machine they run on, so only run.sh collects them."""

import os
import time

import pytest

from tests.system import machine
from tests.system.gadget import Gadget


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each guest takes its share of the checks."""
    if os.environ.get("PMU_BRIDGE_IN_GUEST"):
        items[:] = items[int(os.environ["GUEST"]) - 1 :: int(os.environ["GUESTS"])]


@pytest.fixture(scope="session", autouse=True)
def only_in_the_guest():
    if not os.environ.get("PMU_BRIDGE_IN_GUEST"):
        pytest.skip("Run `make test-system`.")


@pytest.fixture(scope="session")
def gadgets():
    machine.run("modprobe", "dummy_hcd", "num=3")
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
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        # At once, since the full report is minutes away.
        terminal = item.config.pluginmanager.get_plugin("terminalreporter")
        terminal.write_line(f"\n{report.longreprtext[-2000:]}")
        entries = machine.journal(time.monotonic() - call.duration)
        report.sections.append(("journal", "\n".join(each.message for each in entries)))
    return report
