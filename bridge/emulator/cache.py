"""What has been built, in a folder that is named after everything that went into it."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bridge import __version__
from bridge.model.errors import UsageError

_CHECKSUM = "checksum"
_DRAFT = ".draft-"
_ABANDONED_S = 3600  # by a build that was killed


def cached(kind: str, inputs: Iterable[bytes], build: Callable[[Path], None]) -> Path:
    """`build` fills an empty folder. A folder appears whole or not at all, so builds may race."""
    key = _digest([__version__.encode(), *inputs])[:16]
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folder = root.absolute() / "pmu-bridge" / f"{kind}-{key}"
    try:
        if not _is_whole(folder):
            _replace(folder, build)
    except OSError as error:
        if not _is_whole(folder):
            raise UsageError(
                "unwritable_file",
                f"Cannot write the cache {folder.parent}: {error.strerror}. Set XDG_CACHE_HOME to "
                "a folder that you can write to.",
            ) from None
    return folder


def _replace(folder: Path, build: Callable[[Path], None]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    for each in folder.parent.glob(f"{_DRAFT}*"):
        with suppress(OSError):
            if each.stat().st_mtime < time.time() - _ABANDONED_S:
                shutil.rmtree(each)
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder.parent) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        build(draft)
        (draft / _CHECKSUM).write_text(_checksum(draft))
        if folder.exists() and not _is_whole(folder):
            folder.rename(Path(scratch, "damaged"))
        draft.rename(folder)


def _is_whole(folder: Path) -> bool:
    """Cleaners delete old files, and leave their folders."""
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _checksum(folder: Path) -> str:
    return _digest(each.read_bytes() for each in sorted(folder.iterdir()) if each.name != _CHECKSUM)


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in contents)).hexdigest()
