import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from probdb.loading.corpus import store_corpus
from probdb.store import Store, upkeep
from tests.store import samples
from tests.store.faults import write_pair
from tests.store.samples import client, client_rows, published, put_numbers, rows


def test_two_writers_beside_four_readers(tmp_path):
    store = Store.create(tmp_path / "db", samples.grid())
    write_pair(store, 0)
    roles = [("reader", 6)] * 2 + [("client", 6)] * 2 + [("writer", 3)] * 2
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.store.actors", role, store.path, str(count)],
            cwd=Path(__file__).parents[2],
        )
        for role, count in roles
    ]
    try:
        assert [process.wait(180) for process in reversed(processes)] == [0] * 6
    finally:
        for process in processes:
            process.kill()
    assert client_rows(store.path, "SELECT (FROM A), (FROM B)") == [(6, 6)]


def test_threads_that_share_a_missing_database_take_turns(tmp_path):
    store = Store(tmp_path / "db", samples.grid())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: put_numbers(store, name, [1]), "ABC"))
    assert client_rows(store.path, "FROM A, B, C") == [(1, 1, 1)]


def test_a_reader_neither_waits_for_a_writer_nor_sees_its_work(folder):
    with Store(folder, None).commit() as change:
        change.drop("Seed")
        assert rows(Store.open(folder).snapshot(), "SELECT count(*) FROM Seed") == [(2,)]
    assert "Seed" not in Store.open(folder).snapshot().tables


def test_an_open_client_outlives_loads_publishes_and_vacuums(store):
    query = "SELECT min(study), (FROM near()) FROM studies"
    [old] = store.snapshot().paths("studies")
    with client(store.path) as dashboard:
        store_corpus(store, samples.corpus("c", "d"), replace=True)
        with store.commit() as change:
            change.publish_result(published(store, "more", ()), pa.table({"n": [1]}))
        for _ in range(2):  # testing the client's lock must not release it
            assert upkeep.vacuum(store).held == 1
            assert dashboard.execute(query).fetchall() == [("synthetic-a", "synthetic-b")]
    assert client_rows(store.path, query) == [("c", "d")]
    assert upkeep.vacuum(store).held == 0 and not old.exists()


def test_vacuum_spares_a_snapshot_and_its_cache_until_it_is_let_go(store):
    old = store.snapshot()
    assert store.snapshot() is old and old.cache.find("runs") is None
    cached = old.cache.write("runs", lambda path: path.write_bytes(b"runs"))
    put_numbers(store, "N", [1])
    assert store.snapshot().cache.find("runs") == cached
    store_corpus(store, samples.corpus("c", "d"), replace=True)
    assert store.snapshot().cache.find("runs") is None
    assert upkeep.vacuum(store).held == 1
    assert (
        rows(old, "SELECT min(study) FROM studies") == [("synthetic-a",)] and cached.read_bytes() == b"runs"
    )
    del old
    assert upkeep.vacuum(store).held == 0 and not cached.exists()
    assert upkeep.vacuum(store).files == 0


def test_vacuum_removes_abandoned_files_but_not_a_persons(store):
    folder = store.snapshot().cache.write("runs", Path.touch).parent
    kept = [store.path / "notes.txt", store.path / "data" / "mine.parquet", folder / ".partial-new"]
    for path in (*kept, folder / ".partial-old"):
        path.touch()
    os.utime(folder / ".partial-old", (0, 0))
    upkeep.vacuum(store)
    assert all(path.exists() for path in kept) and not (folder / ".partial-old").exists()
