"""The built-in broker, for one machine: MQTT 3.1.1 on loopback, with no passwords."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.model.errors import Unavailable
from bridge.mqtt.address import LOOPBACK, Broker


@asynccontextmanager
async def embedded_broker(port: int = 0) -> AsyncIterator[Broker]:
    """Port 0 takes any free port."""
    # Imported here, since it is slow to load and a daemon with its own broker never needs it.
    from amqtt.broker import Broker as Amqtt
    from amqtt.errors import BrokerError
    from amqtt.session import Session

    class Server(Amqtt):  # type: ignore[misc]
        async def _publish_retained_messages_for_subscription(
            self, subscription: tuple[str, int], session: Session
        ) -> None:
            # amqtt calls this for a new client with every other client's filter too. That sends
            # it strays, and drops its connection if anyone subscribes meanwhile.
            subscribers = self._subscriptions.get(subscription[0], ())
            if any(each.client_id == session.client_id for each, _ in subscribers):
                await super()._publish_retained_messages_for_subscription(subscription, session)

    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    server = Server(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    try:
        await server.start()
    except BrokerError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        raise Unavailable(
            "broker_port_taken",
            f"The built-in broker cannot listen on {LOOPBACK}:{port}, which is in use. If a "
            f"broker runs there, use it with --broker mqtt://{LOOPBACK}:{port}.",
        ) from error
    try:
        listener = server._servers["default"].instance
        yield Broker(LOOPBACK, next(iter(listener.sockets)).getsockname()[1], "3.1.1")
    finally:
        await server.shutdown()
