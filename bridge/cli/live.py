"""The verbs of live recording: `start`, `stop` and `clear`."""

from typing import Annotated

from typer import Option

from bridge.cli import options
from bridge.cli.jobs import Direct, job_fields, run_for_result
from bridge.cli.output import print_json, say
from bridge.cli.results import present, say_replay
from bridge.model.commands import DEFAULT_TIMEOUT_S, Start
from bridge.model.parsing import build_command


def start(
    board: options.OptionalBoard = None,
    events: options.CountedEvents = None,
    count: Annotated[int | None, Option(help="End after this many inferences.")] = None,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="End after this long.")
    ] = None,
    mask_interrupts: options.MaskInterrupts = False,
    output: options.Output = None,
    as_json: options.Json = False,
    job_id: options.JobId = None,
    group: options.Group = None,
    metadata: options.Metadata = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_S,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
    port: options.Port = None,
    baud: options.Baud = options.DEFAULT_BAUD,
    model: options.ModelFile = None,
    symbols: options.SymbolsFile = None,
) -> None:
    """Record the inferences that the application runs by itself.

    With --count or --duration it waits for the result. Otherwise it returns, and `stop` gives it.
    """
    job = build_command(
        Start,
        events=options.event_words(events) if events else None,
        count=count,
        duration_s=duration,
        mask_interrupts=mask_interrupts,
        **job_fields(job_id, group, metadata, timeout),
    )
    if count or duration or board is None or port or output or model or symbols:
        direct = Direct(port, baud, "agent", model, symbols)
        present(run_for_result(job, output, board, broker, prefix, direct), output, as_json)
        return
    status = options.with_client(broker, prefix, lambda client: client.board(board).submit(job))
    if as_json:
        print_json(status)
    elif status.replayed:
        say(f"{status.id} has ended. `fetch {board} {status.id}` shows it.")
    else:
        say(f"Recording {status.id}. `watch {board}` shows it, and `stop {board}` ends it.")
    if status.replayed:
        say_replay(status.id, None, as_json)


def stop(
    board: options.BoardName,
    output: options.Output = None,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """End a board's recording, and show its result."""
    result = options.with_client(broker, prefix, lambda client: client.board(board).stop())
    present(result, output, as_json)


def clear(
    board: options.BoardName,
    as_json: options.Json = False,
    broker: options.Broker = None,
    prefix: options.Prefix = options.DEFAULT_PREFIX,
) -> None:
    """Forget what a board's recording has so far. It goes on."""
    options.with_client(broker, prefix, lambda client: client.board(board).clear())
    options.confirm(board, f"The recording on {board} starts afresh.", as_json)
