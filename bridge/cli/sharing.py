"""The verbs for a shared board: `acquire`, `release` and `flash`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bridge.cli import options
from bridge.cli.output import plain, print_json, say
from bridge.cli.tools import run_tool
from bridge.model.commands import DEFAULT_TIMEOUT_S
from bridge.model.errors import UsageError

if TYPE_CHECKING:
    from bridge.client import Board, Client

_Owner = Annotated[
    str | None, Option(metavar="NAME", help="Who holds it. By default PMU_BRIDGE_OWNER.")
]


def acquire(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[BOARD] [-- COMMAND...]", help="The command runs while it is held."),
    ] = None,
    any_of: options.AnyOf = None,
    owner: Annotated[
        str | None, Option(metavar="NAME", help="Who holds it. By default a new name.")
    ] = None,
    ttl: Annotated[
        float, Option(metavar="SECONDS", help="With no command: when the hold lapses.")
    ] = 600,
    timeout: options.Timeout = DEFAULT_TIMEOUT_S,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Wait for a board, and hold it so that other people's jobs wait."""
    command = list(words or ())
    if any_of is None and not command:
        raise UsageError("usage", "Give a BOARD, or --any with labels such as chip=apollo510.")
    name = command.pop(0) if any_of is None else ""

    async def hold(client: "Client") -> int:
        chosen = client.board(name) if any_of is None else await client.pick(any_of)
        if not command:
            _report(await chosen.acquire(owner, ttl_s=ttl, timeout_s=timeout), as_json)
            return 0
        async with chosen.held(owner, timeout_s=timeout) as held:
            say(plain(f"Holding {held.name} as {held.owner}", "dim"), stderr=True)
            return await run_tool(
                command, _variables(held) | {"PMU_BRIDGE_BROKER": client.broker.url}
            )

    raise Exit(options.with_client(broker, prefix, hold))


def _variables(held: "Board") -> dict[str, str]:
    return {"PMU_BRIDGE_BOARD": held.name, "PMU_BRIDGE_OWNER": held.owner or ""}


def _report(held: "Board", as_json: bool) -> None:
    if as_json:
        print_json({"board": held.name, "owner": held.owner})
    else:  # for `eval`: names hold nothing that a shell would act on
        say("export " + " ".join(f"{key}={value}" for key, value in _variables(held).items()))


def release(
    board: options.BoardName,
    owner: _Owner = None,
    force: Annotated[bool, Option("--force", help="End anyone's hold.")] = False,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """End a hold."""
    options.with_client(broker, prefix, lambda c: c.board(board, owner).release(force=force))
    options.confirm(board, f"{board} is released.", as_json)


def flash(
    board: options.BoardName,
    image: Annotated[Path, Argument(metavar="IMAGE", help="A .bin, .elf or .hex file.")],
    job_id: options.JobId = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_S,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Write an image with the flash command in the bridge's config."""
    firmware = options.with_client(
        broker,
        prefix,
        lambda client: client.board(board).flash(image, id=job_id, timeout_s=timeout),
    )
    if as_json:
        print_json({"board": board, "firmware": firmware})
    else:
        say(f"{board} is back, with the build {firmware or 'that was flashed'}.")
