"""Takes JLinkExe's arguments, uses what such a tool needs of the sandbox, and writes no board."""

import ctypes
import os
import shutil
import sys
import tempfile
from pathlib import Path

script = Path(sys.argv[sys.argv.index("-CommandFile") + 1]).read_text()

settings = Path.home() / ".config" / "stand-in"
settings.mkdir(parents=True, exist_ok=True)
(settings / "settings").touch()
os.close(os.open(next(Path("/dev").glob("hidraw*")), os.O_RDWR))

# pyOCD loads a temporary copy of J-Link's library, and gives it callbacks. Both map new code.
with tempfile.TemporaryDirectory() as folder:
    ctypes.CDLL(shutil.copy("/usr/lib/x86_64-linux-gnu/libz.so.1", folder))
assert ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7)() == 7

for command, *words in map(str.split, script.splitlines()):
    if command == "LoadFile":
        print(f"Read {len(Path(words[0]).read_bytes())} bytes for {int(words[1], 16):#x}")
