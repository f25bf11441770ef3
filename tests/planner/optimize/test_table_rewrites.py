"""Each rewrite of a question about tables gives the answer of the plain way. All data is synthetic."""

import math
from dataclasses import replace

import pyarrow as pa
import pytest

import probdb
from probdb import compilation
from probdb.answering.answer import answer
from probdb.planner.target import SQL_ONLY, Target
from tests.planner.lifted.routes import agree, rows_of

RULES = """
Reports(r, s) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)
Maybe(r, s) :: 0.7 :- Reports(r, s)
Heat(s) :- TermAssociation('heat', s)
"""


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as opened:
        yield opened


def compare(db, text, rule, *, applies=True):
    """The answer with a rule, which must apply unless told otherwise, and agree with plain SQL."""
    question, eager = compilation.Question(text), Target(eager=True)
    with db.session() as session:
        plan = compilation.planned(session, compilation.checked_program(session, question), eager)
        quick, plain = (
            rows_of(answer(session, question, target).to_arrow())
            for target in (eager, replace(SQL_ONLY, without=frozenset({rule})))
        )
    assert (rule in plan.rules) == applies
    assert plain
    assert agree(quick, plain)
    return quick


@pytest.mark.parametrize("head", ["PROB", "PROB, COUNT_BOTH, DISPERSION"])
@pytest.mark.parametrize(
    "sides",
    [
        "TopicAssociation(a, s) // Region(b) & ~Reports(b, s)",
        "Reports(a, s) // Region(b) & ~Reports(b, s)",
        "Region(a) & ~Reports(a, s) // Region(b) & ~Reports(b, s)",
        "Reports(a, s) // Topic(b) & ~TopicAssociation(b, s)",
        "TopicAssociation(a, s) // Topic(b) & ~TopicAssociation(b, s)",
        "Maybe(a, s) // Region(b) & ~Maybe(b, s)",
        "Reports(a, s) // Region(b) & ~Reports(b, s) & TopicAssociation('pain', s)",
        "TopicAssociation(a, s) // Region(b) & (Reports(b, s) | Heat(s))",
        "Reports(a, s) // Topic(b) & (TopicAssociation(b, s) | TopicAssociation('pain', s))",
        "TopicAssociation(a, s) // Region(b) & (Reports(b, s) & ~Heat(s) | ~Reports(b, s) & Heat(s))",
        "Heat(s) // Region(a) & Region(b) & a < b & (Reports(a, s) | Reports(b, s))",
        "Heat(s) // NetworkRegion(a, b) & ~Reports(b, s)",
    ],
)
def test_a_signed_sum_is_the_listed_one(db, sides, head):
    compare(db, f"{RULES} ans(a, b, {head}) :- {sides} & SelectedStudy(s)", "signed_sum")


@pytest.mark.parametrize("choice", ["uniform", "0.25"])
def test_a_signed_sum_keeps_what_cancels(choice):
    program = f"""
        S(1) S(2) S(3)  Pick(s) :~: {choice} :- S(s)
        0.9 :: T('t', 1)  0.7 :: T('t', 2)  3e-20 :: T('t', 3)
        K('small') K('none') K('all')  R('small', 1) R('small', 2) R('none', 1) R('none', 2) R('none', 3)
        ans(t, k, PROB) :- T(t, s) & K(k) & ~R(k, s) & Pick(s)
    """
    share = 1 / 3 if choice == "uniform" else 0.25
    found = compare(probdb.connect(), program, "signed_sum")
    assert agree(found, [("t", "all", 1.6 * share), ("t", "small", 3e-20 * share)])


def test_a_negation_still_guards_a_function():
    program = """
        S(0) S(1) S(2)  Pick(s) :~: uniform :- S(s)  K('a') K('b')  R('a', 0) R('b', 0) R('b', 1)
        ans(k, PROB) :- K(k) & ~R(k, s) & divide(4, s) > 1 & Pick(s)
    """
    compare(probdb.connect(), program, "signed_sum", applies=False)


@pytest.mark.parametrize(
    "sides",
    [
        "Reports(a, s) // TopicAssociation(b, s) & TopicAssociation(c, s) & b < c",
        "TopicAssociation(a, s) // Reports(b, s) & Reports(c, s) & b != c",
        "TopicAssociation(a, s) // Reports(b, s) & NetworkRegion(c, b) & TopicAssociation('pain', s)",
    ],
)
def test_a_product_of_three_keys_is_the_join_and_sum(db, sides):
    compare(db, f"{RULES} ans(a, b, c, PROB) :- {sides} & SelectedStudy(s)", "matrix_product")


@pytest.mark.parametrize(
    ("rule", "applies"),
    [
        ("ans(a, b, count(s)) :- Reports(a, s) & Reports(b, s)", True),
        ("ans(count(), b, a) :- Reports(a, s) & Reports(b, s) & a < b & Heat(s)", True),
        ("ans(a, b, count(s)) :- TopicLoading(a, s, w) & w > 0.1 & Reports(b, s)", True),
        ("ans(a, b, count(s)) :- studies(study: s, year: a) & Reports(b, s)", False),
        ("ans(a, b, count(s)) :- Topic(a) & Reports(b, s)", False),
        ("ans(a, b, count()) :- TopicLoading(a, s, w) & Reports(b, s)", True),
        ("ans(a, b, count(a)) :- Reports(a, s) & Reports(b, s)", False),
        ("ans(a, b, count(s), max(s)) :- Reports(a, s) & Reports(b, s)", False),
    ],
)
def test_a_count_by_a_product_is_the_join_and_count(db, rule, applies):
    compare(db, RULES + rule, "inner_products", applies=applies)


@pytest.mark.filterwarnings("ignore:.*matches no g")
@pytest.mark.parametrize("sign", ["!=", "<", "<=", ">", ">="])
@pytest.mark.parametrize(
    "body",
    [
        "W(g, v) & ~exists(u; W(g, u) & u {} v)",
        "G(g) & W(_, v) & ~exists(u; W(g, u) & v {} u)",
        "G(g) & W(_, v) & (g == 'one' | ~exists(u, h; W(h, u) & h != 'nan' & h < 'p' & u {} v))",
        "G(g) & G(v) & ~exists(u; G(u) & u {} v)",
    ],
)
def test_the_extremes_stand_for_the_whole_group(body, sign):
    db = probdb.connect()
    rows = [("one", 1.0), ("two", 1.0), ("two", 2.0), ("nan", math.nan), ("nan", 0.5), ("inf", math.inf)]
    db.add_table("W", pa.Table.from_pylist([{"g": g, "v": v} for g, v in [*rows, ("null", None)]]))
    groups = " ".join(f"G('{name}')" for name in ("one", "two", "nan", "inf", "null", "empty"))
    program = f"{groups} ans('', '') ans(g, concat(v)) :- {body.format(sign)}"
    compare(db, program, "group_extremes")


def test_one_topic_and_no_other(db):
    only = "TopicAssociation(t, s) & ~exists(u; TopicAssociation(u, s) & u != t)"
    program = f"{RULES} ans(r, t, PROB) :- Reports(r, s) // {only} & SelectedStudy(s)"
    compare(db, program, "leave_one_out")


def test_none_of_the_others_with_sure_and_nearly_sure_coins():
    program = """
        1.0 :: T('a', 1)  0.5 :: T('b', 1)  1.0 :: T('a', 2)  1.0 :: T('b', 2)  1e-20 :: T('b', 3)
        0.9999999999999 :: T('a', 3)  0.9999999999999 :: T('c', 3)
        K('a') K('b') K('z')  S(1) S(2) S(3) S(4)
        ans(t, s, PROB) :- K(t) & S(s) & ~exists(u; T(u, s) & u != t)
    """
    found = compare(probdb.connect(), program, "leave_one_out")
    assert found[0] == ("a", 1, pytest.approx(0.5))
    assert ("a", 2) not in [row[:2] for row in found]


def test_a_slow_query_blames_the_pairs_and_not_the_recursion_that_they_read():
    program = "N(0) N(x + 1) :- N(x) & x < 3000\nans(count()) :- N(a) & N(b) & N(c) & a * b + c < b * c"
    with probdb.connect().session() as session:
        checked = compilation.checked_program(session, compilation.Question(program))
        span, reason = compilation.planned(session, checked, Target()).heaviest()
    assert span.line == 2
    assert "pairs every row" in reason
