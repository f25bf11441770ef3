import shutil

import pytest

from probdb.store import Store
from tests.store import samples


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return samples.build(tmp_path_factory.mktemp("store") / "built").path


@pytest.fixture
def folder(built, tmp_path):
    """A copy of the sample database, for a test to change."""
    return shutil.copytree(built, tmp_path / "db")


@pytest.fixture
def store(folder):
    return Store.open(folder)
