"""What the agent needs of a firmware, and that it costs nothing under PMUB_DISABLE."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.host_agent import SOURCES, STRICT
from tests.support.tools import require

APPLICATION = Path(__file__).with_name("application.c")


def arm(tool, *arguments):
    return subprocess.check_output([require(f"arm-none-eabi-{tool}"), *arguments], text=True)


@pytest.fixture
def compiled(tmp_path):
    """Makes one object. No linker removes what is unused, so nothing depends on its options."""

    def compile_(*arguments):
        target = tmp_path / "object.o"
        options = ["-Os", "-mcpu=cortex-m55", "-pedantic", "-r", "-nostdlib", *STRICT]
        arm("gcc", *options, *arguments, "-o", target)
        return target

    return compile_


def sections(target):
    """The sizes of those that take memory on the chip."""
    found = re.findall(r"(\S+) +([0-9a-f]{8}) .*\n.*ALLOC", arm("objdump", "-h", target))
    return {name: int(size, 16) for name, size in found if int(size, 16)}


@pytest.mark.parametrize(
    "language", [("-xc", "-std=c99"), ("-xc++", "-std=c++11")], ids=["C", "C++"]
)
def test_disabled_an_application_is_as_without_the_calls(compiled, language):
    plain = sections(compiled("-DPLAIN", *language, APPLICATION))
    assert sections(compiled("-DPMUB_DISABLE", *language, APPLICATION)) == plain
    assert sections(compiled(*language, APPLICATION))[".bss"] > plain[".bss"]


def test_disabled_the_agents_own_files_are_empty(compiled):
    assert sections(compiled("-std=c99", "-DPMUB_DISABLE", *SOURCES)) == {}


def test_no_writable_globals_and_nothing_from_libc_but_memory_functions(compiled):
    agent = compiled("-std=c99", *SOURCES)
    assert {name.split(".")[1] for name in sections(agent)} == {"text", "rodata"}
    assert set(arm("nm", "-u", agent).split()) <= {"U", "memcmp", "memcpy", "memset"}
