"""Puts the daemon's parts together, starts them and stops them."""

import asyncio
import logging
import secrets
import signal
from contextlib import AsyncExitStack, suppress

from bridge import __version__
from bridge.daemon.board import Board
from bridge.daemon.commands import Commands
from bridge.daemon.config import Config
from bridge.daemon.database import open_database
from bridge.daemon.embedded import embedded_broker
from bridge.daemon.jobs import JobQueue
from bridge.daemon.publisher import Publisher
from bridge.daemon.race import race
from bridge.daemon.replay import Replayer
from bridge.daemon.store import Store
from bridge.daemon.supervisor import Supervisor
from bridge.daemon.uplink import Uplink
from bridge.model.status import BridgeState
from bridge.mqtt.address import DEFAULT_PORT, Broker
from bridge.mqtt.topics import Topics

FAREWELL_S = 3.0

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    """Serves until SIGTERM or SIGINT, and logs to standard error."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    asyncio.run(_serve_until_signal(config))


async def serve(config: Config) -> None:
    """Serves until cancelled, then publishes that the bridge is offline."""
    async with AsyncExitStack() as stack:
        store = Store(await stack.enter_async_context(open_database(config.state_dir)))
        broker = config.broker or await stack.enter_async_context(embedded_broker(DEFAULT_PORT))
        log.info("Bridge %s keeps its state in %s.", config.name, config.state_dir)
        await _serve(config, store, broker)


async def _serve_until_signal(config: Config) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await race(serve(config), stop.wait())


async def _serve(config: Config, store: Store, broker: Broker) -> None:
    topics = Topics(config.name, config.prefix)
    start_id = secrets.token_hex(8)
    state = BridgeState(
        online=True, version=__version__, start_id=start_id, boards=list(config.boards)
    )
    publisher = Publisher(topics, store, state)
    queues, supervisors = {}, []
    for name, settings in config.boards.items():
        board = Board(name, settings.port, topics.board(name), publisher, start_id)
        queue = queues[name] = JobQueue(board, store, publisher, config.timing.offline_grace_s)
        await queue.restore()
        supervisors.append(Supervisor(queue, publisher, settings, config.timing))
    replayer = Replayer(store, publisher)
    commands = Commands(topics, queues, store, publisher, replayer)
    uplink = Uplink(broker, topics, publisher, commands)

    # The uplink outlives the rest, to carry the last outcomes and the offline state.
    connection = asyncio.create_task(uplink.run())
    try:
        await race(
            _watch(connection),
            commands.run(),
            replayer.run(),
            *(queue.expire() for queue in queues.values()),
            *(supervisor.run() for supervisor in supervisors),
        )
    finally:
        try:
            for queue in queues.values():
                await queue.fail_running()
            publisher.close()
            await asyncio.wait([connection], timeout=FAREWELL_S if uplink.connected else 0)
        finally:
            connection.cancel()
            with suppress(asyncio.CancelledError):
                await connection


async def _watch(task: asyncio.Task[None]) -> None:
    """Fails if the task does, without passing on a cancellation."""
    await asyncio.shield(task)
