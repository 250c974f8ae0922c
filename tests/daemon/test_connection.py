import asyncio

from bridge.mqtt.connection import Message, connect
from tests.support.brokers import mosquitto


async def test_a_socket_that_closes_with_a_write_due_is_not_watched(tmp_path, caplog):
    async with mosquitto(tmp_path) as broker, connect(broker) as connection:
        connection._client.send(Message("topic", b"late"))
        connection._client._client._sock_close()
        await asyncio.sleep(0)
        connection._client.ended.set_result(None)
    assert not caplog.records
