import pytest

import probdb
from tests.browsers import browser, firefox  # noqa: F401
from tests.server.page.using import PATIENCE_MS


def is_breach(message):
    """Chromium's own editing tries an inline style when text is typed over a selection."""
    return "Content Security" in message and "style attributes" not in message


@pytest.fixture
def page(browser, served):  # noqa: F811
    """Fails on an exception, on a breach of the page's policy, and on a request to anywhere else."""
    problems = []
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: is_breach(line.text) and problems.append(line.text))
        own = (served.base, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        yield page
    assert not problems


@pytest.fixture(scope="session")
def db(demo_folder):
    """The served database, opened here, for the values that the page must show."""
    with probdb.connect(demo_folder) as db:
        yield db
