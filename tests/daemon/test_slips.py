"""Slips with mosquitto_pub that must not meet silence."""

import pytest

from tests.daemon.listener import ROOT, listening
from tests.support.bench import running_bench


@pytest.mark.parametrize("broker", ["embedded", "mosquitto"])
async def test_a_missing_payload_or_command_is_pointed_out(tmp_path, broker):
    async with running_bench(tmp_path, broker=broker) as bench, listening(bench.broker) as client:
        await client.connection.publish(f"{ROOT}boards/kws/cmd/profile", b"")
        line = await client.next("kws/log", lambda line: line["level"] == "warning")
        assert "send {}" in line["message"]
        assert (await client.send("list"))["jobs"] == []
        assert (await client.send(""))["error"]["code"] == "unknown_command"
