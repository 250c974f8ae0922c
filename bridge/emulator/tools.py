"""The programs that the emulator needs, and what to install when one is missing."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bridge.model.errors import Unavailable

QEMU = "qemu-system-arm"
HOST_CC = "cc"
DEMANGLER = "c++filt"
ARM_CC = "arm-none-eabi-gcc"
ARM_NM = "arm-none-eabi-nm"

ARM_PACKAGES = "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib"
PACKAGES = {
    QEMU: "qemu-system-arm",
    HOST_CC: "gcc libc6-dev",
    DEMANGLER: "binutils",
    ARM_CC: ARM_PACKAGES,
    ARM_NM: ARM_PACKAGES,
}
ARM_FLAGS = ("-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard")

# QEMU has changed what its plugin calls take without saying so, so a later one is not trusted.
_OLDEST_QEMU, _NEWEST_MAJOR = (7, 2), 10
_LIMIT_S = 300


def require(*programs: str) -> None:
    if missing := [each for each in programs if not shutil.which(each)]:
        packages = " ".join(dict.fromkeys(PACKAGES[each] for each in missing))
        raise not_installed(", ".join(missing), packages)


def not_installed(what: str, packages: str) -> Unavailable:
    return Unavailable(
        "missing_tool",
        f"The emulator needs {what}, which this machine lacks. On Debian or Ubuntu: "
        f"sudo apt-get install {packages}",
    )


def run(command: Sequence[str | Path], text: str = "") -> subprocess.CompletedProcess[str]:
    """`text` is its standard input."""
    require(str(command[0]))
    try:
        return subprocess.run(
            command, input=text, capture_output=True, errors="replace", timeout=_LIMIT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable("missing_tool", f"Cannot run {command[0]}: {error}.") from None


def qemu_version() -> tuple[int, int]:
    said = run([QEMU, "--version"]).stdout
    found = re.search(r"version (\d+)\.(\d+)", said)
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    if version < _OLDEST_QEMU or version[0] > _NEWEST_MAJOR:
        has = f"version {version[0]}.{version[1]}" if found else "an unknown version"
        raise Unavailable(
            "missing_tool",
            f"The emulator needs QEMU 7.2 to {_NEWEST_MAJOR}, and {shutil.which(QEMU)} is {has}. "
            "Put one of those first on PATH: Debian 12 and 13 and Ubuntu 24.04 ship them.",
        )
    return version


def require_arm_libraries() -> None:
    """Debian packs them apart from the compiler."""
    for library in ("libc.a", "libstdc++.a"):
        if not Path(run([ARM_CC, *ARM_FLAGS, f"-print-file-name={library}"]).stdout).is_absolute():
            raise not_installed(f"{library} for {ARM_CC}", ARM_PACKAGES)
