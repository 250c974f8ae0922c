"""The links themselves, on gadgets whose ids no rule of the daemon names."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest

from bridge.links import usb_bulk
from bridge.links.ports import open_link
from bridge.model.errors import Unavailable
from firmware_protocol import framing
from tests.system import machine

UNNAMED_IDS = "cafe:4012"


def plug_bare(gadget, link):
    gadget.plug(None, link, UNNAMED_IDS)
    machine.until(lambda: gadget.tty)
    machine.run("udevadm", "settle")


@asynccontextmanager
async def listening(port):
    received = bytearray()
    async with open_link(port, 115200) as opened:
        opened.listen(received.extend, lambda loss: received.extend(loss.message.encode()))
        yield opened, received


async def arrival(buffer, size):
    async with asyncio.timeout(10):
        while len(buffer) < size:
            await asyncio.sleep(0.01)
    data = bytes(buffer)
    buffer.clear()
    return data


async def test_transfers_of_whole_packets_complete_with_no_later_traffic(link, fast, slow):
    for gadget in (fast, slow):
        plug_bare(gadget, link)
        async with listening(gadget.port) as (opened, received):
            # 62 and 510 fill a packet together with the prefix.
            for size in (62, 64, 128, 510, 512, 4096):
                data = random.Random(size).randbytes(size)
                opened.write(data)
                assert await arrival(gadget.heard, size) == data
                await asyncio.to_thread(gadget.send, data)
                assert await arrival(received, size) == data
        assert not gadget.may_send


@pytest.mark.parametrize("cut", [10, 64, 128])
async def test_a_frame_that_straddles_a_read_timeout_decodes_once(slow, cut):
    frame = framing.Frame(0x80, 1, bytes(range(150)))
    data = framing.encode(frame)
    plug_bare(slow, "usb")
    async with listening(slow.port) as (_, received):
        for part in (data[:cut], data[cut:]):
            await asyncio.to_thread(slow.send, part)
            await asyncio.sleep(3 * usb_bulk._READ_MS / 1000)
        assert framing.Decoder().feed(await arrival(received, len(data))) == [frame]


async def test_an_open_port_is_busy(link, fast):
    plug_bare(fast, link)
    async with listening(fast.port) as (_, received):
        with pytest.raises(Unavailable) as refusal:
            async with listening(fast.port):
                pass
        assert refusal.value.code == "port_busy"
        await asyncio.to_thread(fast.send, b"undisturbed")
        assert await arrival(received, 11) == b"undisturbed"


@pytest.mark.parametrize("turns", range(4))
async def test_a_link_that_is_cancelled_twice_still_lets_go(fast, turns):
    plug_bare(fast, "usb")
    reading = asyncio.Event()

    async def read():
        async with listening(fast.port):
            reading.set()
            await asyncio.Event().wait()

    task = asyncio.create_task(read())
    await reading.wait()
    task.cancel()
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    async with asyncio.timeout(10):
        while fast.may_send:
            await asyncio.sleep(0.01)


async def test_usb_ids_name_a_port_only_if_one_device_has_them(fast, slow):
    plug_bare(fast, "usb")
    async with listening(f"usb:{UNNAMED_IDS.upper()}"):
        assert fast.may_send
    plug_bare(slow, "usb")
    with pytest.raises(Unavailable, match=f"{fast.port} or {slow.port}"):
        async with listening(f"usb:{UNNAMED_IDS}"):
            pass
