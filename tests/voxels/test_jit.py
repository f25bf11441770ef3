import time

import pytest

from probdb.arrays.threads import chunks, in_threads


def test_results_come_in_order(monkeypatch):
    monkeypatch.setenv("PROBDB_THREADS", "3")
    assert list(in_threads(sum, chunks(95, 10))) == [sum(range(n, min(n + 10, 95))) for n in range(0, 95, 10)]


def test_an_interruption_starts_no_more_work(monkeypatch):
    monkeypatch.setenv("PROBDB_THREADS", "2")
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.001)
        if item == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(1000)))
    assert len(started) < 10
