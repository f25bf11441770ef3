"""A query that will take long says why before it starts. Only the sizes of the synthetic tables matter."""

import shutil
import warnings

import numpy as np
import pyarrow as pa
import pytest

import probdb
from probdb.compilation import Question, checked_program, planned
from probdb.planner.target import Target

PAIRS = "pairs every row"
MAPS = "M(k, x, y, z, sum(v)) :- VoxelReported(x, y, z, s) & Long(k, v) & Study(s)  "


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as opened:
        opened.add_table("Long", pa.table({"k": np.arange(100_000) % 7, "v": np.arange(100_000.0)}))
        yield opened


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("ans(count()) :- Long(_, a) & Long(_, b) & a * b > 7", PAIRS),
        ("ans(x, y, z, count(s)) :- Voxel(x, y, z) & Peak(a, b, c, s) & abs(x - a) + abs(y - b) < 5", PAIRS),
        (MAPS + "ans(k, j, sum(abs(a - b))) :- M(k, x, y, z, a) & M(j, x, y, z, b)", "every two"),
        (MAPS + "ans(k, median(a - b)) :- M(k, x, y, z, a) & M(k, -x, y, z, b)", None),
        ("Mean(k, mean(v)) :- Long(k, v)  ans(k, j) :- Mean(k, a) & Mean(j, b) & a * b > 7", None),
        ("ans(count()) :- Long(k, a) & Long(j, a) & k < j", None),
        ("ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)", None),
        ("ans(s, median(x)) :- VoxelReported(x, y, z, s) & RegionVoxel('left_fusiform', x, y, z)", None),
    ],
)
def test_a_slow_rule_is_named(db, rules, reason):
    with db.session() as session:
        slow = planned(session, checked_program(session, Question(f"A(1)\n{rules}")), Target()).slow_rules()
    assert [(span.line, reason in words) for span, words in slow.items()] == [(2, True)] * bool(reason)
    assert not reason or reason in db.explain(rules).partition("Slow:")[2]


@pytest.mark.parametrize(
    "rules",
    [
        "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)",
        "N(sum(v)) :- Long(_, v)  ans(v / n) :- Long(_, v) & N(n)",
        """Near(x, y, z, s, sum(d)) :- Voxel(x, y, z) & Peak(a, b, c, s)
               & d == EUCLIDEAN(x, y, z, a, b, c) & d < 9
           ans(s, d) :- Near(-42, -56, -16, s, d)""",
    ],
)
def test_a_join_with_one_row_is_not_called_slow(db, rules):
    assert "Slow:" not in db.explain(rules)


@pytest.mark.parametrize(("other", "is_slow"), [("Wide(a, b, z, m)", True), ("Wide(a, y, z, m)", False)])
def test_a_join_on_a_column_of_few_values_is_called_slow(demo_folder, tmp_path, other, is_slow):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        db.publish("N(1) N(2) N(3) ans(x, y, z, n) :- Voxel(x, y, z) & N(n)", "Wide")
        words = db.explain(f"ans(x, y, z, median(a - x)) :- Wide(x, y, z, n) & {other}")
    assert ("thousands of others" in words) == is_slow


def test_the_warning_comes_before_the_work(db):
    words = f"line 1: this rule may take long, as it {PAIRS}"
    with pytest.raises(probdb.ProbdbWarning, match=words), warnings.catch_warnings(action="error"):
        db.query("ans(count()) :- Long(_, a) & Long(_, b) & a * b > 7")
