"""Runs an argument list from the operator's config: never through a shell, never for ever."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bridge.model.errors import JobError

_LINE_BYTES = 16 * 1024


def filled(arguments: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Replaces each `{key}` that `values` has, and leaves other braces alone."""
    for key, value in values.items():
        arguments = [each.replace(f"{{{key}}}", value) for each in arguments]
    return list(arguments)


async def run_program(
    what: str,
    arguments: Sequence[str],
    timeout_s: float,
    on_line: Callable[[str], None],
    folder: Path | None = None,
) -> None:
    """Raises JobError `<what>_failed` unless the program exits with 0 in time."""

    def failure(how: str) -> JobError:
        return JobError(f"{what}_failed", f"The {what} command {arguments[0]} {how}")

    try:
        process = await asyncio.create_subprocess_exec(
            *arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd=folder,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise failure(f"cannot be started: {error}. Check `{what}` in the config.") from None
    assert process.stdout
    try:
        async with asyncio.timeout(timeout_s):
            last_line = await _relay(process.stdout, on_line)
            status = await process.wait()
    except TimeoutError:
        raise failure(f"was stopped after {timeout_s:g} s. See `{what}_timeout_s`.") from None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever it has started
        await process.wait()
    if status:
        raise failure(f"exited with {status}. Its last words: {last_line[:200] or 'none'}")


async def _relay(output: asyncio.StreamReader, on_line: Callable[[str], None]) -> str:
    """Progress bars end their lines with CR alone, so readline will not do."""
    last_line, rest = "", b""
    while True:
        data = await output.read(_LINE_BYTES)
        lines = (rest + data).splitlines(keepends=True)
        unfinished = data and len(lines[-1]) < _LINE_BYTES and lines[-1][-1:] not in b"\r\n"
        rest = lines.pop() if unfinished else b""
        for line in filter(None, map(bytes.strip, lines)):
            on_line(last_line := line.decode(errors="replace"))
        if not data:
            return last_line
