"""Real brokers on free loopback ports."""

import asyncio
import socket
import subprocess
from contextlib import asynccontextmanager

from bridge.daemon.embedded import embedded_broker
from bridge.mqtt.address import LOOPBACK, Broker
from tests.support.tools import require

KINDS = ("embedded", "mosquitto")


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def mosquitto(folder, port=None, settings=""):
    """`settings` are more lines for its config file."""
    port = port or free_port()
    config = folder / f"mosquitto-{port}.conf"
    # `user root` only stops a Mosquitto started by root from giving up its access to the folder.
    config.write_text(
        f"listener {port} {LOOPBACK}\nallow_anonymous true\nset_tcp_nodelay true\n"
        f"user root\nlog_dest none\n{settings}\n"
    )
    process = subprocess.Popen([require("mosquitto"), "-c", config])
    try:
        async with asyncio.timeout(10):
            while not _listening(port):
                assert process.poll() is None, "Mosquitto did not start"
                await asyncio.sleep(0.01)
        yield Broker(LOOPBACK, port)
    finally:
        process.kill()
        process.wait()


def running_broker(kind, folder):
    """An async context manager that yields the Broker. `kind` is one of KINDS."""
    return embedded_broker() if kind == "embedded" else mosquitto(folder)


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
