import pytest

from probdb.loading.demo import build_demo
from tests.server.running import serving


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """The synthetic demo database."""
    folder = tmp_path_factory.mktemp("served") / "lit"
    build_demo(folder)
    return folder


@pytest.fixture(scope="session")
def served(demo_folder):
    """With one worker, whatever a query left behind would meet the next."""
    with serving(demo_folder) as running:
        yield running
