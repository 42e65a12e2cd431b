"""Chromium for the tests of pages. Mark such tests `browser`, and import the fixtures that they use."""

import shutil
from urllib.parse import urlsplit

import pytest

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    """One for each module: while Playwright runs, its event loop occupies the main thread."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page that reaches only this machine. `blocked` has the other addresses that it asked for."""
    with chromium.new_context() as context:
        page = context.new_page()
        page.blocked, page.errors = [], []
        page.on("pageerror", lambda error: page.errors.append(error))

        def block(route):
            page.blocked.append(route.request.url)
            route.abort()

        context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", "localhost", None), block)
        yield page
