"""The TFLM adapter and the real agent, around the stand-in interpreter in tflm/."""

import os
import re
import subprocess
import tty
from pathlib import Path

import pytest

from bridge.drivers.base import Observer
from bridge.measure import measure_port
from bridge.model.commands import Profile
from bridge.model.errors import JobError
from tests.support.host_agent import SOURCES, STRICT
from tests.support.tools import require

STAND_IN = Path(__file__).parent / "tflm"
APPLICATION = [
    *("-std=c++11", "-fno-rtti", "-fno-exceptions", *STRICT),
    *(f"-I{STAND_IN}", STAND_IN / "application.cc"),
]


def run(tool, *arguments, **options):
    return subprocess.run([require(tool), *arguments], capture_output=True, text=True, **options)


def output(tool, *arguments, **options):
    done = run(tool, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tflm")
    output("gcc", *STRICT, "-c", *SOURCES, cwd=folder)
    output("g++", *APPLICATION, '-DPMUB_TFLM_VARIANT="debug"', *folder.glob("*.o"), cwd=folder)
    return folder / "a.out"


async def profile(program, status=0, arena_used=1):
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    with (
        os.fdopen(board_end, "rb", buffering=0),
        os.fdopen(host_end, "rb", buffering=0),
        subprocess.Popen([program, str(status), str(arena_used)], stdin=board_end) as process,
    ):
        try:
            job = Profile(warmup=1, iterations=2)
            return await measure_port(job, os.ttyname(host_end), 115200, Observer())
        finally:
            process.kill()


def layers(result):
    return [(layer.path, layer.tag) for layer in result.layers]


@pytest.mark.parametrize("arena_used", [0, 2**32 - 1])
async def test_tags_nesting_and_properties_arrive(program, arena_used):
    result = await profile(program, arena_used=arena_used)
    assert layers(result) == [("0", "WHILE"), ("0.0", "ADD"), ("1", "SOFTMAX")]
    expected = {"runtime": "tflm", "variant": "debug", "arena_used": str(arena_used)}
    assert expected.items() <= result.board.properties.items()


async def test_the_status_of_a_failed_invoke_arrives(program):
    with pytest.raises(JobError, match=r"status 7\b"):
        await profile(program, status=7)


async def test_a_streaming_model_that_stops_early_is_no_fault(program):
    result = await profile(program, status=15)
    assert layers(result) == [("0", "WHILE"), ("0.0", "ADD")]
    assert result.valid


def test_a_build_without_hooks_does_not_compile():
    done = run("g++", *APPLICATION, "-fsyntax-only", "-DTF_LITE_STRIP_ERROR_STRINGS")
    assert done.returncode != 0
    assert "removes TFLM's profiling hooks" in done.stderr


def test_disabled_it_leaves_no_code_or_data_and_needs_no_hooks(tmp_path):
    defines = ("-DPMUB_DISABLE", "-DTF_LITE_STRIP_ERROR_STRINGS")
    output("g++", *APPLICATION, *defines, "-Os", "-c", "-o", tmp_path / "off.o")
    symbols = output("nm", "--just-symbols", "--demangle", tmp_path / "off.o").splitlines()
    assert "main" in symbols
    assert [each for each in symbols if re.search("pmub|agent|layers|profiler", each, re.I)] == []
