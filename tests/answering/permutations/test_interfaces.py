"""Permutations as users ask for them, and what they are told when they ask wrongly."""

import io

import numpy as np
import pandas as pd
import pytest

import probdb

SIDES = "VoxelReported(-42, -56, -16, s) // TopicAssociation(t, s) & SelectedStudy(s)"
TEST = f"T(t, PROB, Z_SCORE) :- {SIDES}\n"
TABLE = f"ans(t, PROB, Z_SCORE) :- {SIDES}"


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as database:
        yield database


@pytest.mark.parametrize(
    "rules",
    [
        "ans(z, t) :- T(t, _, z) & z > -1",
        "ans(t, z) :- T(t, _, z) & z > 1  ans(t, z) :- T(t, _, z) & z < -1",
        "ans('it', t, 2 * p) :- T(t, p, _) & t != 'pain'",
        "ans(t, z) :- T(t, _, z) & Top(z)  Top(max(z)) :- T(_, _, z)",
        "ans('pain', z) :- T('pain', _, z)  ans('faces', z) :- T('faces', _, z)",
    ],
)
def test_a_later_rule_keeps_the_family_whole(db, rules):
    whole = db.query(TABLE, permutations=39).to_pandas().set_index("t").p_fwe
    found = db.query(TEST + rules, permutations=39).to_pandas()
    topics = found.t if "t" in found else found.iloc[:, 0]
    assert len(found)
    assert found.p_fwe.tolist() == whole[topics].tolist()


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        (TABLE, {"permutations": 10}, "Use at least 19"),
        (TABLE, {"permutations": 99, "alpha": 0.001}, "Use at least 999"),
        (TABLE, {"permutations": 0}, "whole number"),
        (TABLE, {"permutations": 10**7}, "limit"),
        (TABLE, {"alpha": 2.0}, "between 0 and 1"),
        (TABLE, {"correction": "bonferroni"}, "cluster-size"),
        (TABLE, {"correction": "cluster-mass"}, "clusters need a map"),
        (TABLE, {"cluster_p": 0.01}, "no effect without permutations"),
        (TABLE, {"seed": 1}, "no effect without subsamples, permutations"),
        (f"ans(t, PROB) :- {SIDES}", {"permutations": 99}, "--evidence"),
        (f"{TABLE}  {TABLE.replace('-42', '-40')}", {"permutations": 19}, "same keys"),
        (f"{TABLE} versus Study(s) & s == 'nobody'", {"permutations": 19}, "no study meets"),
        ("ans(s) :- Study(s)", {"permutations": 99}, "need a test"),
        (TEST + "ans(max(z)) :- T(_, _, z)", {"permutations": 99}, "all keys"),
        (
            TEST + "ans(t, z) :- T(t, _, z)  ans(t, p) :- T(t, p, _) & p > 2  ans('x', 1.0)",
            {"permutations": 99},
            "one test",
        ),
    ],
)
def test_bad_input_says_what_to_change(db, program, options, message):
    with pytest.raises(probdb.Error) as raised:
        db.query(program, **options)
    assert message in f"{raised.value} {raised.value.hint}"


@pytest.mark.parametrize(("correction", "column"), [("cluster-size", "cluster_p_fwe"), ("voxel", "p_fwe")])
def test_a_map_follows_its_correction(db, correction, column):
    result = db.map("words", permutations=19, correction=correction)
    frame = result.to_pandas()
    shown = (frame[column] <= 0.05) & (frame.count_event >= 20)
    assert shown.any()
    np.testing.assert_array_equal(frame.association, frame.z_score.where(shown, 0))
    assert (frame.p_fwe[frame.z_score <= 0] == 1).all()
    assert (result.clusters.to_pandas()[column] <= 0.05).all()
    assert "19 permutations (seed 0). Only positive associations counted" in result.methods()


def test_a_tested_cluster_that_is_cut_in_two_stays_one(db):
    result = db.query(
        """M(x, y, z, PROB, Z_SCORE) :- VoxelReported(x, y, z, s)
               // TopicAssociation('pain', s) & SelectedStudy(s)
           ans(x, y, z, score) :- M(x, y, z, _, score) & y != 16""",
        permutations=19,
    )
    sizes = result.to_pandas().query("cluster_p_fwe <= 0.05").groupby("cluster").size()
    assert len(sizes) > 1
    assert result.clusters.to_pandas().set_index("cluster").volume_mm3.to_dict() == (8 * sizes).to_dict()


def test_every_interface_gives_the_same_p_values(db, demo_folder, cli, tmp_path):
    wanted = db.query(TABLE, permutations=39, seed=2).to_pandas().p_fwe.tolist()
    in_sql = db.sql(f"FROM datalog($${TABLE}$$, permutations := 39, seed := 2)")
    (tmp_path / "test.dl").write_text(TABLE)
    ran = cli("run", demo_folder, tmp_path / "test.dl", "--permutations=39", "--seed=2")
    assert "permuted conditions give" in ran.stderr
    with_intervals = db.query(TABLE, permutations=39, seed=2, subsamples=4).to_pandas()
    for frame in (in_sql.to_pandas(), pd.read_csv(io.StringIO(ran.stdout)), with_intervals):
        assert frame.p_fwe.tolist() == wanted


def test_terms_and_topics_are_decoded_as_one_family(db):
    frame = db.decode((-42, -56, -16), permutations=39).to_pandas()
    assert set(frame.kind) == {"term", "topic"}
    assert frame.p_fwe.is_monotonic_increasing
    assert frame.p_fwe[0] == 1 / 40
