"""Finding the user's runtime and tools, and saying what to get."""

import pytest

from bridge.emulator import doctor, tools
from bridge.emulator.runner import with_runner
from bridge.emulator.runtime import find_runtime
from bridge.model.errors import Unavailable, UsageError
from tests.support.emulator import chain

RESOLVER = "tensorflow/lite/micro/micro_mutable_op_resolver.h"
BUNDLE = "lib/libtensorflow-microlite-{}.a"
UPSTREAM = "gen/cortex_m_generic_cortex-{}_gcc/lib/libtensorflow-microlite.a"


def tree(root, *names):
    for name in (RESOLVER, *names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_a_bundle_gives_its_m55_library_with_hooks(tmp_path):
    kinds = [
        f"{core}-{compiler}-{variant}"
        for core in ("cm4", "cm55")
        for compiler in ("armclang", "gcc")
        for variant in ("debug", "release", "release-with-logs")
    ]
    found = find_runtime(tree(tmp_path, *map(BUNDLE.format, kinds)))
    assert found.library == tmp_path / BUNDLE.format("cm55-gcc-release-with-logs")
    assert found.variant == "release-with-logs"


@pytest.mark.parametrize("up", range(5))
def test_upstreams_build_is_found_from_any_level(tmp_path, up):
    library = tmp_path / UPSTREAM.format("m55_release_with_logs_cmsis_nn")
    tree(tmp_path, library, UPSTREAM.format("m4_default"), UPSTREAM.format("m55_debug"))
    found = find_runtime([library, *library.parents][up])
    assert (found.root, found.library) == (tmp_path, library)


@pytest.mark.parametrize(
    ("libraries", "cause"),
    [
        ([BUNDLE.format("cm4-gcc-debug")], "no library that GCC built for the Cortex-M55"),
        ([BUNDLE.format("cm55-gcc-release")], "no profiling hooks"),
        ([UPSTREAM.format(f"m55_default{n}") for n in ("", "_cmsis_nn")], "Several libraries"),
    ],
)
def test_a_runtime_that_will_not_do(tmp_path, libraries, cause):
    with pytest.raises(UsageError, match=cause):
        find_runtime(tree(tmp_path, *libraries))


@pytest.mark.parametrize("name", [None, "missing", "."])
def test_no_runtime_says_where_to_get_one(tmp_path, name):
    with pytest.raises(UsageError, match=r"git clone .*helia_rt_v1_3_0"):
        find_runtime(name and tmp_path / name)


def test_a_licence_that_forbids_emulation_is_pointed_out(tmp_path):
    tree(tmp_path, BUNDLE.format("cm55-gcc-debug"))
    assert doctor.examine(tmp_path)[-1].status == "pass"
    (tmp_path / "LICENSE").write_text("Not for a non-Ambiq\n\nCPU.")
    assert "forbids" in doctor.examine(tmp_path)[-1].detail


def test_missing_tools_are_named_with_their_packages(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="apt-get install qemu-system-arm"):
        with_runner(chain(tmp_path / "net.tflite", "RELU"), runtime)
    qemu, compilers, found = doctor.examine(None)
    assert {qemu.status, compilers.status, found.status} == {"warn"}
    assert "apt-get install qemu-system-arm" in qemu.detail
    assert "gcc-arm-none-eabi libnewlib-arm-none-eabi" in compilers.detail
    assert "--runtime DIR" in found.detail


@pytest.mark.parametrize(
    ("version", "works"), [("6.2.0", False), ("7.2.19", True), ("10.2.1", True), ("11.0.0", False)]
)
def test_qemu_versions(tmp_path, monkeypatch, version, works):
    (tmp_path / tools.QEMU).write_text(f"#!/bin/sh\necho QEMU emulator version {version}\n")
    (tmp_path / tools.QEMU).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (doctor.examine(None)[0].status == "pass") == works
