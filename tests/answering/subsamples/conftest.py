import pytest

from probdb.answering.draws import evaluation
from probdb.answering.draws.variation import drawn_layouts
from tests.answering.subsamples.reruns import literature


@pytest.fixture(scope="package")
def db():
    with literature() as database:
        yield database


@pytest.fixture
def each_route(monkeypatch):
    """each_route(compute) gives the result as it comes, and with a draw column in blocks of 4."""

    def results(compute):
        yield compute()
        with monkeypatch.context() as patch:
            patch.setattr(
                evaluation, "drawn_layouts", lambda root, **_: drawn_layouts(root, totals_only=True)
            )
            patch.setattr(evaluation, "LARGEST_BLOCK", 4)
            yield compute()

    return results
