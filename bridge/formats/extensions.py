"""Refuses a file name whose extension promises something other than what would be written."""

from collections.abc import Sequence
from pathlib import Path

from bridge.formats.exports import EXTENSIONS, Format, extension
from bridge.model.errors import UsageError

FOR_TIMING = (".json", *EXTENSIONS)
FOR_TENSORS = (".json", ".npz", *(each for each, form in EXTENSIONS.items() if form == "html"))
FOR_ANY = (*FOR_TIMING, ".npz")


def for_format(form: Format) -> list[str]:
    own = [each for each, its_form in EXTENSIONS.items() if its_form == form]
    return [*own, ".json"] if own[0].endswith(".json") else own


def check_extension(path: Path, allowed: Sequence[str], what: str) -> None:
    ending = extension(path).lower()
    # The end of `run-1.2` names no format.
    if ending not in allowed and any(map(str.isalpha, ending)):
        raise UsageError(
            "bad_extension",
            f"Cannot write {what} as {ending}. End the name of {path} with "
            f"{'one of ' * (len(allowed) > 1)}{', '.join(allowed)}.",
        )
