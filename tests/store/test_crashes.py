import errno
import itertools
import os
import resource
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from probdb import Error, ProbdbWarning
from probdb.store import Store, upkeep
from probdb.store.commit import is_vacant
from tests.store import samples
from tests.store.faults import fault_at, quick_catalogs, write_pair
from tests.store.samples import client_rows, put_numbers, rows

pytestmark = pytest.mark.long

PAIR = "SELECT (FROM A), (FROM B)"


@pytest.fixture(autouse=True)
def _quick():
    with quick_catalogs():
        yield


@pytest.fixture
def small(tmp_path):
    store = Store.create(tmp_path / "small", samples.grid())
    write_pair(store, 1)
    upkeep.vacuum(store)
    return store


def killed_folders(scratch, *template):
    scratch.mkdir()
    command = [sys.executable, "-m", "tests.store.faults", scratch, *template]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    return sorted(scratch.iterdir(), key=lambda folder: int(folder.name))


def test_a_kill_at_any_step_of_a_commit_or_a_vacuum_leaves_the_old_or_the_new(small, tmp_path):
    states = []
    for folder in killed_folders(tmp_path / "killed", small.path):
        assert client_rows(folder, PAIR) in ([(1, 1)], [(2, 2)])  # before probdb has opened it again
        store = Store.open(folder)
        states += rows(store.snapshot(), PAIR)
        upkeep.vacuum(store)
        assert client_rows(folder, PAIR) == states[-1:]
        assert upkeep.check(store.snapshot()) == []
        assert len(list((folder / "data").iterdir())) == len(store.snapshot().manifest.files)
    assert states == sorted(states) and set(states) == {(1, 1), (2, 2)} and len(states) > 15


def test_a_killed_first_commit_leaves_room_or_a_database(tmp_path):
    folders = killed_folders(tmp_path / "killed")
    vacant = [folder for folder in folders if is_vacant(folder)]
    assert len(vacant) > 10 and vacant == folders[: len(vacant)]
    for folder in folders[len(vacant) :]:
        assert rows(Store(folder, None).snapshot(), PAIR) == [(2, 2)]
    write_pair(Store.create(vacant[-1], samples.grid()), 3)
    assert client_rows(vacant[-1], PAIR) == [(3, 3)]


def test_a_full_disk_at_any_step_says_which_state_is_left(small):
    def disk_full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    expected, outcomes = 1, []
    for step in itertools.count():
        before = set(small.path.rglob("*"))
        with fault_at(step, disk_full) as happened, warnings.catch_warnings():
            warnings.simplefilter("ignore", ProbdbWarning)
            try:
                write_pair(small, step + 2)
                expected = step + 2
            except Error as error:
                assert "as it was: No space left" in str(error)
                assert set(small.path.rglob("*")) == before
        outcomes.append(expected == step + 2)
        assert rows(Store.open(small.path).snapshot(), PAIR) == [(expected, expected)]
        assert client_rows(small.path, PAIR) == [(expected, expected)]
        if not happened:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(False) > 8


@pytest.mark.parametrize(("limit", "count"), [(0, 1), (100_000, 50_000), (15_000, 1)])
def test_a_write_that_the_system_cuts_short_changes_nothing(small, limit, count):
    """The limit on a file's size stops DuckDB's own writes too: in a Parquet file, or in the catalog."""
    before = {path: path.stat().st_size for path in small.path.rglob("*") if path.is_file()}
    values = np.random.default_rng(0).random(count)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(Error, match="as it was"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            put_numbers(small, "A", values)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.stat().st_size for path in small.path.rglob("*") if path.is_file()} == before
    assert client_rows(small.path, PAIR) == [(1, 1)]


@pytest.mark.parametrize("failure", [Error("bad input"), KeyboardInterrupt()])
def test_a_failed_first_commit_leaves_no_folder(tmp_path, failure):
    with pytest.raises(type(failure)), Store(tmp_path / "new" / "db", samples.grid()).commit():
        raise failure
    assert list(tmp_path.iterdir()) == []
