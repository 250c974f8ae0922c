"""The example firmware in QEMU, built once for a whole test run."""

import fcntl
import os
import re
from contextlib import contextmanager

from examples.qemu import launch
from tests.support.tools import require


def image(tmp_path_factory, core, *defines):
    for tool in launch.PACKAGES:
        require(tool)
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = shared / re.sub(r"\W", "-", " ".join(("firmware", core, *defines)))
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built = folder / f"{core}.elf"
        return built if built.exists() else launch.build(core, folder, defines)


@contextmanager
def board(tmp_path_factory, core, *defines, link=None, chip_id=1):
    """Yields the port's path. Pass an earlier board's path as `link` to take its place."""
    link = link or tmp_path_factory.mktemp("qemu") / core
    with launch.running(core, image(tmp_path_factory, core, *defines), link, chip_id):
        yield link
