import asyncio

from bridge.daemon.embedded import embedded_broker
from bridge.mqtt.connection import connect
from tests.support.tools import require


async def test_a_new_client_gets_only_the_retained_messages_that_it_asked_for():
    require("mosquitto_sub")
    async with embedded_broker() as broker, connect(broker) as other:
        await other.subscribe("theirs")
        await other.publish("theirs", b"stray", retain=True)
        await other.publish("mine", b"wanted", retain=True)
        options = f"-h {broker.host} -p {broker.port} -t mine -C 1 -W 10".split()
        subscriber = await asyncio.create_subprocess_exec(
            "mosquitto_sub", *options, stdout=asyncio.subprocess.PIPE
        )
        assert (await subscriber.communicate())[0] == b"wanted\n"
