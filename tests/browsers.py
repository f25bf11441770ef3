"""A real browser for tests: `from browsers import browser, page  # noqa: F401`."""

import importlib.util
import os
import shutil

import pytest

_SOFTWARE_WEBGL = ["--disable-gpu", "--enable-unsafe-swiftshader"]
_NO_BACKGROUND_TRAFFIC = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser(require):
    program = shutil.which(os.environ.get("PROBDB_CHROMIUM", "chromium"))
    require(importlib.util.find_spec("playwright"), "needs Playwright: pip install playwright")
    require(program, "needs chromium on the PATH; PROBDB_CHROMIUM names another program")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=_SOFTWARE_WEBGL + _NO_BACKGROUND_TRAFFIC
        )
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A page that reaches nothing but this machine's loopback address."""
    context = browser.new_context(viewport={"width": 1280, "height": 1000})
    context.set_default_timeout(60_000)
    context.route(
        lambda url: url.startswith("http") and not url.startswith(("http://127.0.0.1:", "http://localhost:")),
        lambda route: route.abort(),
    )
    yield context.new_page()
    context.close()
