"""Joins and aggregates of maps on arrays, against the same programs in plain SQL."""

import pandas as pd
import pytest

import probdb
from probdb.answering.answer import answer
from probdb.compilation import checked_program, planned
from probdb.errors import LimitError
from probdb.plan.arrays import ArraySelect
from probdb.plan.nodes import tables_in
from probdb.question import Question
from tests.answering.subsamples.reruns import BALLS, literature
from tests.planner.targets import TARGETS

RULES = f"""{BALLS}
Pick(s) :~: uniform :- Everyone(s)
M(t, x, y, z, PROB) :- Loading(t, s) // Near(x, y, z, s) & Pick(s)
R(r, x, y, z, PROB) :- Near(x, y, z, s) // Reports(r, s) & Pick(s)
Cut('t0', 0.3) Cut('t1', 0.4) Family('t0', 'a') Family('t1', 'a') Family('t1', 'b')
Part(k, x, y, z) :- Voxel(x, y, z) & k in (2, 4, 6) & x < k
"""
TEST = "ans(t, x, y, z, PROB, Z_SCORE, Q_VALUE, GRADE) :- {} & Pick(s)"
ON_ARRAYS = {
    "largest": "ans(x, y, z, max(p)) :- M(_, x, y, z, p)",
    "every_aggregate": "ans(r, sign(x - 4), sum(p), mean(p), min(p), max(p), count()) :- R(r, x, y, z, p)",
    "filtered": "ans(t, count()) :- M(t, x, y, z, p) & Cut(t, c) & p > c & y > 2",
    "by_part_and_family": "ans(f, k, sum(p * p * x)) :- M(t, x, y, z, p) & Family(t, f) & Part(k, x, y, z)",
    "any_key": "ans(x, y, z) :- M(t, x, y, z, p) & p > 0.45",
    "difference": "ans(x, y, z, a - b, ln(a)) :- R('a', x, y, z, a) & R('b', x, y, z, b)",
    "mirrored": "ans(x, y, z, a - b) :- R('a', x, y, z, a) & R('b', u, y, z, b) & u == 10 - x",
    "argmax": "ans(x, y, z, t) :- M(t, x, y, z, p) & ~exists(u, q; M(u, x, y, z, q) & q > p)",
    "argmin": "ans(x, y, z, r, p) :- R(r, x, y, z, p) & ~exists(u, q; R(u, x, y, z, q) & p > q)",
    "argmax_by_join": "Top(x, y, z, max(p)) :- M(_, x, y, z, p)\n"
    "ans(x, y, z, t) :- M(t, x, y, z, p) & Top(x, y, z, p)",
    "peak_of_each_map": "Top(t, max(p)) :- M(t, _, _, _, p)\nans(t, x, y, z) :- M(t, x, y, z, p) & Top(t, p)",
    "territories": "Top(x, y, z, max(p)) :- M(_, x, y, z, p)\n"
    "ans(t, count()) :- M(t, x, y, z, p) & Top(x, y, z, q) & p >= q",
    "shares": "All(x, y, z, sum(p)) :- R(r, x, y, z, p)\n"
    "ans(r, x, y, z, p / q) :- R(r, x, y, z, p) & All(x, y, z, q)",
    "nowhere_else": "ans(x, y, z, p) :- R('a', x, y, z, p) & ~R('rare', x, y, z, _)",
    "plain_test": ".use(strata = false)\n" + TEST.format("Near(x, y, z, s) // Loading(t, s)"),
    "stratified": ".use(strata = 'Band')\n" + TEST.format("Near(x, y, z, s) // Reports(t, s)"),
    "stratified_reverse": ".use(strata = 'Band')\n" + TEST.format("Loading(t, s) // Near(x, y, z, s)"),
    "one_map": "ans(x, y, z, PROB) :- Near(x, y, z, s) // Loading('t0', s) & Pick(s)",
    "one_tested_map": "ans(x, y, z, PROB, LRT, LOG10_BFB, GRADE)"
    " :- Near(x, y, z, s) // Loading('t0', s) & Pick(s)",
    "weighted": "ans(x, y, z, PROB) :- Loading('t0', s) // Soft(x, y, z, s) & Pick(s)",
}
IN_SQL = {
    "argmax_by_negation": "Beaten(t, x, y, z) :- M(t, x, y, z, p) & M(u, x, y, z, q) & q > p\n"
    "ans(x, y, z, t) :- M(t, x, y, z, _) & ~Beaten(t, x, y, z)",
    "keys_linked_to_voxels": "At('t0', 2.0) At('t1', 4.0)\nans(t, sum(p)) :- M(t, x, y, z, p) & At(t, x)",
    "entropy": "ans(x, y, z, sum(p * ln(p))) :- M(t, x, y, z, p)",
    "median": "ans(x, y, z, median(p)) :- R(r, x, y, z, p)",
    "guarded": "ans(r, sum(p)) :- R(r, x, y, z, p) & x > 0 & ln(x) > 1",
}


@pytest.fixture(scope="module")
def db():
    with literature() as database:
        yield database


def rows(db, program, target):
    with db.session() as session:
        frame = answer(session, Question(program), target).to_arrow().to_pandas()
    keys = [name for name in frame if name in "xyzk" or name.startswith("sign") or frame[name].dtype != float]
    return frame.sort_values(keys, ignore_index=True)


@pytest.mark.parametrize("name", [*ON_ARRAYS, *IN_SQL])
def test_arrays_give_the_rows_of_sql(db, name):
    program = (ON_ARRAYS | IN_SQL)[name] + RULES
    wanted = rows(db, program, TARGETS["never"])
    assert len(wanted)
    pd.testing.assert_frame_equal(rows(db, program, TARGETS["always"]), wanted, rtol=1e-8, atol=1e-9)
    with db.session() as session:
        plan = planned(session, checked_program(session, Question(program)), TARGETS["always"])
    assert name in IN_SQL or any(isinstance(table, ArraySelect) for table in tables_in(plan.result))


@pytest.mark.filterwarnings("ignore:.*matches no")
def test_maps_without_terms_give_no_rows(db):
    program = "ans(x, y, z, max(p)) :- R('none', x, y, z, p)"
    assert rows(db, program + RULES, TARGETS["always"]).empty
    program = "ans(x, y, z) :- R('a', x, y, z, _) & ~R('none', x, y, z, _)"
    assert len(rows(db, program + RULES, TARGETS["always"])) == len(
        rows(db, program + RULES, TARGETS["never"])
    )


def test_far_too_many_rows_are_refused_before_they_are_made(demo_folder, monkeypatch):
    monkeypatch.setenv("PROBDB_MEMORY", "100MB")
    program = """M(o, x, y, z, PROB) :- VoxelReported(x, y, z, s) // Other(o, s) & SelectedStudy(s)
        N(0)  N(n + 1) :- N(n) & n < 49  Other(o, s) :- N(o) & Study(s)
        ans(o, x, y, z, p) :- M(o, x, y, z, p) & p > $least"""
    with probdb.connect(demo_folder) as demo:
        with pytest.raises(LimitError, match=r"\d+ maps would take"):
            demo.query(program, {"least": 0.0})
        assert len(demo.query(program, {"least": 1.0})) == 0
