"""Distances that are written out, with and without the rule that reads them. The data is synthetic."""

from random import Random

import pytest

import probdb
from tests.planner.lifted import routes
from tests.planner.spatial.spatial_programs import database

RULE = "recognise_distances"
SQUARES = "(x - a)**2 + (y - b)**2 + (z - c)**2"


def written_out(random):
    def square(one, other):
        base = random.choice([f"({one} - {other})", f"({other} - {one})", f"({one} + 1)", one])
        return random.choice([f"{base}**2", f"{base} * {base}", f"pow({base}, 2)"])

    squares = " + ".join(map(square, "xyz", "abc"))
    sides = random.choice([
        [random.choice([f"sqrt({squares})", f"({squares})**0.5"]), random.choice(["3", "r"])],
        [squares, random.choice(["9", "5", "0", "-1", "r", "r * r", "r**2", "3**2", "x**2 + y**2 + c**2"])],
    ])  # fmt: skip
    named = random.random() < 0.4
    sides[0] = sides[0].replace(squares, "d") if named else sides[0]
    test = f" {random.choice(['<', '<=', '>', '>='])} ".join(random.sample(sides, 2))
    points = "".join(f"P{tuple(random.randrange(-4, 5) / 2 for _ in range(3))} " for _ in range(8))
    body = f"P(x, y, z) & P(a, b, c) & r in (-3, 2) & {random.choice(['', '~'])}({test})"
    body += f" & d == {squares}" * named
    value = random.choice([f"sqrt({SQUARES})", *["d"] * named])
    return f"{points} P(0, 0, 0) P(1, 2, 2) ans(x, y, z, a, b, c, r, {value}) :- {body}"


def test_the_answer_is_that_of_the_formula_as_written(seeds):
    db = probdb.connect()
    for seed in seeds(40):
        text = written_out(Random(seed))
        found, expected = (db.query(text, without_rules=names).to_arrow() for names in (None, RULE))
        assert routes.agree(routes.rows_of(found), routes.rows_of(expected)), text


@pytest.mark.parametrize(
    "bound", [f"{SQUARES} < 36", f"{SQUARES} < 6**2", f"sqrt({SQUARES}) < 6", f"d == {SQUARES} & d < 36"]
)
def test_it_gets_the_plan_of_euclidean(bound):
    text = "ans(x, y, z, count(s)) :- Voxel(x, y, z) & PeakReported(a, b, c, s) & "
    steps = [database(0).explain(text + each) for each in (bound, "EUCLIDEAN(x, y, z, a, b, c) < 6")]
    assert steps[0].partition("Rules")[0] == steps[1].partition("Rules")[0]


def test_a_bound_that_may_be_negative_is_left_alone():
    text = f"ans(s) :- Peak(x, y, z, s) & Peak(a, b, c, s) & {SQUARES} > x"
    assert f"{RULE}, in ans: declined" in database(0).explain(text)
