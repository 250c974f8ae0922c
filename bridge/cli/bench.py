"""The verbs that look at the bench: `boards`, `runs` and `watch`."""

import contextlib
import time
from typing import TYPE_CHECKING, Annotated

import msgspec
from rich.text import Text
from typer import Option

from bridge.cli import options
from bridge.cli.output import (
    UNKNOWN,
    clipped,
    console,
    counted,
    listing,
    plain,
    print_json,
    say,
    wrapped,
)
from bridge.model.result import LogLine, Result
from bridge.model.status import BoardState, BridgeState, EventBatch, JobStatus, Reply

if TYPE_CHECKING:
    from bridge.client import BoardInfo, Client, Update

_STYLES = {"done": "green", "running": "cyan", "failed": "red", "cancelled": "yellow"}


def boards(
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """List the boards of every bridge on the broker."""
    found = options.with_client(broker, prefix, lambda client: client.boards())
    if as_json:
        print_json(found)
        return
    if not found:
        say("No bridge has a board. Give one to `pmu-bridge serve` with --board NAME=PORT.")
        return
    titles = ("Board", "State", "Chip", "Chip id", "Model", "Jobs", "Link errors", "Port")
    lines = listing(titles, [_board_row(board) for board in found])
    for board in found:
        if board.error is not None:
            lines += [Text(), *wrapped(Text(), plain(board.error.message), console().width)]
    say(*lines)


def _board_row(board: "BoardInfo") -> list[str | Text]:
    identity = board.identity
    chip = (identity and identity.chip) or UNKNOWN
    jobs = len(board.queue) + (board.running is not None)
    return [
        board.address,
        Text("online", "green") if board.online else Text("offline", "red"),
        clipped(chip, 16).append(" (simulated)" if identity and identity.simulated else ""),
        (identity and identity.uid) or UNKNOWN,
        clipped((identity and identity.model) or UNKNOWN, 20),
        str(jobs) if board.online else UNKNOWN,
        str(board.link.damaged_frames + board.link.lost_snapshots or ""),
        board.port or UNKNOWN,
    ]


def runs(
    board: options.OptionalBoard = None,
    group: Annotated[str | None, Option(help="Only the jobs of this group.")] = None,
    limit: Annotated[int, Option(help="At most this many jobs of each board.")] = 20,
    before: Annotated[
        str | None, Option(metavar="ID", help="Only BOARD's jobs older than this one.")
    ] = None,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """List stored jobs, newest first."""

    async def gather(client: "Client") -> list[tuple[str, JobStatus]]:
        return await client.runs(board, group=group, limit=limit, before=before)

    found = options.with_client(broker, prefix, gather)
    if as_json:
        print_json([{"board": address, **msgspec.to_builtins(job)} for address, job in found])
    elif found:
        titles = ("Result", "Command", "Status", "Accepted (UTC)", "Group")
        say(*listing(titles, [_run_row(address, job) for address, job in found]))
    else:
        say("No jobs.")


def _run_row(address: str, job: JobStatus) -> list[str | Text]:
    status = plain(job.status, _STYLES.get(job.status, ""))
    if job.valid is False:
        status = Text("invalid", "red")
    elif job.status == "failed" and job.error is not None:
        status.append(plain(f": {job.error.code}"))
    accepted = (job.accepted or "")[:19].replace("T", " ")
    return [f"{address}:{job.id}", job.command, status, accepted, job.group or ""]


def watch(
    board: options.OptionalBoard = None,
    samples: Annotated[bool, Option("--samples", help="Also follow the layer events.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document a line.")] = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Follow states, jobs, results and logs until Ctrl-C."""

    async def follow(client: "Client") -> None:
        async for update in client.watch(board, samples=samples):
            if as_json:
                print_json(update)
            else:
                say(_update_line(update))

    with contextlib.suppress(KeyboardInterrupt):
        options.with_client(broker, prefix, follow)


def _update_line(update: "Update") -> Text:
    source = "/".join(name for name in (update.bridge, update.board) if name)
    missed = f"({counted(update.dropped, 'update')} dropped)  " if update.dropped else ""
    return Text.assemble(
        (time.strftime("%H:%M:%S  "), "dim"),
        plain(f"{source}  ", "bold"),
        missed,
        plain(_describe(update.content)),
    )


def _describe(content: object) -> str:
    parts: list[object] = []
    match content:
        case BridgeState():
            parts = ["bridge", "online" if content.online else "offline"]
        case BoardState(online=False):
            parts = ["offline", content.error and content.error.message]
        case BoardState():
            parts = [
                "online",
                content.identity and content.identity.simulated and "(simulated)",
                f"running {content.running}" if content.running else "idle",
                content.queue and f"{len(content.queue)} queued",
            ]
        case JobStatus():
            progress = content.progress and f"{content.progress.done}/{content.progress.total}"
            parts = [f"{content.command} {content.id}", content.status, content.stage, progress]
            parts.append(content.error and content.error.message)
        case Reply():
            parts = [f"{content.command} {content.id}", content.status]
            parts.append(content.error and content.error.message)
        case Result(total=total):
            parts = [
                f"result {content.id}",
                content.board.simulated and "(simulated)",
                not content.valid and "INVALID",
                total.elapsed_us and f"{total.elapsed_us:,.1f} µs",
                total.cycles and f"{total.cycles:,.0f} cycles",
                *(finding.code for finding in content.findings),
            ]
        case LogLine():
            parts = [f"{content.source} {content.level}:", content.message]
        case EventBatch():
            parts = [f"batch {content.sequence} of {content.job}"]
            parts.append(counted(len(content.events), "layer event"))
    return "  ".join(str(part) for part in parts if part)
