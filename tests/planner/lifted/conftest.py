import os

import pytest

import probdb


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as database:
        yield database


@pytest.fixture(scope="session")
def seeds():
    """seeds(count) is the quick share; PROBDB_TEST_SEEDS=20000, or =500:510, asks for others."""
    asked = os.environ.get("PROBDB_TEST_SEEDS")
    return lambda count: range(*map(int, asked.split(":"))) if asked else range(count)
