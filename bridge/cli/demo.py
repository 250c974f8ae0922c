"""The verb `demo`: the whole product in one process, with a simulated board or one on a port."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Option

from bridge.cli import options
from bridge.cli.output import plain, say
from bridge.cli.results import present
from bridge.formats.files import check_writable
from bridge.model.result import Result
from bridge.model.status import JobStatus

_START_S = 30  # generous, for a slow machine's first run
_PORT_S = 60  # a job waits for a board that is not there, and a demo should not

_NEXT_STEPS = (
    ("pmu-bridge simulate --link /tmp/kws", "a board; leave it running"),
    ("pmu-bridge serve --board kws=/tmp/kws", "a bridge and broker; leave it running"),
    ("pmu-bridge profile kws -e inst_retired,l1d_cache_refill", "count the events you choose"),
    ("pmu-bridge characterize kws -o kws.json", "count all of them"),
    ("pmu-bridge show kws.json -e mve", "see some of them, layer by layer"),
)

_Port = Annotated[
    str | None,
    Option("--port", metavar="PORT", help="Profile the board on this serial port instead."),
]


def demo(port: _Port = None, output: options.Output = None, as_json: options.Json = False) -> None:
    """Characterize a simulated board, through a real bridge."""
    import asyncio

    from bridge.cli.progress import job_bar

    if output is not None:
        check_writable(output)
    if not as_json:
        job = "Profiling" if port else "Characterizing a keyword spotter"
        end = port or "serial port → simulated Apollo510"
        say(plain(f"{job}: client → MQTT broker → bridge → {end}", "dim"), "")
    try:
        with job_bar() as bar:
            result = asyncio.run(_measure(port, bar.status))
    except asyncio.CancelledError:  # by SIGTERM
        raise KeyboardInterrupt from None
    present(result, output, as_json)
    if not as_json and not port:
        width = max(len(command) for command, _ in _NEXT_STEPS)
        steps = [
            Text.assemble(f"  {command:<{width}}  ", (f"# {why}", "dim"))
            for command, why in _NEXT_STEPS
        ]
        say("", Text("Try next:", "bold"), *steps)


async def _measure(port: str | None, on_progress: Callable[[JobStatus], None]) -> Result:
    import asyncio
    import signal
    import tempfile

    from bridge.client import Client
    from bridge.daemon.config import Config
    from bridge.daemon.embedded import embedded_broker
    from bridge.daemon.port_settings import BoardConfig
    from bridge.daemon.serve import serve
    from bridge.sim import Settings, simulated_board

    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with tempfile.TemporaryDirectory(prefix="pmu-bridge-demo-") as folder:
        name = "board" if port else "kws"
        link, state_dir = Path(folder, name), Path(folder, "state")
        simulator = nullcontext() if port else simulated_board(link, Settings())
        async with embedded_broker() as broker, simulator:
            boards = {name: BoardConfig(port or str(link))}
            config = Config(name="demo", boards=boards, state_dir=state_dir, broker=broker)
            daemon = asyncio.create_task(serve(config))
            try:
                async with Client(broker, wait_s=_START_S) as client:
                    board = client.board(name)
                    if port:
                        return await board.profile(on_progress=on_progress, timeout_s=_PORT_S)
                    return await board.characterize(on_progress=on_progress)
            finally:
                daemon.cancel()
                with suppress(asyncio.CancelledError):
                    await daemon
