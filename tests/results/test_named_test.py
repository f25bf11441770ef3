"""Each result says which statistical test it used. The data are the synthetic demo's."""

import json
import shutil
from dataclasses import replace

import duckdb
import pytest

import probdb
from probdb.publishing.records import recorded_test

PROGRAM = """ans(r, PROB, Z_SCORE) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)
    // TopicAssociation('pain', s) & SelectedStudy(s)"""
STRATIFIED = "score test stratified by peak count and corrected for skewness"


@pytest.fixture(scope="module")
def db(demo_folder, tmp_path_factory):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path_factory.mktemp("named") / "lit")) as connection:
        yield connection


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("", STRATIFIED),
        (".use(strata = 'PeakCountBand')", "stratified by PeakCountBand"),
        (".use(strata = false)", "likelihood-ratio test corrected for dispersion"),
        (".use(dispersion = false)", "NeuroLang paper"),
    ],
)
def test_a_result_names_its_test(db, setting, words, tmp_path):
    result = db.query(setting + PROGRAM)
    result.save(tmp_path / "rows.csv")
    saved = json.loads((tmp_path / "rows.csv.json").read_text())
    in_sql = db.sql("FROM datalog(?)", [setting + PROGRAM]).provenance
    for text in (
        repr(result),
        result._repr_html_(),
        saved["test"],
        in_sql["test"],
        db.explain(setting + PROGRAM),
    ):
        assert words in text


def test_a_result_without_evidence_names_none(db):
    assert "test" not in db.query(PROGRAM.replace(", Z_SCORE", "")).provenance


def test_the_command_line_names_it_beside_the_rows(cli, demo_folder):
    done = cli("run", demo_folder, "-", input=PROGRAM)
    assert STRATIFIED in done.stderr and done.stdout.startswith("r,prob,z_score\n")


@pytest.mark.parametrize("live", [False, True])
def test_a_published_object_names_it_to_any_client(db, live):
    listing = db.publish(PROGRAM, name := f"regions_{live}".lower(), live=live)
    with duckdb.connect(str(db.store.path / "catalog.duckdb"), read_only=True) as client:
        query = "SELECT comment FROM duckdb_columns() WHERE table_name = ? AND column_name = 'z_score'"
        assert STRATIFIED in client.execute(query, [name]).fetchall()[0][0]
        scores = client.sql(f"SELECT r, z_score FROM {name}").fetchall()
    assert listing.test == STRATIFIED
    assert dict(scores) == pytest.approx(db.query(PROGRAM).to_pandas().set_index("r").z_score.to_dict())

    record = db.store.snapshot().published[name]
    released = replace(record, provenance={key: v for key, v in record.provenance.items() if key != "test"})
    assert "likelihood-ratio test without strata, as probdb 0.1.0" in recorded_test(released)
