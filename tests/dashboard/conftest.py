import pytest_asyncio
from playwright.async_api import async_playwright

from tests.support.tools import require

LAPTOP = {"width": 1366, "height": 680}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = require("chromium")
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = await playwright.chromium.launch(executable_path=chromium, args=flags)
        yield await browser.new_context(viewport=LAPTOP)
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """Fails the test if a script throws or breaks the page's policy. Keeps `page.requested`."""
    page = await browser.new_page()
    errors, page.requested = [], []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    await page.close()
    assert not errors
