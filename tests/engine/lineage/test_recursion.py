"""Recursive programs through the whole engine."""

import random

import pytest

import probdb
from probdb.language import check_program
from tests.planner.programs.test_demand import NoTables, least_model, random_text


@pytest.fixture(scope="module")
def rows():
    with probdb.connect(None) as db:
        yield lambda text: sorted(tuple(row.values()) for row in db.query(text).to_arrow().to_pylist())


def test_random_deterministic_programs_have_their_least_model(rows):
    for seed in range(0, 50, 2):
        text = random_text(seed).replace(":: 0.5 ", "").replace("0.5 :: ", "")
        assert set(rows(text)) == least_model(check_program(text, NoTables()), 0)["ans"], text


@pytest.mark.parametrize("step", ["R(x, y) & E(y, z)", "E(x, y) & R(y, z)", "R(x, y) & R(y, z) & y != z"])
def test_every_form_of_a_closure_gives_one_probability(step, rows):
    rng = random.Random(1)
    edges = {tuple(rng.sample(range(6), 2)) for _ in range(16)}
    facts = " ".join(f"{rng.randint(1, 9) / 10} :: E{edge}" for edge in sorted(edges))
    start = f"{facts}  R(x, y) :- E(x, y)"
    whole = rows(f"{start}  R(x, z) :- R(x, y) & R(y, z)  ans(x, y) :- R(x, y)")
    for question, position in [("R(0, v)", 0), ("R(v, 0)", 1)]:
        found = rows(f"{start}  R(x, z) :- {step}  ans(v) :- {question}")
        expected = {row[1 - position]: row[2] for row in whole if row[position] == 0}
        assert expected
        assert dict(found) == pytest.approx(expected, rel=1e-9)


def test_mutual_relations_of_different_types(rows):
    text = """
        Count(0)
        Named('n', x, x / 2) :- Count(x)
        Done() :- Named(_, 2, _)
        Count(x + 1) :- Named(_, x, _) & x < 2
        Count(10) :- Done()
        ans(n, x, h) :- Named(n, x, h)
    """
    assert rows(text) == [("n", 0, 0), ("n", 1, 0.5), ("n", 2, 1), ("n", 10, 5)]


def test_integers_and_reals_join_by_value_when_a_constant_is_pushed(rows):
    rules = "B(2, 7)  B(3, 8)  E(1, 2.0)  E(1, 2.6)  R(x, z) :- B(x, z)  R(x, z) :- E(x, y) & R(y, z)"
    assert rows(f"{rules}  ans(z) :- R(1, z)") == [(7,)]
    assert rows(f"{rules}  Few(2.6)  Few(2.0)  Few(1e30)  ans(z) :- Few(x) & R(x, z)") == [(7,)]


@pytest.mark.parametrize(
    ("rules", "variable"),
    [
        ("N(x + 1) :- N(x)", "PROBDB_MAX_ITERATIONS"),
        ("N(x + 1) :- M(x)  M(y) :- N(x) & y == x + 1", "PROBDB_MAX_ITERATIONS"),
        ("N(x + 1) :: 0.5 :- N(x)", "PROBDB_MAX_ITERATIONS"),
        ("N(2 * x + 1) :- N(x)  N(2 * x + 2) :- N(x)", "PROBDB_MAX_RECURSIVE_ROWS"),
        ("N(x + y + 1) :- N(x) & N(y)", "PROBDB_MAX_RECURSIVE_ROWS"),
    ],
)
def test_a_runaway_is_refused(rules, variable, rows, monkeypatch):
    monkeypatch.setenv("PROBDB_MAX_ITERATIONS", "50")
    monkeypatch.setenv("PROBDB_MAX_RECURSIVE_ROWS", "1000")
    with pytest.raises(probdb.LimitError, match=variable) as refusal:
        rows(f"N(0)\n{rules}\nans(x) :- N(x)")
    assert refusal.value.line == 2


def test_the_last_round_that_the_limit_allows_counts(rows, monkeypatch):
    monkeypatch.setenv("PROBDB_MAX_ITERATIONS", "50")
    counting = "N(0)  N(x + 1) :- N(x) & x < {}  ans(max(x)) :- N(x)"
    assert rows(counting.format(49)) == [(49,)]
    with pytest.raises(probdb.LimitError):
        rows(counting.format(50))
