"""The verb `compare`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bridge.cli import options
from bridge.cli.results import is_npz, read_result

_TENSORS = "Tensors"


def compare(
    base: Annotated[
        str, Argument(metavar="BASE", help="What is expected: a .npz, a JSON file, or BOARD:ID.")
    ],
    new: Annotated[str, Argument(metavar="NEW", help="What to hold against it.")],
    max_error: Annotated[
        float | None,
        Option(
            min=0,
            metavar="ERROR",
            help="The largest error allowed: in steps if the tensor is quantized.",
            rich_help_panel=_TENSORS,
        ),
    ] = None,
    min_snr: Annotated[
        float | None,
        Option(
            metavar="DB", help="The lowest signal-to-noise ratio allowed.", rich_help_panel=_TENSORS
        ),
    ] = None,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Compare captured tensors with another capture or a reference .npz.

    Exits 1 if a layer diverges. With no tolerance given, integers must be equal.
    """
    from bridge.analysis.tensor_comparison import Tolerance
    from bridge.cli.compare_tensors import Side, report
    from bridge.formats.npz import load_npz

    sides = [
        Side(source, load_npz(source) if is_npz(source) else read_result(source, broker, prefix))
        for source in (base, new)
    ]
    if not report(sides[0], sides[1], Tolerance(max_error, min_snr), as_json):
        raise typer.Exit(1)
