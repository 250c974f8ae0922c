"""A flash command whose work is done by a coroutine in the test."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

# It hands the image's path to the test, and ends as a real flasher does: once the board is written.
_COMMAND = (
    "import socket, sys; line = socket.socket(socket.AF_UNIX); line.connect(sys.argv[1]); "
    "print('Programming...'); line.sendall(sys.argv[2].encode() + b'\\n'); "
    "sys.exit(line.recv(1) != b'k')"
)


@asynccontextmanager
async def flash_command(folder, write):
    """Yields the argument list for a config. `write` gets the image's path."""

    async def serve(reader, writer):
        try:
            await write(Path((await reader.readline()).decode().strip()))
            writer.write(b"k")
        finally:
            writer.close()

    async with await asyncio.start_unix_server(serve, folder / "probe"):
        yield [sys.executable, "-S", "-c", _COMMAND, str(folder / "probe"), "{image}"]
