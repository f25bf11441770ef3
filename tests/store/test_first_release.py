"""A database of synthetic studies that probdb 0.1.0 wrote, with stored and live results.

Each object's program is in the folder's manifest, and the JSON file has rows that 0.1.0 read from it. Never
write them again with a later release. A live object's SQL calls functions by name, private ones too, so those
must keep their meaning.
"""

import json
import shutil
from pathlib import Path

import pytest

import probdb
from probdb.store import upkeep
from tests.store.samples import client

FOLDER = Path(__file__).with_name("published_by_0_1_0")
ANSWERS = json.loads(FOLDER.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    with probdb.connect(shutil.copytree(FOLDER, tmp_path_factory.mktemp("released") / "db")) as db:
        yield db


def assert_as_before(name, table, columns=None):
    before = ANSWERS[name]
    assert columns or table.column_names == before["columns"]
    for column in columns or before["columns"]:
        expected = [row[before["columns"].index(column)] for row in before["rows"]]
        if not isinstance(expected[0], str):
            expected = pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)
        assert table[column].to_pylist() == expected, column


def test_it_opens_whole_and_nothing_is_stale(opened):
    assert upkeep.check(opened.store.snapshot()) == []
    assert {listing.name: listing.stale for listing in opened.published()} == dict.fromkeys(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_published_results_are_unchanged_for_probdb_and_other_clients(opened, name):
    assert_as_before(name, opened.sql(ANSWERS[name]["sql"]).to_arrow())
    with client(opened.store.path) as connection:
        assert_as_before(name, connection.sql(ANSWERS[name]["sql"]).to_arrow_table())


def test_they_outlast_a_commit_and_can_be_refreshed(tmp_path):
    with probdb.connect(shutil.copytree(FOLDER, tmp_path / "db")) as db:
        db.load_table({"n": [1]}, "Later")
        for name in ("live_map", "live_map_evidence", "stored_map"):
            assert_as_before(name, db.sql(ANSWERS[name]["sql"]).to_arrow())
        for name in ("stored_evidence", "live_map"):
            db.refresh(name)
            assert_as_before(name, db.sql(ANSWERS[name]["sql"]).to_arrow(), ["prob"])
