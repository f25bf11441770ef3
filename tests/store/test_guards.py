"""Damaged files, the disk's limit, Ctrl-C, and what a closed or killed process leaves behind."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import probdb
from probdb import settings
from probdb.interrupts import interruptible
from probdb.loading.corpus import store_corpus
from probdb.scratch import ScratchFolder
from probdb.store import Store, TableInfo, upkeep
from probdb.store.cache import Cache
from probdb.store.cached_arrays import read_arrays, write_arrays
from tests.store import samples


def flip_a_bit(path, at):
    content, before = bytearray(path.read_bytes()), path.stat()
    content[at] ^= 4
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as a failing disk would leave it


ROUTES = {
    "a rule": lambda db: db.query("ans(s, x) :- Peak(x, _, _, s)"),
    "SQL": lambda db: db.sql("FROM peaks"),
    "the server's SQL": lambda db: db.sql("FROM peaks", read_only=True),
    "a name made in SQL": lambda db: db.sql("FROM query_table('pe' || 'aks')"),
    "a live object": lambda db: db.sql("FROM near()"),
    "publishing": lambda db: db.publish("ans(s, x) :- Peak(x, _, _, s)", "copy"),
    "appending": lambda db: store_corpus(db.store, samples.corpus("c", "d"), name="more", append=True),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("at", [40, -20], ids=["data", "footer"])
def test_a_flipped_bit_is_named_before_it_is_read(folder, route, at):
    [path] = Store.open(folder).snapshot().paths("peaks")
    flip_a_bit(path, at)
    with probdb.connect(folder) as db:
        with pytest.raises(probdb.Error, match=f"{path.name} does not match its checksum") as caught:
            ROUTES[route](db)
        assert len(str(caught.value)) < 400
        assert len(db.query("ans(s) :- Study(s)")) == 2


def test_spilling_stops_at_its_limit_and_names_the_rule(monkeypatch):
    monkeypatch.setenv("PROBDB_MEMORY", "60MB")
    monkeypatch.setenv("PROBDB_THREADS", "1")
    monkeypatch.setenv("PROBDB_MAX_SPILL", "5MB")
    with probdb.connect(None) as db:
        db.add_table("N", {"n": list(range(3000))})
        program = "Pair(a * 7919 + b * b) :- N(a) & N(b)\nans(count(v)) :- Pair(v)"
        with pytest.raises(probdb.LimitError, match=r"(?s)line 1.*spill.*PROBDB_MAX_SPILL"):
            db.query(program)
        with pytest.raises(probdb.LimitError, match="PROBDB_MAX_SPILL"):
            db.sql("SELECT count(DISTINCT n * 7919) FROM range(9000000) t(n)")
        assert len(db.query("ans(n) :- N(n)")) == 3000


def test_the_default_limit_leaves_most_of_the_disk(tmp_path, monkeypatch):
    monkeypatch.delenv("PROBDB_MAX_SPILL", raising=False)
    for free, limit in [(8 * 10**9, 2 * 10**9), (10**12, 10**10)]:
        disk = os.statvfs_result((1, 1, free, free, free, 0, 0, 0, 0, 0))
        monkeypatch.setattr(os, "statvfs", lambda _, disk=disk: disk)
        assert settings.spill(tmp_path / "not" / "made") == limit


@pytest.fixture
def ctrl_c():
    """A test may have been started with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_in_a_load_is_an_interrupt_and_changes_nothing(store, ctrl_c):
    """The rows would take hours, and DuckDB misses a signal while a background thread makes some of them."""
    before = store.snapshot().version
    numbers = " UNION ALL ".join(["FROM range(1e13::INT8)"] * 3)
    with pytest.raises(KeyboardInterrupt), store.commit() as change:
        change.connection.execute("SET threads = 2")
        threading.Timer(0.5, ctrl_c).start()
        change.add_table(TableInfo("Slow", "user", ()), f"SELECT max(hash(n)) AS n FROM ({numbers}) t(n)")
    assert (
        store.snapshot().version == before and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


def test_ctrl_c_that_a_library_disguises_is_still_an_interrupt(ctrl_c):
    with pytest.raises(KeyboardInterrupt), interruptible():
        try:
            ctrl_c()
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None
    with pytest.raises(ImportError), interruptible():
        raise ImportError


def test_a_closed_connection_keeps_no_version(folder):
    gc.disable()
    try:
        with probdb.connect(folder) as db:
            db.query("ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)")
            db.query("ans(t, PROB, P_VALUE) :- TopicAssociation(t, s) // Peak(0, 0, 0, s) & SelectedStudy(s)")
            db.sql("FROM peaks")
        writer = Store.open(folder)
        samples.put_numbers(writer, "Later", [1])
        assert upkeep.vacuum(writer).held == 0
    finally:
        gc.enable()


def test_a_result_keeps_its_version_after_its_connection(folder):
    with probdb.connect(folder) as db:
        result = db.query("ans(r) :- Region(r)")
    with probdb.connect(folder) as db:
        db.drop("halves")
    assert upkeep.vacuum(Store.open(folder)).held == 1
    assert list(result.space.regions()) == ["halves"]
    del result
    assert upkeep.vacuum(Store.open(folder)).held == 0


def test_the_folder_of_a_killed_process_goes_and_that_of_a_live_one_stays(tmp_path):
    script = (
        "from probdb.scratch import *; kept = ScratchFolder('.partial-', Path()); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    [abandoned] = tmp_path.iterdir()
    (abandoned / "half.nii").touch()
    with ScratchFolder(".partial-", tmp_path) as first, ScratchFolder(".partial-", tmp_path) as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())


def test_an_atlas_is_dropped_only_with_its_live_readers(folder):
    with probdb.connect(folder) as db:
        db.publish("ans(r) :- Region(r)", "listed", live=True)
        with pytest.raises(probdb.Error, match="'listed' reads the atlas 'halves'"):
            db.drop("halves")
        with pytest.raises(probdb.Error, match="Did you mean 'halves'"):
            db.drop("halfes")
        db.drop("halves", "listed")
        assert not len(db.sql("SELECT atlas FROM regions UNION ALL SELECT atlas FROM region_voxels"))
        assert not len(db.sql("FROM sources WHERE kind = 'atlas'"))


def test_a_flipped_bit_is_found_in_a_file_of_0_1_0_which_has_no_quick_checksum(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "db")
    flip_a_bit(next(folder.glob("data/peaks-*")), 40)
    with probdb.connect(folder) as db, pytest.raises(probdb.Error, match="does not match its checksum"):
        db.sql("FROM peaks")


def test_cached_arrays_are_read_only_while_their_file_is_whole(tmp_path):
    cache, arrays = Cache(tmp_path, "key"), [pa.array(["a", "b"]), pa.array(np.arange(3_000_000))]
    write_arrays(cache, "name", arrays)
    assert read_arrays(cache, "name") == arrays and read_arrays(cache, "other") is None
    for at in (0, 20_000_000, -1):
        flip_a_bit(cache.find("name"), at)
        assert read_arrays(cache, "name") is None
        flip_a_bit(cache.find("name"), at)
    for size in (100, 3, 0):
        os.truncate(cache.find("name"), size)
        assert read_arrays(cache, "name") is None


def test_a_command_that_ends_has_printed_everything_and_leaves_no_temporary_files(folder, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    buffered = os.environ | {"TMPDIR": str(temporary), "PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-m", "probdb", "search", folder, "pain", "--program"]
    assert subprocess.check_output(command, env=buffered, text=True).startswith("% probdb run")
    assert not list(temporary.iterdir())


def test_a_command_closes_the_files_that_its_sql_has_attached(folder, tmp_path):
    """Rows that are still in DuckDB's log are lost to whoever copies the file alone."""
    own = tmp_path / "own.duckdb"
    script = f"ATTACH '{own}' AS own; CREATE TABLE own.kept AS FROM studies; SELECT 1"
    subprocess.run([sys.executable, "-m", "probdb", "sql", folder, script], check=True, capture_output=True)
    assert list(tmp_path.glob("own.*")) == [own]
