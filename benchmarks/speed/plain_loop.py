"""The baseline of throughput: neuralSPOT's raw records from a port, published one by one.

It has no store and no analysis. Its arguments: port, broker's port, topic, number of events.
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

import aiomqtt

from firmware_protocol.mirrors import EVENT_STATS, tag_text

RECORD = EVENT_STATS["m55"]


async def main(port: str, broker_port: str, topic: str, count: str) -> None:
    size = RECORD.sizeof()
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", int(broker_port), socket_options=no_delay) as client:
        with Path(port).open("rb") as link:
            for _ in range(int(count)):
                record = RECORD.parse(link.read(size))
                event = {
                    "tag": tag_text(record.tag),
                    "elapsed_us": record.elapsed_us,
                    "cycles": record.perf_delta.cyccnt,
                    "counters": record.pmu_delta.counterValue,
                }
                await client.publish(topic, json.dumps(event), qos=1)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
