"""Real browsers for tests: `from browsers import browser, page  # noqa: F401`."""

import importlib.util
import os
import shutil

import pytest

_NO_BACKGROUND_TRAFFIC = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_NO_FIREFOX_TRAFFIC = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@pytest.fixture(scope="module")
def firefox(require):
    """Selenium's driver of a stock Firefox. Playwright can drive only its own builds of it."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which(os.environ.get("PROBDB_GECKODRIVER", "geckodriver"))
    require(importlib.util.find_spec("selenium"), "needs Selenium: pip install selenium")
    require(program and driver, "needs firefox and geckodriver on the PATH, or PROBDB_GECKODRIVER")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in _NO_FIREFOX_TRAFFIC.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as launched:
        yield launched


@pytest.fixture(scope="module")
def browser(require):
    program = shutil.which(os.environ.get("PROBDB_CHROMIUM", "chromium"))
    require(importlib.util.find_spec("playwright"), "needs Playwright: pip install playwright")
    require(program, "needs chromium on the PATH; PROBDB_CHROMIUM names another program")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", *_NO_BACKGROUND_TRAFFIC]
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
