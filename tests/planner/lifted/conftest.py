import pytest

import probdb


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as database:
        yield database
