"""Each kind of question that has a rewrite of its own, in random forms, against the plan in SQL alone."""

import numpy as np
import pytest

from probdb.compilation import Question
from probdb.logic.node import walk
from probdb.plan.arrays import ArraySelect
from probdb.plan.costs import makes_pairs
from probdb.plan.nodes import NearestJoin, tables_in
from tests.planner.spatial.spatial_programs import PROFILES, Writer, compared, database

GIVEN = "TopicAssociation('a', s) & SelectedStudy(s)"


def plain(w, name="Near"):
    return f"{name}(x, y, z, s) :- {w.one('VoxelReported(x, y, z, s)', w.sphere(), w.sphere() + ' & a < 1')}"


def nearest(w):
    places = w.one("RegionVoxel(r, x, y, z)", "RegionWeight(r, x, y, z, _) & y <= 2", "Peak(x, y, z, r)")
    peaks = w.one("PeakReported(a, b, c, s)", "Peak(a, b, c, s)", "Focus(s, a, b, c) & Size(s, n) & n > 12")
    distance = w.one(
        "EUCLIDEAN(x, y, z, a, b, c)", "EUCLIDEAN(a, b, c, x, y, z)", "EUCLIDEAN(-x, y, z, a, b, c)"
    )
    keys = w.one("r, s, ", "s, r, ", "r, ", "s, sign(x), ", "a, b, c, r, ", "")
    if "Peak" in places or "-x" in distance or w.one(0, 1):
        return [f"ans({w.one(keys, keys, 'x, y, z, ')}min({distance})) :- {places} & {peaks}"]
    bound = w.one("d < 4", "d <= 4", "$r >= d", "d < 6 & d <= 5")
    return [f"ans({keys}min(d){w.one('', ', count(s)')}) :- {places} & {peaks} & d == {distance} & {bound}"]


def weighted_extreme(w):
    function, keys = w.one("min", "max"), w.one("r, s", "r", "s", "z, s")
    body = w.one("Value(x, y, z, s, m)", f"{w.sphere(named=True)} & m == {w.one('d', '3 - d', *PROFILES)}")
    term = w.one("m", "m * w", "(w - 0.1) * m")
    return [w.valued("Value"), f"ans({keys}, {function}({term})) :- {body} & RegionWeight(r, x, y, z, w)"]


def soft_against_weighted(w):
    weight = f"{w.one('max', 'prob_or')}({w.one(*PROFILES, 'exp(-d)')})"
    return [
        f"Near(x, y, z, s) :: {weight} :- {w.sphere(named=True)}{w.one('', ' & d > 1.05')}",
        "Hits(r, s) :- Near(x, y, z, s) & Soft(r, x, y, z)",
        w.one(
            f"ans(r, PROB) :- Hits(r, s) // {GIVEN}",
            "ans(r, s, PROB) :- Hits(r, s)",
            "ans(r, s, PROB) :- Region(r) & Study(s) & ~Hits(r, s)",
        ),
    ]


def moved(w):
    near = w.one(
        "VoxelReported(x, y, z, s)", "Voxel(x, y, z) & Focus(s, a, b, c) & EUCLIDEAN(x, y, z, a, b, c) <= 4"
    )
    other = w.one(
        "Near(x2, y, z, s) & x2 == -x",
        "Near(x2, y, z, s) & x == -x2",
        "Near(x, y2, z, s) & y2 == y + 6",
        "Near(x, y, z - 6, s)",
        "~Near(-x + 6, y, z, s)",
        "~Mirrored(x, y, z, s)",
        "Mirrored(x, y, z, s)",
    )
    head = w.one("count(s)", "sum(n)", "x2, count()" if "x2" in other else "count()")
    return [
        f"Near(x, y, z, s) :- {near}\nMirrored(m, y, z, s) :- Near(x, y, z, s) & m == -x",
        w.one(
            f"ans(x, y, z, {head}) :- Near(x, y, z, s) & {other} & Size(s, n)",
            f"ans(x, y, z, PROB) :- Near(x, y, z, s) & {other} // {GIVEN}",
        ),
    ]


def plane(w):
    voxel, keys = w.one(("x, y, 0", "x, y"), ("0.0, y, z", "y, z"), ("x, -6 + 6, z", "z, x"))
    return [
        w.one(plain(w), f"Near(x, y, z, s) :: max(exp(-d)) :- {w.sphere(named=True)}"),
        w.one(
            f"ans({keys}, PROB) :- Near({voxel}, s) // {GIVEN}",
            f"ans({keys}, PROB, COUNT_BOTH) :- TopicAssociation('a', s)"
            f" // Near({voxel}, s) & SelectedStudy(s)",
            f"ans(s, PROB) :- Near({voxel}, s)",
            f"ans({keys}, count(s)) :- VoxelReported({voxel}, s)",
        ),
    ]


def uncovered(w):
    outside = "RegionVoxel(r, x, y, z) & Size(s, n) & ~Near(x, y, z, s)"
    return [
        plain(w),
        w.one(
            f"ans({w.one('r, s', 's', 'r', 'z, n')}, {w.one('count()', 'count(), sum(n)')}) :- {outside}",
            f"ans(r, s, count(x, y, z)) :- {outside}",
            "ans(s, count()) :- Voxel(x, y, z) & Study(s) & ~Near(x, y, z, s)",
            "ans(r, s) :- Region(r) & Study(s)"
            " & ~exists(x, y, z; RegionVoxel(r, x, y, z) & abs(x) < 1 & y > 0 & ~Near(x, y, z, s))",
        ),
    ]


def summary(w):
    function, keys = w.one("std", "median"), w.one("x, y, z", "x, y, z", "sign(n - 15), z, y, x")
    term, body = w.one(
        ("n", "Near(x, y, z, s)"),
        ("1e6 + floor(n / 20) / 3", "Near(x, y, z, s) & x >= 0"),
        ("m", "Value(x, y, z, s, m)"),
        ("m * (n - 20)", "Value(x, y, z, s, m)"),
        ("n", "Value(x, y, z, s, m) & m > 0.21"),
        ("d", w.sphere(named=True)),
    )
    head = w.one("{}({})", "greatest({}({}), -1.0)", "mean(n), {}({})").format(function, term)
    return [plain(w), w.valued("Value"), f"ans({keys}, {head}) :- {body} & Size(s, n)"]


def study_against_study(w):
    other = w.one("Other(x, y, z, t)", "Other(x, y, z, t) & Size(t, k) & k > 15")
    return [
        plain(w),
        plain(w, "Other"),
        w.one(
            f"ans(s, t, count(x, y, z)) :- Near(x, y, z, s) & {other} & Year(s, yr) & yr > 2001",
            "ans(s, count(), mean(z)) :- Other(x, y, z, 'synthetic-5') & Near(x, y, z, s)",
            f"ans({w.one('z', 'x, y', 'y, s')}, {w.one('count(s)', 'count()')}) :- Near(x, y, z, s)",
        ),
    ]


def two_balls_of_a_study(w):
    other = w.one("Near(-x, y, z, s)", "Other(x, y, z, s)", "~Other(x, y, z, s)", "Other(-x, y, z, s)")
    head, beside = w.one(
        ("s, count()", ""),
        ("s, count(x, y, z), mean(y)", " & x <= 0"),
        ("r, s, sum(w), max(w)", " & RegionWeight(r, x, y, z, w)"),
    )
    return [plain(w), plain(w, "Other"), f"ans({head}) :- Near(x, y, z, s) & {other}{beside}"]


def counted_peaks(w):
    peaks, condition = "Peaks(x, y, z, s, k)", w.one("k >= 2", "k == 1", "k > 1 & k < 4")
    event = w.one("Near(x, y, z, s)", "Voxel(x, y, z) & ~Near(x, y, z, s)")
    of_studies = w.one("count(s)", "sum(k), mean(n / 2)", "std(n)")
    use = w.one(
        f"ans(x, y, z, {of_studies}) :- {peaks} & {condition} & Size(s, n)",
        f"ans(x, y, z, {w.one('sum(k)', 'mean(1 / k)', 'median(k)')}) :- {peaks}",
        f"ans(r, s, {w.one('max(k)', 'sum(k * w)')}) :- {peaks} & RegionWeight(r, x, y, z, w)",
        f"Near(x, y, z, s) :- {peaks} & {condition}\nans(x, y, z, PROB) :- {event} // {GIVEN}",
        f"Near(x, y, z, s) :: 1 - 1 / (k + 0.5) :- {peaks}\nans(x, y, z, PROB) :- {event} // {GIVEN}",
    )
    return [f"Peaks(x, y, z, s, count()) :- {w.sphere(named=True)}", use]


def many_maps(w):
    sides = w.one(
        ("Near(x, y, z, s)", "TopicAssociation(t, s)"), ("TopicAssociation(t, s)", "Near(x, y, z, s)")
    )
    keys, beside = w.one(
        ("t, sign(x)", ""),
        ("x, y, z", ""),
        ("z, y, x", " & t != 'a'"),
        ("t", " & y > 0"),
        ("t, z", w.one(" & p > 0.31", " & p <= 0.31", " & x > 1000", " & t > 'z'")),
        ("r, t", " & RegionVoxel(r, x, y, z)"),
        ("r", " & RegionWeight(r, x, y, z, w)"),
    )
    totals = ["sum(p)", "mean(p)", "max(p)", "min(1 - p)", "count()", "sum(p * x)", "sum(exp(p) * p)"]
    return [
        w.one(plain(w), f"Near(x, y, z, s) :: max(exp(-d)) :- {w.sphere(named=True)}"),
        f"Map(t, x, y, z, PROB) :- {sides[0]} // {sides[1]} & SelectedStudy(s)",
        f"ans({keys}, {', '.join(w.rng.choice(totals, 2, replace=False))}) :- Map(t, x, y, z, p){beside}",
    ]


def folds(plan):
    tables = tables_in(plan.result)
    nearest = {"nearest" for table in tables if isinstance(table, NearestJoin)}
    return nearest | {getattr(table, name, None) for table in tables for name in ("reduce_op", "statistic")}


KINDS = {
    nearest: lambda plan: "nearest" in folds(plan),
    weighted_extreme: lambda plan: folds(plan) & {"min", "max", "nearest"},
    soft_against_weighted: lambda plan: "hazard" in folds(plan),
    moved: lambda plan: True,
    plane: lambda plan: True,
    uncovered: lambda plan: True,
    summary: lambda plan: folds(plan) & {"std", "median"},
    study_against_study: lambda plan: True,
    two_balls_of_a_study: lambda plan: True,
    counted_peaks: lambda plan: any(getattr(node, "combine", "") == "count" for node in walk(plan.result)),
    many_maps: lambda plan: any(isinstance(table, ArraySelect) for table in tables_in(plan.result)),
}


def rewritten(kind, seed):
    """Whether the rewrite took place and the answer has rows. A wrong answer is an error."""
    writer = Writer(np.random.default_rng(seed))
    asked = writer.question(rules := kind(writer))
    try:
        plan, rows = compared(asked, seed)
    except Exception as error:
        error.add_note("\n".join([f"seed {seed}, {asked.params}", *rules]))
        raise
    return bool(rows and KINDS[kind](plan) and not makes_pairs(plan))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_rewrite_keeps_the_answer(kind):
    assert sum(rewritten(kind, seed) for seed in range(5)) >= 3


def test_a_mirrored_shift_is_not_solved_for_the_voxel():
    """4.1 − 0.1 is not 4, although 4 + 0.1 is 4.1."""
    counted = "ans(count()) :- VoxelReported(x, y, z, s) & "
    found, expected = (
        database(0).query(f"Place(-4.1) {counted} {condition}").to_arrow()[0][0].as_py()
        for condition in ("Place(m) & m == -(x + 0.1)", "x == 4")
    )
    assert found == expected > 0


@pytest.mark.parametrize(
    ("total", "beside", "is_folded"),
    [
        ("max(p ** 2)", "", False),
        ("min(exp(p))", "", False),
        ("count()", " & p ** 0.5 >= 0.5", False),
        ("sum(p ** 2), max(p * x)", "", True),
    ],
)
def test_what_is_compared_is_rounded_by_sql(total, beside, is_folded):
    maps = "Map(t, x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation(t, s) & SelectedStudy(s)"
    plan, rows = compared(Question(f"{maps} ans(t, {total}) :- Map(t, x, y, z, p){beside}"), 0)
    assert rows
    assert KINDS[many_maps](plan) == is_folded
