"""Keeping something that the bridge takes back unless it hears from us."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from bridge.model.errors import BridgeError

LEASE_S = 30.0
GIVE_BACK_S = 3.0

Call = Callable[[], Awaitable[object]]


@asynccontextmanager
async def leased(renew: Call, give_back: Call, seconds: float = LEASE_S) -> AsyncIterator[None]:
    async def keep() -> None:
        while True:
            await asyncio.sleep(seconds / 6)
            with suppress(BridgeError):  # if it is lost for good, the next command says so
                await renew()

    keeping = asyncio.create_task(keep())
    try:
        yield
    finally:
        keeping.cancel()
        with suppress(BridgeError, TimeoutError):
            async with asyncio.timeout(GIVE_BACK_S):
                await give_back()
