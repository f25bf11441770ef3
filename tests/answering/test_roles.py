"""The roles of a result's columns come from its program, whatever the columns are called."""

import shutil

import pyarrow.parquet as pq
import pytest

import probdb
from probdb.logic.program import EVIDENCE
from probdb.render.roles import MEASURES

NEAR = "Near(s) :- PeakReported(x, y, z, s) & RegionVoxel('left_amygdala', x, y, z)\n"
TESTED = NEAR + "T(t, PROB, Z_SCORE, GRADE) :- TopicAssociation(t, s) // Near(s) & SelectedStudy(s)\n"
RENAMED = TESTED + "ans(grade, p, score, verdict) :- T(grade, p, score, verdict)"
RENAMED_ROLES = "key probability:prob test:z_score grade:grade"
XYZ = "coordinate:x coordinate:y coordinate:z"
PICK = "SelectedStudy(s)"


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as database:
        yield database


def roles(result):
    return " ".join(":".join(filter(None, meaning)) for meaning in result.roles.values())


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (RENAMED, RENAMED_ROLES),
        (TESTED + "ans(t, d, word) :- T(t, p, _, g) & d == 2 * p & word == upper(t)", "key value label"),
        (TESTED + "ans(t, q) :- T(t, p, _, _) & q == p\nans('other', 0.0)", "key probability:prob"),
        (TESTED + "ans(t, z_score) :- T(t, p, _, _) & z_score == p / 2", "key test:z_score"),
        (f"ans(probe, PROB) :- studies(study: s, year: probe) & {PICK}", "key probability:prob"),
        ("0.5 :: ans(0.25)", "value probability:prob"),
        ("ans(s, year, title) :- studies(study: s, year: year, title: title)", "key value label"),
        ("ans(a, b, c, count(s)) :- PeakReported(a, b, c, s)", f"{XYZ} value"),
        ("ans(a, count(s)) :- PeakReported(a, _, _, s)", "key value"),
        ("ans(n, x, y, z) :- RegionVoxel(r, x, y, z) & NetworkRegion(n, r)", f"label {XYZ}"),
        ("ans(r, x, y, z, w) :- RegionWeight(r, x, y, z, w)", f"key {XYZ} value"),
        ("ans('pain', count(s)) :- Study(s)", "key value"),
        ("E(1, 2) E(2, 3) ans(a, b) :- E(a, b)  ans(a, c) :- ans(a, b) & E(b, c)", "value value"),
    ],
)
def test_roles(db, program, expected):
    assert roles(db.query(program)) == expected


def test_every_evidence_column_has_a_role():
    assert set(EVIDENCE) <= set(MEASURES)


def test_intervals_name_their_column(db):
    result = db.query(f"ans(t, PROB) :- TopicAssociation(t, s) & {PICK}", subsamples=4)
    assert result.roles.interval("prob") == ["prob_low", "prob_high"]


def test_a_label_does_not_split_a_map_but_a_key_does(db):
    labelled = db.query(
        "ans(n, x, y, z, count(s)) :- PeakReported(x, y, z, s)"
        " & RegionVoxel(r, x, y, z) & NetworkRegion(n, r)"
    )
    assert labelled.to_nifti().ndim == 3
    keyed = db.query(
        "K(0.5) K(1.5) ans(x, y, z, count(s), probe) :- PeakReported(x, y, z, s) & Voxel(x, y, z) & K(probe)"
    )
    assert keyed.volume_labels().to_dict("list") == {"volume": [0, 1], "probe": [0.5, 1.5]}


def test_plain_sql_goes_by_names(db):
    result = db.sql("SELECT 'a' t, 0 x, 0 y, 0 z, 1 probe, 0.5 prob, 0.4 prob_low, 'none' grade")
    assert roles(result) == f"key {XYZ} value probability:prob interval:low:prob grade:grade"


def test_roles_survive_sql_publishing_and_files(demo_folder, tmp_path):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        db.publish(RENAMED, "stored")
        db.publish(RENAMED, "live", live=True)
        for source in ("stored", "live", f"datalog($${RENAMED}$$)"):
            assert roles(db.sql(f"FROM {source} WHERE p > 0")) == RENAMED_ROLES
        assert roles(db.sql("SELECT sum(p) AS p FROM stored")) == "value"
        result = db.query("ans(a, b, c, d) :- stored(a, b, c, d)")
    assert roles(result) == RENAMED_ROLES
    result.save(tmp_path / "a.parquet")
    assert pq.read_schema(tmp_path / "a.parquet").field("c").metadata[b"probdb.measure"] == b"z_score"
