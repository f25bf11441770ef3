"""The aggregate `rank`. All data is synthetic."""

import math
import random

import pyarrow as pa
import pytest

import probdb
from tests.planner.lifted.routes import by_plan, by_sql, rows_of


def answer(db, text):
    return rows_of(by_plan(db, text, {}))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("call", "key", "value"),
    [
        ("rank(v)", lambda g: 0, lambda name, v: v),
        ("rank(g; -v)", lambda g: g, lambda name, v: -v),
        ("rank(v, name)", lambda g: 0, lambda name, v: (v, name)),
    ],
)
def test_a_rank_is_one_more_than_the_number_of_greater_rows(seed, call, key, value):
    draw = random.Random(seed)
    values = [-1.0, -0.0, 0.0, 0.5, 0.5, math.inf, math.nan, None]
    rows = [(f"row {n}", draw.randrange(3), draw.choice(values)) for n in range(25)]
    db = probdb.connect()
    db.add_table("R", pa.table(list(zip(*rows, *rows[:5], strict=True)), names=["name", "g", "v"]))
    ranked = [(name, key(g), value(name, v)) for name, g, v in rows if v is not None and not math.isnan(v)]
    expected = [(name, 1 + sum(h == g and w > v for _, h, w in ranked)) for name, g, v in ranked]
    for route in by_plan, by_sql:
        assert rows_of(route(db, f"ans(name, {call}) :- R(name, g, v)", {})) == sorted(expected)


def test_asking_for_one_row_does_not_change_its_rank():
    program = """
        Link(1, 2) Link(2, 3) Link(3, 4)  Node(1) Node(2) Node(3)
        Reach(a, b) :- Link(a, b)  Reach(a, c) :- Reach(a, b) & Link(b, c)
        Place(a, b, rank(b - a)) :- Reach(a, b) & Node(a)
        ans(b, k) :- Place(2, b, k)
    """
    assert answer(probdb.connect(), program) == [(3, 4), (4, 2)]


def test_ranks_in_expressions_and_weights():
    program = "R('a', 3) R('b', 1) R('c', 2)  ans(x, rank(-v)) :: 1 / rank(v) :- R(x, v)"
    assert answer(probdb.connect(), program) == [("a", 3, 1.0), ("b", 1, 1 / 3), ("c", 2, 0.5)]


def test_the_nearest_studies_of_each_voxel(demo_folder):
    program = """
        Place(x, y, z, s, rank(x, y, z; -EUCLIDEAN(x, y, z, a, b, c))) :- Voxel(x, y, z) & z == 0
            & PeakReported(a, b, c, s) & EUCLIDEAN(x, y, z, a, b, c) < 5
        ans(count(x, y, z)) :- Place(x, y, z, _, 1)
    """
    reached = ".use(radius = 5) ans(count(x, y)) :- VoxelReported(x, y, 0, _)"
    with probdb.connect(demo_folder) as db:
        assert answer(db, program) == answer(db, reached) != [(0,)]


def test_a_rank_has_an_interval(demo_folder):
    program = "Share(t, PROB) :- TopicAssociation(t, s) & SelectedStudy(s)  ans(t, rank(p)) :- Share(t, p)"
    with probdb.connect(demo_folder) as db:
        rows = db.query(program, subsamples=20).to_arrow().to_pylist()
    assert all(1 <= row["rank_p_low"] <= row["rank_p_high"] <= len(rows) for row in rows)
    assert any(row["rank_p_low"] < row["rank_p_high"] for row in rows)


@pytest.mark.parametrize(
    ("head", "message"), [("rank()", "needs a value"), ("rank(v), count(v)", "both rank and another")]
)
def test_a_wrong_use_is_refused(head, message):
    with pytest.raises(probdb.Error, match=message):
        answer(probdb.connect(), f"R(1) ans({head}) :- R(v)")
