"""The example firmware in QEMU, built once for a whole test run."""

import re
from contextlib import contextmanager

from examples.qemu import launch
from tests.support.tools import built_once, require, shared_folder


def image(tmp_path_factory, core, *defines):
    for tool in launch.PACKAGES:
        require(tool)
    folder = shared_folder(
        tmp_path_factory, re.sub(r"\W", "-", " ".join(("image", core, *defines)))
    )
    return built_once(folder / f"{core}.elf", lambda _: launch.build(core, folder, defines))


@contextmanager
def board(tmp_path_factory, core, *defines, link=None, chip_id=1):
    """Yields the port's path. Pass an earlier board's path as `link` to take its place."""
    link = link or tmp_path_factory.mktemp("qemu") / core
    with launch.running(core, image(tmp_path_factory, core, *defines), link, chip_id):
        yield link
