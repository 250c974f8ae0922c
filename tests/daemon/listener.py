"""A bare MQTT client that keeps all it hears."""

import asyncio
import json
from contextlib import asynccontextmanager

from bridge.mqtt.connection import connect

ROOT = "pmu/bench/"
OUTCOMES = ("done", "failed", "cancelled")


class Listener:
    def __init__(self, connection):
        self.connection = connection
        self.heard = []  # (topic without the bridge's and boards' levels, content)
        self._taken = set()

    def on(self, topic):
        return [content for each, content in self.heard if each == topic]

    async def next(self, topic, when=lambda content: True):
        """The first match that no earlier call has returned. A final / matches any id."""
        index = 0
        async with asyncio.timeout(20):
            while True:
                while index == len(self.heard):
                    message = await self.connection.receive()
                    if "/cmd/" not in message.topic:
                        short = message.topic.removeprefix(ROOT).removeprefix("boards/")
                        raw = "/parts/" in short
                        content = message.payload if raw else json.loads(message.payload or "null")
                        self.heard.append((short, content))
                each, content = self.heard[index]
                matches = each.startswith(topic) if topic.endswith("/") else each == topic
                if matches and index not in self._taken and when(content):
                    self._taken.add(index)
                    return content
                index += 1

    async def send(self, command, payload=None, board="kws", retain=False, **fields):
        """Returns the reply."""
        payload = json.dumps(fields).encode() if payload is None else payload
        await self.connection.publish(f"{ROOT}boards/{board}/cmd/{command}", payload, retain=retain)
        return await self.next(f"{board}/replies/", lambda reply: reply["command"] == command)

    async def outcome(self, job, board="kws"):
        return await self.next(f"{board}/jobs/{job}", lambda status: status["status"] in OUTCOMES)

    async def run(self, command, board="kws", **fields):
        reply = await self.send(command, board=board, **fields)
        assert reply["status"] == "accepted", reply
        return await self.outcome(reply["id"], board)

    async def start_long_job(self, job, **fields):
        await self.send("characterize", id=job, iterations=10_000, **fields)
        await self.next("kws/events", lambda batch: batch["job"] == job)


@asynccontextmanager
async def listening(broker):
    async with connect(broker) as connection:
        await connection.subscribe(f"{ROOT}#")
        yield Listener(connection)
