"""Following what bridges publish."""

import time
from collections import deque
from collections.abc import AsyncGenerator

import msgspec

from bridge.client.directory import Address, decoded
from bridge.client.session import Session, Settings
from bridge.model.result import LogLine, Result
from bridge.model.status import BoardState, BridgeState, EventBatch, JobStatus, Reply
from bridge.model.telemetry import Telemetry
from bridge.mqtt.parts import Joiner
from bridge.mqtt.topics import ANY, Topic, Topics

BACKLOG = 10_000

Content = BridgeState | BoardState | Reply | JobStatus | Result | LogLine | Telemetry | EventBatch

_CONTENTS: dict[str, type[Content]] = {
    "state": BoardState,
    "replies": Reply,
    "jobs": JobStatus,
    "results": Result,
    "log": LogLine,
    "telemetry": Telemetry,
    "events": EventBatch,
}


class Update(msgspec.Struct, kw_only=True, frozen=True):
    bridge: str
    board: str | None  # None for the bridge's own state
    kind: str  # the topic's name: state, replies, jobs, results, log, telemetry or events
    content: Content
    dropped: int = 0  # updates lost just before this one, because the reader was too slow


async def updates(
    settings: Settings, address: Address | None, samples: bool
) -> AsyncGenerator[Update, None]:
    # A connection of its own gets the retained states afresh, and takes its subscriptions along.
    session = Session(settings)
    backlog: deque[tuple[Topic, bytes]] = deque(maxlen=BACKLOG)
    dropped = 0
    joining: dict[str, tuple[str, Joiner]] = {}

    def hear(topic: Topic, payload: bytes) -> None:
        nonlocal dropped
        if not address or (topic.bridge == address.bridge and topic.board in (None, address.board)):
            if topic.kind == "results" and topic.key:
                # A bridge sends one result at a time, so one joiner serves each.
                job_id = topic.key.partition("/")[0]
                if joining.get(topic.bridge, ("",))[0] != job_id:
                    joining[topic.bridge] = job_id, Joiner()
                if not (document := joining[topic.bridge][1].add(topic.key, payload)):
                    return
                del joining[topic.bridge]
                payload = document
            dropped += len(backlog) == BACKLOG
            backlog.append((topic, payload))

    session.listeners.append(hear)
    bridge, board = address or (ANY, ANY)
    topics = Topics(bridge, settings.prefix).board(board)
    await session.subscribe(
        topics.reply(ANY), topics.job(ANY), topics.result(ANY), topics.log, topics.telemetry
    )
    await session.subscribe(topics.part(ANY, ANY))
    if samples:
        await session.subscribe(topics.events)
    async with session.running():
        connected = time.monotonic()
        while True:
            if backlog:
                topic, payload = backlog.popleft()
                if content := _content(session, topic, payload):
                    lost, dropped = dropped, 0
                    yield Update(
                        bridge=topic.bridge,
                        board=topic.board,
                        kind=topic.kind,
                        content=content,
                        dropped=lost,
                    )
            elif session.connection is None and time.monotonic() > connected + settings.patience_s:
                raise session.failure
            else:
                was_connected = session.connection is not None
                await session.changed(settings.patience_s / 10)
                if was_connected:
                    connected = time.monotonic()


def _content(session: Session, topic: Topic, payload: bytes) -> Content | None:
    if topic.board is None:
        return decoded(payload, BridgeState)
    content: Content | None = decoded(payload, _CONTENTS[topic.kind])
    if isinstance(content, BoardState) and (
        content.start_id != session.directory.start_id(topic.bridge)
    ):
        error = session.directory.info(Address(topic.bridge, topic.board)).error
        return msgspec.structs.replace(content, online=False, error=error)
    return content
