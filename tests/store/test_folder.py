import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from probdb import Error
from probdb.loading.overview import overview
from probdb.sql.functions import FUNCTIONS
from probdb.sql.quoting import identifier
from probdb.store import Store, upkeep
from tests.store import samples
from tests.store.samples import client_rows, published, put_numbers, rows

EVERYTHING = """SELECT (FROM counted), (FROM near()), (SELECT count(*) FROM near(radius := 9)), (FROM kept),
    (SELECT sum(prob) FROM topic_loadings), (SELECT count(*) FROM region_voxels), (SELECT sum(p) FROM Seed)"""
ANSWER = [(4, "synthetic-b", 3, 0.5, 2.0, 99, 0.75)]


def test_format_1_stays_readable(tmp_path):
    store = Store.open(shutil.copytree(samples.FORMAT_1, tmp_path / "db"))
    assert rows(store.snapshot(), EVERYTHING) == client_rows(store.path, EVERYTHING) == ANSWER
    assert upkeep.check(store.snapshot()) == []
    assert (store.snapshot().grid.mask == samples.grid().mask).all()
    put_numbers(store, "Later", [1])
    assert client_rows(store.path, "FROM Later") == [(1,)]


@pytest.mark.parametrize("loaded", [False, True])
def test_the_manifest_is_true_of_the_tables(built, loaded):
    snapshot = (Store.open(built) if loaded else Store.memory()).snapshot()
    with duckdb.connect() as connection:
        snapshot.attach(connection)
        for name, table in snapshot.tables.items():
            found = connection.table(name)
            assert [(c.name, c.type) for c in table.columns] == list(
                zip(found.columns, found.types, strict=True)
            )
            for column in table.columns:
                assert column.nullable or not found.filter(f"{column.name} IS NULL").fetchall()
            for key in table.keys:
                assert len(found.select(*key).distinct()) == len(found)
            assert not table.files or table.rows == len(found)


def test_clients_see_descriptions_and_functions(store):
    undescribed = """SELECT table_name FROM duckdb_columns() WHERE NOT internal AND comment IS NULL
        GROUP BY ALL ORDER BY ALL"""
    assert client_rows(store.path, undescribed) == [("Seed",), ("Tag",), ("counted",), ("kept",)]
    macros = client_rows(store.path, "SELECT function_name FROM duckdb_functions() WHERE NOT internal")
    assert {name for (name,) in macros} == {*FUNCTIONS, "near"}
    [(tags,)] = client_rows(store.path, "SELECT tags FROM duckdb_databases() WHERE NOT internal")
    assert tags["storage_version"].startswith("v1.4.0")


def test_attach_brings_only_what_is_needed(built):
    with duckdb.connect() as connection:
        Store.open(built).snapshot().attach(connection, ["near"])
        assert connection.execute("SHOW TABLES").fetchall() == [("peaks",)]
        assert connection.execute("FROM near()").fetchall() == [("synthetic-b",)]


def test_opening_and_reading_import_nothing_heavy(built):
    script = f"""import sys, duckdb, pathlib
from probdb.data_loaders.files import read_bytes, tidy
from probdb.store import Store
tidy(read_bytes(pathlib.Path({str(built)!r}, "manifest.json")).decode())
for store in Store.open({str(built)!r}), Store.memory():
    snapshot = store.snapshot()
    snapshot.grid.step, snapshot.sources, snapshot.attach(duckdb.connect(), ["peaks"])
print(sys.modules.keys() & {{"numpy", "pandas", "pyarrow", "nibabel", "filelock"}})"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("name", ['it\'s "moved" [1] *? {a,b}', "study=1/x=2 %20 é#;"])
def test_a_moved_folder_works_and_ignores_its_old_place(store, tmp_path, name):
    moved = tmp_path / name
    moved.parent.mkdir(exist_ok=True)
    store.path.rename(moved)
    again = Store.open(moved)
    assert client_rows(moved, EVERYTHING) == rows(again.snapshot(), EVERYTHING) == ANSWER
    put_numbers(again, "N", [1])
    assert client_rows(moved, "FROM N") == [(1,)]
    assert upkeep.vacuum(again).files and upkeep.check(again.snapshot()) == []
    with pytest.raises(Error, match="no database here"):
        store.snapshot()


def test_a_pattern_in_the_path_matches_no_neighbour(built, tmp_path):
    shutil.copytree(built, tmp_path / "db1")
    store = Store.open(shutil.copytree(built, tmp_path / "db*"))
    assert client_rows(store.path, EVERYTHING) == ANSWER


def test_a_file_system_without_hard_links(folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    store = Store.open(folder)
    built = (folder / "catalog.duckdb").stat().st_ino
    assert store.refresh_catalog() and (folder / "catalog.duckdb").stat().st_ino == built
    assert client_rows(folder, EVERYTHING) == ANSWER


@contextmanager
def read_only_copy(source):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source, Path(scratch) / "db")
        for path in (Path(scratch), folder, *folder.rglob("*")):
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # permissions don't bind root
        try:
            yield folder
        finally:
            os.seteuid(user)


def test_read_only_storage_can_be_queried(built):
    with read_only_copy(built) as folder:
        store = Store.open(folder)
        assert rows(store.snapshot(), EVERYTHING) == ANSWER
        assert upkeep.check(store.snapshot()) == []
        assert store.snapshot().cache.write("runs", lambda path: path.write_bytes(b"1")) is None
        assert "could not be rebuilt" in overview(store.snapshot())
        for write in (lambda: put_numbers(store, "N", [1]), lambda: upkeep.vacuum(store)):
            with pytest.raises(Error, match="can't write to the database"):
                write()


def test_a_newer_format_is_refused(folder):
    (folder / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(Error, match=r"format 2.*\n.*upgrade"):
        Store.open(folder, create=True)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1', '{"name": "a web app"}', '{"format": "x"}'])
def test_a_damaged_manifest_is_named(folder, content):
    (folder / "manifest.json").write_text(content)
    with pytest.raises(Error, match=r"manifest\.json: this is no manifest"):
        Store.open(folder, create=True)


def test_what_is_no_database_is_left_alone(folder, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("mine")
    (folder / "manifest.json").unlink()
    before = set(tmp_path.rglob("*"))
    for path in (tmp_path / "notes", tmp_path / "notes" / "mine.txt", folder):
        with pytest.raises(Error, match="no probdb database"):
            Store.open(path, create=True)
        with pytest.raises(Error, match="not an empty folder"):
            Store.create(path, samples.grid())
    with pytest.raises(Error, match="no database here"):
        Store.open(tmp_path / "missing")
    assert set(tmp_path.rglob("*")) == before


def test_a_database_is_not_made_twice(built):
    with pytest.raises(Error, match="already"):
        Store.create(built, samples.grid())


def test_check_finds_each_kind_of_damage(store):
    snapshot = store.snapshot()
    [peaks], [studies], [seed] = map(snapshot.paths, ("peaks", "studies", "Seed"))
    peaks.write_bytes(peaks.read_bytes()[:-1])
    studies.write_bytes(studies.read_bytes()[::-1])
    seed.unlink()
    found = "\n".join(upkeep.check(snapshot))
    assert len(found.splitlines()) == 3
    assert "bytes instead of" in found and "checksum" in found and "Seed: " in found
    with pytest.raises(Error, match="damaged"):
        snapshot.attach(duckdb.connect(), ["peaks"])


def test_check_works_on_a_damaged_copy(folder):
    peaks = next(folder.glob("data/peaks-*"))
    peaks.write_bytes(bytes(peaks.stat().st_size))
    [problem] = upkeep.check(Store.open(folder).snapshot())
    assert "peaks" in problem


def test_a_live_object_is_one_statement(built):
    store = Store.open(built)
    with pytest.raises(Error, match="more than one"), store.commit() as change:
        change.publish_live(published(store, "two", (), query="SELECT 1; SELECT 2"))


def test_names_stay_text(store):
    name, column = '../it\'s "a"; DROP VIEW peaks; --', "a\"b', c"
    with store.commit() as change:
        change.publish_result(published(store, name, (), description="it's"), pa.table({column: ["x'y"]}))
    assert client_rows(store.path, f"SELECT {identifier(column)} FROM {identifier(name)}") == [("x'y",)]
    assert client_rows(store.path, EVERYTHING) == ANSWER


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Peaks", "standard"),
        ("seed", "letter case"),
        ("near", "published"),
        ("Tag", "corpus"),
        (" ", "blank"),
    ],
)
def test_names_that_clash(built, name, cause):
    with pytest.raises(Error, match=cause):
        put_numbers(Store.open(built), name, [1])


@pytest.mark.parametrize("name", ["bfb", "read_parquet"])
def test_a_macro_hides_no_function(built, name):
    store = Store.open(built)
    with pytest.raises(Error, match="name of a function"), store.commit() as change:
        change.publish_live(published(store, name, (), query="SELECT a", parameters={"a": None}))


def test_a_stored_result_ages_with_its_own_data(store):
    with store.commit() as change:
        change.publish_result(published(store, "seeds", ("Seed",)), duckdb.connect().sql("SELECT 1 AS n"))
    put_numbers(store, "Seed", [1])
    assert store.snapshot().is_stale("seeds") and not store.snapshot().is_stale("kept")
    assert "older than its data" in overview(store.snapshot())


def test_no_commit_breaks_a_live_object(store):
    with store.commit() as change:
        change.publish_live(published(store, "seeds", ("Seed",), query='SELECT p FROM "Seed"'))
    version = store.snapshot().version
    with pytest.raises(Error, match="'seeds' would not work"):
        put_numbers(store, "Seed", [1])
    with pytest.raises(Error, match="'seeds' reads 'Seed'"), store.commit() as change:
        change.drop("Seed")
    with pytest.raises(Error, match="read itself"), store.commit() as change:
        change.publish_live(published(store, "seeds", ("seeds",), query="FROM seeds"), replace_old=True)
    assert store.snapshot().version == version
