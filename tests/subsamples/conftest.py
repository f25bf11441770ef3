import pytest

from probdb.subsamples import intervals
from probdb.subsamples.aligned import NotRowByRow
from tests.subsamples.reruns import literature


@pytest.fixture(scope="package")
def db():
    with literature() as database:
        yield database


@pytest.fixture
def each_route(monkeypatch):
    """each_route(compute) gives the result as it comes, and with a draw column in blocks of 4."""

    def refuse(*_):
        raise NotRowByRow

    def results(compute):
        yield compute()
        with monkeypatch.context() as patch:
            patch.setattr(intervals, "aligned", refuse)
            patch.setattr(intervals, "_LARGEST_BLOCK", 4)
            yield compute()

    return results
