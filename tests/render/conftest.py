import pytest

import probdb


@pytest.fixture(scope="session")
def db(demo_folder):
    with probdb.connect(demo_folder) as database:
        yield database
