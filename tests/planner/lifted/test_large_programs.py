"""Long and wide programs are planned in a size that grows with their own."""

import math
from itertools import product
from random import Random

import pytest

from tests.planner.lifted import routes


def _answer(db, lines):
    return routes.rows_of(db.query("\n".join(lines)).to_arrow())


def _chain(length):
    links = (f"R{i + 1}(x) :: 0.99 :- R{i}(x)." for i in range(length))
    return ["0.5 :: R0(1)", *links, f"ans(x) :- R{length}(x)"]


def test_a_chain_of_coins_too_long_to_unfold(db):
    assert routes.agree(_answer(db, _chain(310)), [(1, 0.5 * 0.99**310)])


def test_a_chain_does_not_repeat_its_links(db):
    short, long = (len(db.explain("\n".join(_chain(length)), sql=True)) for length in (30, 90))
    assert long < 4 * short


def test_a_chain_that_doubles_at_each_link(db):
    links = (f"R{i + 1}(x, z) :- R{i}(x, y) & R{i}(y, z)." for i in range(12))
    lines = ["0.5 :: R0(1, 1)  0.4 :: R0(1, 2)", *links, "ans(x, y) :- R12(x, y)"]
    assert routes.agree(_answer(db, lines), [(1, 1, 0.5), (1, 2, 0.2)])


@pytest.mark.parametrize("negated", [False, True])
def test_a_wide_union_has_a_safe_plan(db, negated):
    lines = [f"0.01 :: R({i}, 1). Any(x) :- R({i}, x)." for i in range(100)]
    lines += ["D(1) D(2) ans(x) :- D(x) & ~Any(x)" if negated else "ans(x) :- Any(x)"]
    assert routes.agree(_answer(db, lines), [(1, 0.99**100), (2, 1.0)] if negated else [(1, 1 - 0.99**100)])
    assert "lineage" not in db.explain("\n".join(lines))


@pytest.mark.parametrize("as_choices", [False, True])
def test_a_bayesian_network(db, as_choices):
    """Each node hangs on the two before it, so a forward pass over pairs gives the answer."""
    random, size = Random(0), 20
    lines = ["0.5 :~: N0(0)  0.5 :~: N0(1)  0.5 :~: N1(0)  0.5 :~: N1(1)"]
    pairs = dict.fromkeys(product([0, 1], repeat=2), 0.25)
    for i in range(2, size):
        table = {parents: random.randint(1, 9) / 10 for parents in pairs}
        for (a, b), p in table.items():
            if as_choices:
                lines.append(f"C{i}({a}, {b}; 1) :~: {p}.  C{i}({a}, {b}; 0) :~: {1 - p}.")
            else:
                lines.append(f"N{i}(1) :: {p} :- {'~' * (1 - a)}N{i - 2}(1) & {'~' * (1 - b)}N{i - 1}(1).")
        if as_choices:
            lines.append(f"N{i}(c) :- N{i - 2}(a) & N{i - 1}(b) & C{i}(a, b, c).")
        pairs = {
            (b, c): math.fsum(pairs[a, b] * (table[a, b] if c else 1 - table[a, b]) for a in (0, 1))
            for b, c in pairs
        }
    found = _answer(db, [*lines, f"ans(PROB) :- N{size - 2}(1) // N{size - 1}(1)"])
    assert routes.agree(found, [(pairs[1, 1] / (pairs[0, 1] + pairs[1, 1]),)])
