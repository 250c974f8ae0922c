"""A connection to a broker: the one place that touches aiomqtt.

Everything is QoS 1, and every wait has a time limit or ends when the connection does.
"""

import asyncio
import logging
import secrets
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.client import topic_matches_sub
from paho.mqtt.subscribeoptions import SubscribeOptions

from bridge.model.errors import Unavailable, UsageError
from bridge.mqtt.address import Broker

CONNECT_TIMEOUT_S = 3.0
ACKNOWLEDGE_TIMEOUT_S = 20.0
KEEPALIVE_S = 15
IN_FLIGHT = 16
INBOX_MESSAGES = 10_000

_MAX_PACKET_BYTES = 2**28 - 1
_MAX_TOPIC_BYTES = 2**16 - 1
_PUBLISH_OVERHEAD_BYTES = 10
_UNSUPPORTED_VERSION = 0x84

# Failures reach the caller as errors, so the library's own account of them is noise.
_library_log = logging.getLogger(f"{__name__}.library")
_library_log.setLevel(logging.CRITICAL)

T = TypeVar("T")


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class Refused(Unavailable):
    """The broker will not take one message or subscription. The connection is still good."""


class _Client(aiomqtt.Client):
    """Keeps what aiomqtt drops: the broker's size limit and its verdict on each publish."""

    def __init__(self, broker: Broker, **options: Any) -> None:
        super().__init__(broker.host, broker.port, **options)
        self.max_packet_bytes = _MAX_PACKET_BYTES
        self.filters: set[str] = set()
        self.inbox: deque[Message] = deque()
        self.arrival = asyncio.Event()
        self.dropped = 0
        self._verdicts: dict[int, asyncio.Future[Any]] = {}

    @property
    def ended(self) -> asyncio.Future[None]:
        return self._disconnected

    def send(self, message: Message) -> asyncio.Future[Any]:
        sent = self._client.publish(message.topic, message.payload, 1, message.retain)
        verdict = self._verdicts[sent.mid] = self._loop.create_future()
        return verdict

    def abandon(self) -> None:
        """Closes the socket, which aiomqtt leaves open after a failed or cancelled handshake."""
        self._client._sock_close()
        for future in (self._connected, self._disconnected):
            if not future.cancel() and not future.cancelled():
                future.exception()  # or asyncio reports it as never retrieved

    def _on_connect(  # type: ignore[override]
        self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        self.max_packet_bytes = getattr(properties, "MaximumPacketSize", _MAX_PACKET_BYTES)
        super()._on_connect(client, userdata, flags, reason, properties)

    def _on_disconnect(self, *arguments: Any) -> None:
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError("it closed the connection"))
        super()._on_disconnect(*arguments)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        """aiomqtt watches the descriptor a moment later, even if it has been closed by then."""

        def write() -> None:
            try:
                client.loop_write()
            except Exception as error:
                if not self._disconnected.done():
                    self._disconnected.set_exception(error)

        def watch() -> None:
            if sock.fileno() >= 0:
                self._loop.add_writer(sock.fileno(), write)

        self._loop.call_soon_threadsafe(watch)

    def _on_publish(self, client: Any, userdata: Any, mid: int, reason: Any, _: Any) -> None:
        verdict = self._verdicts.pop(mid, None)
        if verdict is not None and not verdict.done():
            verdict.set_result(reason)

    def _on_message(self, client: Any, userdata: Any, message: Any) -> None:
        # amqtt also sends a new client the retained messages that other clients asked for.
        if not any(topic_matches_sub(each, message.topic) for each in self.filters):
            return
        if len(self.inbox) >= INBOX_MESSAGES:
            self.dropped += 1
            return
        self.inbox.append(Message(message.topic, message.payload, bool(message.retain)))
        self.arrival.set()


class Connection:
    """Its calls raise Unavailable (`no_broker`) once the connection is lost."""

    def __init__(self, broker: Broker, client: _Client, mqtt5: bool) -> None:
        self.broker = broker
        self.mqtt5 = mqtt5
        self._client = client
        self._in_flight = asyncio.Semaphore(IN_FLIGHT)

    @property
    def dropped(self) -> int:
        """Messages that arrived while the inbox was full."""
        return self._client.dropped

    def room(self, topic: str) -> int:
        """The largest payload that the broker takes on this topic."""
        return self._client.max_packet_bytes - len(topic.encode()) - _PUBLISH_OVERHEAD_BYTES

    async def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Returns when the broker has taken it. Concurrent calls go out in the order made."""
        if len(payload) > self.room(topic) or len(topic.encode()) > _MAX_TOPIC_BYTES:
            raise Refused(
                "too_large",
                f"A message of {len(payload)} bytes on {topic[:200]} is too large for the broker, "
                f"whose limit is {self._client.max_packet_bytes}. Raise its max_packet_size.",
            )
        async with self._in_flight:
            verdict = await self._answer(self._client.send(Message(topic, payload, retain)))
        if verdict.is_failure:
            raise self._refusal(f"a message on {topic}", verdict)

    async def subscribe(self, *filters: str) -> None:
        """With MQTT 5, a message that was published as retained always arrives marked so."""
        self._client.filters.update(filters)
        options = SubscribeOptions(qos=1, retainAsPublished=True) if self.mqtt5 else 1
        request: Any = [(each, options) for each in filters]
        subscribing = self._client.subscribe(request, timeout=ACKNOWLEDGE_TIMEOUT_S)
        try:
            verdicts: Any = await self._answer(asyncio.create_task(subscribing))
        except aiomqtt.MqttError:
            raise self._loss() from None
        for each, verdict in zip(filters, verdicts, strict=True):
            if verdict.is_failure:
                raise self._refusal(f"a subscription to {each}", verdict)

    async def receive(self) -> Message:
        """The next message that matches a subscription. Cancelling it loses none."""
        client = self._client
        while not client.inbox:
            client.arrival.clear()
            await self._answer(asyncio.create_task(client.arrival.wait()), timeout_s=None)
        return client.inbox.popleft()

    async def messages(self) -> AsyncIterator[Message]:
        while True:
            yield await self.receive()

    async def _answer(
        self, answer: asyncio.Future[T], timeout_s: float | None = ACKNOWLEDGE_TIMEOUT_S
    ) -> T:
        either: list[asyncio.Future[Any]] = [answer, self._client.ended]
        try:
            await asyncio.wait(either, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise self._loss()
            return answer.result()
        finally:
            answer.cancel()

    def _loss(self) -> Unavailable:
        return Unavailable(
            "no_broker",
            f"The connection to the broker at {self.broker} was lost. Check that it is running.",
        )

    def _refusal(self, what: str, verdict: object) -> Refused:
        return Refused(
            "refused", f"The broker at {self.broker} refused {what}: {verdict}. Check its ACL."
        )


@asynccontextmanager
async def connect(
    broker: Broker, *, client_id: str | None = None, will: Message | None = None
) -> AsyncIterator[Connection]:
    """The broker publishes the will unless the block ends without an exception."""
    client_id = client_id or f"pmu-{secrets.token_hex(8)}"
    mqtt5 = broker.version != "3.1.1"
    try:
        try:
            client = await _open(broker, mqtt5, client_id, will)
        except aiomqtt.MqttError as error:
            if broker.version != "auto" or not _may_be_older(error):
                raise
            mqtt5 = False
            client = await _open(broker, mqtt5, client_id, will)
    except MqttConnectError as error:
        raise Unavailable(
            "no_broker",
            f"The broker at {broker} refused the connection ({error.rc}). Check the user name "
            "and the password.",
        ) from None
    except UsageError as error:  # a secret's file has gone since it was checked
        raise Unavailable(error.code, error.message) from None
    except aiomqtt.MqttError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            raise Unavailable(
                "no_broker",
                f"The certificate of {broker} cannot be trusted: {error.__context__.verify_message}"
                ". Check the ca_file, and that the certificate names this host.",
            ) from None
        if _may_be_older(error) or isinstance(
            error.__context__, ssl.SSLError | ConnectionResetError
        ):
            raise Unavailable(
                "no_broker",
                f"No MQTT session starts at {broker} ({error}). Check that it is a broker, and "
                "whether it wants TLS (mqtts://) or a client certificate.",
            ) from None
        raise Unavailable(
            "no_broker",
            f"No MQTT broker answers at {broker} ({error}). Start one (`pmu-bridge serve` has one "
            "built in), or name another with --broker.",
        ) from None
    try:
        yield Connection(broker, client, mqtt5)
        with suppress(aiomqtt.MqttError):
            await client.__aexit__(None, None, None)
    finally:
        client.abandon()


def _may_be_older(error: aiomqtt.MqttError) -> bool:
    """A 3.1.1 broker meets MQTT 5 by saying so, by hanging up or with silence."""
    if isinstance(error, MqttConnectError):
        return error.rc == _UNSUPPORTED_VERSION
    return not isinstance(error.__context__, OSError) or str(error) == "Operation timed out"


async def _open(broker: Broker, mqtt5: bool, client_id: str, will: Message | None) -> _Client:
    # Always a new client: a reused one resends old messages.
    client = _Client(
        broker,
        identifier=client_id,
        protocol=aiomqtt.ProtocolVersion.V5 if mqtt5 else aiomqtt.ProtocolVersion.V311,
        will=aiomqtt.Will(will.topic, will.payload, 1, will.retain) if will else None,
        timeout=CONNECT_TIMEOUT_S,
        keepalive=KEEPALIVE_S,
        logger=_library_log,
        username=broker.credentials.username,
        password=broker.credentials.password(),
        tls_context=broker.credentials.tls_context() if broker.tls else None,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )
    try:
        return await client.__aenter__()
    except BaseException:
        client.abandon()
        raise
