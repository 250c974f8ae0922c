"""The board's end of a pseudo-terminal, for boards that are programs."""

import os
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.model.errors import UsageError


@contextmanager
def raw_pty() -> Iterator[tuple[int, Path]]:
    """The board's descriptor, and the port that a host opens."""
    # The host's end stays open here too, or the pty would hang up whenever the host closes it.
    ours, theirs = os.openpty()
    try:
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        yield ours, Path(os.ttyname(theirs))
    finally:
        os.close(ours)
        os.close(theirs)


@contextmanager
def linked_pty(link: Path) -> Iterator[int]:
    """The board's descriptor, while `link` points to its port."""
    # Before opening: the new pty may get the very name that a stale link points to.
    with _explained(link):
        if link.is_symlink() and not link.exists():
            link.unlink()
    with raw_pty() as (descriptor, device):
        with _explained(link):
            link.symlink_to(device)
        try:
            yield descriptor
        finally:
            if link.is_symlink() and link.readlink() == device:
                link.unlink()


@contextmanager
def _explained(link: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise UsageError(
            "bad_link", f"{link} already exists. Remove it, or choose another path for the link."
        ) from None
    except OSError as error:
        raise UsageError(
            "bad_link",
            f"Cannot make the link {link}: {error.strerror}. "
            "Choose a path in a folder that you can write to.",
        ) from None
