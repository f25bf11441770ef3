import os

import pytest


@pytest.fixture(scope="session")
def seeds():
    """seeds(count) is the quick share; PROBDB_TEST_SEEDS=20000, or =500:510, asks for others."""
    asked = os.environ.get("PROBDB_TEST_SEEDS")
    return lambda count: range(*map(int, asked.split(":"))) if asked else range(count)
