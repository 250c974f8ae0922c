"""What has been built, in a folder that is named after everything that went into it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from bridge import __version__
from bridge.model.errors import UsageError


def cached(kind: str, inputs: Iterable[bytes], build: Callable[[Path], None]) -> Path:
    """`build` fills an empty folder. A folder appears whole or not at all, so builds may race."""
    digest = hashlib.sha256(__version__.encode())
    for each in inputs:
        digest.update(hashlib.sha256(each).digest())
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folder = root.absolute() / "pmu-bridge" / f"{kind}-{digest.hexdigest()[:16]}"
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
                (draft := Path(scratch, kind)).mkdir()
                build(draft)
                draft.rename(folder)
    except OSError as error:
        if not folder.is_dir():
            raise UsageError(
                "unwritable_file",
                f"Cannot write the cache {folder.parent}: {error.strerror}. Set XDG_CACHE_HOME to "
                "a folder that you can write to.",
            ) from None
    return folder
