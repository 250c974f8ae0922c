"""The verb `demo`: the whole product in one process, with only the board simulated."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rich.text import Text

from bridge.cli import options
from bridge.cli.output import plain, say
from bridge.cli.results import present
from bridge.formats.files import check_writable
from bridge.model.result import Result
from bridge.model.status import JobStatus

_BOARD = "kws"
_START_S = 30  # generous, for a slow machine's first run

_NEXT_STEPS = (
    ("pmu-bridge simulate --link /tmp/kws", "a board; leave it running"),
    ("pmu-bridge serve --board kws=/tmp/kws", "a bridge and broker; leave it running"),
    ("pmu-bridge profile kws -e inst_retired,l1d_cache_refill", "count the events you choose"),
    ("pmu-bridge characterize kws -o kws.json", "count all of them"),
    ("pmu-bridge show kws.json -e mve", "see some of them, layer by layer"),
)


def demo(output: options.Output = None, as_json: options.Json = False) -> None:
    """Characterize a simulated board, through a real bridge."""
    import asyncio

    from bridge.cli.progress import job_bar

    if output is not None:
        check_writable(output)
    if not as_json:
        path = "client → MQTT broker → bridge → serial port → simulated Apollo510"
        say(plain(f"Characterizing a keyword spotter: {path}", "dim"), "")
    try:
        with job_bar() as bar:
            result = asyncio.run(_characterize(bar.status))
    except asyncio.CancelledError:  # by SIGTERM
        raise KeyboardInterrupt from None
    present(result, output, as_json)
    if not as_json:
        width = max(len(command) for command, _ in _NEXT_STEPS)
        steps = [
            Text.assemble(f"  {command:<{width}}  ", (f"# {why}", "dim"))
            for command, why in _NEXT_STEPS
        ]
        say("", Text("Try next:", "bold"), *steps)


async def _characterize(on_progress: Callable[[JobStatus], None]) -> Result:
    import asyncio
    import signal
    import tempfile

    from bridge.client import Client
    from bridge.daemon.config import BoardConfig, Config
    from bridge.daemon.embedded import embedded_broker
    from bridge.daemon.serve import serve
    from bridge.sim import Settings, simulated_board

    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with tempfile.TemporaryDirectory(prefix="pmu-bridge-demo-") as folder:
        link, state_dir = Path(folder, _BOARD), Path(folder, "state")
        async with embedded_broker() as broker, simulated_board(link, Settings()):
            boards = {_BOARD: BoardConfig(str(link))}
            config = Config(name="demo", boards=boards, state_dir=state_dir, broker=broker)
            daemon = asyncio.create_task(serve(config))
            try:
                async with Client(broker, wait_s=_START_S) as client:
                    return await client.board(_BOARD).characterize(on_progress=on_progress)
            finally:
                daemon.cancel()
                with suppress(asyncio.CancelledError):
                    await daemon
