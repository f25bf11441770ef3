"""The rules about pairs agree with plain SQL on maps, NaN, infinities and NULL. All data is synthetic."""

import math
from random import Random

import pyarrow as pa
import pytest

import probdb
from probdb.answering.answer import answer
from probdb.compilation import Question, checked_program, planned
from probdb.planner.rules import RULE_NAMES
from probdb.planner.target import Target
from tests.planner.lifted.routes import agree, by_shortcuts, rows_of, rules_used
from tests.planner.spatial.spatial_programs import database

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")

MAPS = """
.use(radius = 5)
M(t, x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation(t, s) & SelectedStudy(s)
Y(k, x, y, z, PROB) :- VoxelReported(x, y, z, s) // studies(study: s, year: k) & SelectedStudy(s)
"""
FIRST = ".use(radius = 5) First(x, y, z, min(k)) :- VoxelReported(x, y, z, s) & studies(study: s, year: k)\n"
TWO = "M(t, x, y, z, a) & M(u, x, y, z, b)"
RANKED = "P(k, x, y, z, rank({})) :- Y(k, x, y, z, n)  ans(k, x, y, z, r) :- P(k, x, y, z, r) & {}"
NO_OTHER = "~exists(o, i; VoxelReported(x, y, z, o) & studies(study: o, year: i) & {})"
IN_ONE_REGION = "M('a', x, y, z, p) & RegionVoxel(r, x, y, z) & M('a', i, j, k, q) & RegionVoxel(r, i, j, k)"
AMONG = "First(x, y, z, k) & VoxelReported(x, y, z, s) & studies(study: s, year: j)"


def is_as_plain_sql(db, text):
    with db.session() as session:
        plain = answer(session, Question(text), Target(without=frozenset(RULE_NAMES) - {"lift"}))
    found, expected = (
        sorted(tuple(math.pi if value != value else value for value in row) for row in rows_of(table))
        for table in (by_shortcuts(db, text, {}), plain.to_arrow())
    )
    return expected and agree(found, expected)


def steps(db, text):
    with db.session() as session:
        return "".join(
            planned(session, checked_program(session, Question(text)), Target(eager=True)).describe()
        )


@pytest.mark.parametrize("number", range(2))
@pytest.mark.parametrize(
    ("step", "text"),
    [
        ("MapProduct", f"ans(t, u, sum(a * b), mean(a ** 2), count()) :- {TWO}"),
        ("MapProduct", f"ans(u, t, sum(a * b)) :- {TWO} & t < u & x < 0 & b > 0.2"),
        ("MapProduct", f"ans(t, u, sum(a / 0 * b)) :- {TWO} & RegionVoxel(_, x, y, z)"),
        ("MapProduct", f"ans(t, u, corr(a, b), std(a)) :- {TWO}"),
        ("moments_from_sums", "ans(k, corr(p, x), std(p), max(p)) :- Y(k, x, y, z, p)"),
        ("moments_from_sums", "ans(t, corr(p + 1e4, x)) :- M(t, x, y, z, p)"),
        ("MatMul", "ans(t, r, sum(a * w)) :- M(t, x, y, z, a) & RegionWeight(r, x, y, z, w)"),
        ("BestCells", RANKED.format("x, y, z; n", "r <= 2")),
        ("BestCells", RANKED.format("k; -n, x", "9 > r")),
        ("BestCells", RANKED.format("n", "r == 1")),
        ("BestCells", RANKED.format("x, y, z; n", "r == 1 & P(_, x, y, z, 2)")),
        ("BestCells", RANKED.format("x, y, z; n", "r == 1 & P(_, x, y, z, last) & last > 1")),
        ("aggregate_before_join", f"ans(s, count(x, y, z)) :- {AMONG} & j == k"),
        ("aggregate_before_join", f"ans(s, count(x, y, z), mean(x)) :- {AMONG} & j <= k + 1"),
        ("map_of_extremes", f"ans(s, count(x, y, z)) :- {AMONG} & {NO_OTHER.format('i < j')}"),
        ("map_of_extremes", f"ans(s, x, y, z) :- {AMONG} & {NO_OTHER.format('j <= i / 1.001 & i < 2008')}"),
        ("map_of_extremes", f"ans(s, x, y, z) :- {AMONG} & {NO_OTHER.format('s != o')}"),
        ("map_of_extremes", f"ans(s, x, y, z) :- {AMONG} & {NO_OTHER.format('i != j')}"),
        ("pool_groups", "ans(s, count(x, y, z)) :- AnalysisVoxelReported(x, y, z, s, a) & a != '1'"),
        ("spatial_join", f"ans(x, y, z, s) :- {AMONG} & j == k + 1"),
        ("spatial_join", f"ans(x, y, z, s) :- {AMONG} & {NO_OTHER.format('j < i')}"),
        ("running_aggregate", f"ans(x, y, z, count(i, j, k)) :- {IN_ONE_REGION} & q >= p"),
        ("aggregate_before_join", f"ans(x, y, z, count(s)) :- {AMONG} & j == k"),
    ],
)
def test_on_maps(step, text, number):
    db, text = database(number), (FIRST if "First" in text else MAPS) + text
    assert step in steps(db, text)
    assert is_as_plain_sql(db, text)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("running_aggregate", "ans(n, count()) :- R(n, g, p) & R(_, g, q) & q >= p"),
        ("running_aggregate", "ans(n, sum(q), min(q), max(m)) :- R(n, _, p) & R(m, _, q) & m < n"),
        ("running_aggregate", "ans(n, count()) :- R(n, g, p) & R(m, g, q) & ~(q > p)"),
        ("partial_aggregate", "ans(n, count(), sum(p), max(p), mean(q)) :- R(n, g, p) & R(m, g, q)"),
        ("partial_aggregate", "ans(n, count()) :- R(n, g, p) & R(m, h, q) & q == p & m != n"),
        ("exceeds_extreme", "ans(n) :- R(n, g, p) & R(_, g, q) & q < p"),
        ("inner_products", "ans(n, m, sum(p * q)) :- V(n, g, p) & V(m, g, q)  V(n, g, max(p)) :- R(n, g, p)"),
        (
            "spatial_semi_join",
            "ans(n) :- R(n, g, p) & R(m, h, q) & m != n & EUCLIDEAN(g, p, 0, h, q, 0) <= 1",
        ),
        ("nearest_match", "ans(n, min(EUCLIDEAN(g, p, 0, h, q, 0))) :- R(n, g, p) & R(m, h, q) & m > n"),
    ],
)
def test_on_odd_values(name, text, seed):
    random, db = Random(seed), probdb.connect()
    values = [-1.0, -0.0, 0.0, 0.5, 2.0, math.inf, -math.inf, math.nan, None]
    rows = [(random.choice("abcdefghij"), random.choice([0, 1, 2, None]), value) for value in values * 3]
    db.add_table("R", pa.table(list(zip(*rows, strict=True)), names=["n", "g", "v"]))
    assert name in rules_used(db, text, {})
    assert is_as_plain_sql(db, text)


@pytest.mark.parametrize("head", ["sum(q * q)", "mean(p * p), max(q * q)", "count(), sum(ln(p))"])
@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("partial_aggregate", "R(m, g, q)"),
        ("running_aggregate", "R(m, g, q) & q > p"),
        ("running_aggregate", "R(m, h, q) & h <= g"),
    ],
)
def test_a_value_is_computed_only_on_the_rows_that_join(name, other, head):
    db, huge = probdb.connect(), 2**40  # Its square overflows.
    facts = f"L('a', 1, 2)  L('b', 1, 5)  L('z', 0, {huge})  R('c', 1, 4)  R('d', 1, 9)  R('e', 2, {huge})"
    text = f"{facts} ans(n, {head}) :- L(n, g, p) & {other}"
    assert name in rules_used(db, text, {})
    assert is_as_plain_sql(db, text)
    if "q * q" in head:
        with pytest.raises(probdb.Error, match="Overflow"):
            by_shortcuts(db, f"R('f', 1, {huge})  {text}", {})


def test_intervals_do_not_depend_on_the_rules(demo_folder):
    text = """
        Share(k, PROB) :- TopicAssociation(a, s) & TopicAssociation(b, s) & a < b
            // studies(study: s, year: k) & SelectedStudy(s)
        ans(k, count(j)) :- Share(k, p) & Share(j, q) & q >= p
    """
    with probdb.connect(demo_folder) as db, db.session() as session:
        targets = Target(eager=True), Target(without=frozenset({"running_aggregate"}))
        found = [rows_of(answer(session, Question(text, subsamples=10), each).to_arrow()) for each in targets]
    assert found[0] and agree(*found)
