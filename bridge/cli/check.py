"""The verb `check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Exit, Option

from bridge.cli import options
from bridge.cli.output import console, plain, print_json, say, wrapped

if TYPE_CHECKING:
    from bridge.drivers.agent.conformance import Outcome

_STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red", "skip": "dim"}


def check(
    port: Annotated[str, Argument(metavar="PORT", help="The board's port.")],
    baud: Annotated[int, Option(min=1, help="The port's speed.")] = options.DEFAULT_BAUD,
    as_json: options.Json = False,
) -> None:
    """Test a board's agent against the protocol, and say what works."""
    import asyncio

    from bridge.drivers.agent import conformance

    report(asyncio.run(conformance.check(port, baud)), as_json)


def report(outcomes: Sequence["Outcome"], as_json: bool) -> None:
    """Prints the outcomes, and exits 1 if any failed."""
    if as_json:
        print_json(outcomes)
    else:
        width = max(len(each.name) for each in outcomes)
        for each in outcomes:
            label = Text.assemble((each.status, _STYLES[each.status]), "  ")
            label.append(plain(f"{each.name:<{width}}  "))
            say(*wrapped(label, plain(each.detail), console().width))
    if any(each.status == "fail" for each in outcomes):
        raise Exit(1)
