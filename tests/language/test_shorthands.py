"""Brackets, abbreviations and bare points mean what their long forms do."""

import pytest

import probdb
from tests.language.checking import check, result

DATA = """
Tag('pain', 1)  Tag('pain', 2)  Tag('touch', 2)  Tag('touch', 3)  Tag('itch', 4)  Known('pain')  Known('itch')
0.1 :~: Pick(1)  0.2 :~: Pick(2)  0.3 :~: Pick(3)  0.4 :~: Pick(4)
About(t, s) :- Tag(t, s) & Pick(s)
"""


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as connection:
        yield connection


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("ans(p) :- PROB[About(t, s)] = p", [(1.0,)]),
        ("ans(p) :- Known(t), PROB[About(t, s)] = p", [(0.3,), (0.4,)]),
        ("ans(a, b) :- PROB[About('pain', s)] = a, PROB[About('itch', s)] = b", [(0.3, 0.4)]),
        ("ans(p) :- PROB[About('pain', s) | About('touch', s)] = p", [(0.4,)]),
        ("ans(p) :- PROB[(About('pain', s) | About('touch', s))] = p", [(0.6,)]),
        ("ans(p) :- (Known(t) & p == 0) | PROB[About(t, s)] = p", [(0.0,), (1.0,)]),
        ("ans(t) :- Known(t) & ~exists(p st PROB[About(t, s)] = p & p > .35)", [("pain",)]),
        ("ans(m) :- AGGREGATE[](Known(t), PROB[About(t, s)] = p @ sum(p)) = m", [(0.7,)]),
        ("ans(s, n) :- Tag('itch', s), AGGREGATE[()](Tag(t, s) @ count(s)) = n", [(4, 4)]),
        ("ans(t) :- AGGREGATE[t](Tag(t, s) @ count(s)) = 1", [("itch",)]),
        ("ans(t, p) :- PROB[PROB[About(t, s)] = q, q > .45, Pick(2)] = p", [("touch", 0.2)]),
        ("ans(p) :- PROB[Pick(1) % one\n] = p, PROB[Pick(1) % one\n] = p", [(0.1,)]),
        ("ans(t, percentile(s, top - 25)) :- Tag(t, s), Known(t)  top := 100", [("itch", 4), ("pain", 1.75)]),
        ("p := .25  p :: Coin()  ans(q) :- PROB[Coin(), Pick(four)] = q  four := 2 * 2", [(0.1,)]),
        ("f(u, v) := u - v  u := 10  ans(f(1 - u, s) * 2) :- Tag('itch', s)", [(-26,)]),
        ("is_short(t) := (length(t) < 5)  ans(t) :- Tag(t, 2), is_short(t)", [("pain",)]),
        ("s(u) := -u  ans(s(s)) :- Tag('itch', s)", [(-4,)]),
    ],
)
def test_a_short_form_gives_its_answer(db, rule, rows):
    found = sorted(tuple(row.values()) for row in db.query(DATA + rule).to_arrow().to_pylist())
    assert found == [pytest.approx(row) for row in rows]


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("ans(2., .5, -.5, 2.e3)", ("DOUBLE",) * 4),
        ("ans(x) :- x == 2. * 3", ("DOUBLE",)),
        ("ans(x) :- x == 2.\nA(1)", ("BIGINT",)),
        ("ans(x) :- x == 2. % a comment, with a comma\n.5 :: A(1)", ("BIGINT",)),
        ("ans(x) :- x == 2.e1(1)", ("BIGINT",)),
        ("ans(1.) ans(.5) " * 60, ("DOUBLE",)),
    ],
)
def test_a_closing_dot_stays_one(text, types):
    assert result(text).types == types


def test_a_dot_that_touches_a_statement_closes_it():
    assert result("ans(1).1 :: ans(2) .1 :: ans(3) 1. :: ans(4)").facts == (
        ((1,), None),
        ((2,), 1.0),
        ((3,), 0.1),
        ((4,), 1.0),
    )


def test_st_is_a_word_only_after_the_variables_of_an_exists():
    assert result("st(1) ans(st) :- st(st) & EXISTS(a, st st st(st) & st(a))").columns == ("st",)


@pytest.mark.parametrize(
    ("rule", "at", "says"),
    [
        ("ans(p) :- PROB[Abuot(t, s)] = p", "Abuot", "Did you mean 'About'"),
        ("ans(p) :- Tag(_, n), PROB[Pick(s), s < n] = p", "PROB", "evaluated alone"),
        ("ans(p) :- PROB[Pick(s)] > p", ">", "followed by ="),
        ("ans(p) :- PROB[Pick(s) = p", "PROB", "'[' is not closed"),
        ("ans(p) :- PROB[Pick(s] = p", "(s]", "'(' is not closed"),
        ("ans(p) :- PROB[Pick(1) | Pick(2) // Pick(3)] = p", "//", "one 'given'"),
        ("ans(p) :- p == PROB[Pick(1)]", "PROB", "PROB[A] = p"),
        ("ans(p) :- PROB[ans(_)] = p", "ans(_", "ans -> PROB[ans(_)]"),
        ("ans(t) :- PROB[About(t, s)] = 'x'", "'x'", "of PROB[About(t, s)] is a number"),
        ("ans(n) :- AGGREGATE[](Pick(s) @ count(s)) = n", "Pick", "deterministic body"),
        ("ans(n) :- AGGREGATE[](Tag(t, s) @ abs(s)) = n", "abs", "no aggregate"),
        ("ans(n) :- AGGREGATE[k](Tag(t, s) @ max(s)) = n", "k]", "k is unsafe"),
        ("ans(percentile(s, 101)) :- Tag(t, s)", "101", "from 0 to 100"),
        ("ans(s, percentile(s, s)) :- Tag(t, s)", "s))", "a constant"),
        ("ans(percentile(s)) :- Tag(t, s)", "percentile", "percentile(v, 95)"),
        ("a := b  b := a  ans(1)", "a  ans", "defined by itself"),
        ("a := 1  a := 2  ans(1)", "a := 2", "defined twice"),
        ("f(u) := u + v  ans(1)", "v ", "neither an argument"),
        ("f(u, u) := u  ans(1)", "f(", "distinct variables"),
        ("f(u) := u  ans(f(1, 2))", "f(1", "It is f(u)"),
        ("Tag := 1  ans(1)", None, "also defined with :="),
        ("a := 1  ans(1) :- exists(a; Pick(a))", "a;", "Rename the variable"),
        ("ans(y) :- Pick(x) & y := x", ":=", "write =="),
        ("p :: ans(1)", "p ::", "p has no value"),
    ],
)
def test_an_error_points_at_what_was_written(rule, at, says):
    with pytest.raises(probdb.Error) as caught:
        check(DATA + rule)
    assert says in str(caught.value)
    assert at is None or caught.value.source_line[caught.value.column - 1 :].startswith(at)


def test_abbreviations_that_multiply_are_refused():
    doubling = "f0(u) := u " + " ".join(f"f{i + 1}(u) := f{i}(u) + f{i}(u)" for i in range(40))
    with pytest.raises(probdb.LimitError, match="too long"):
        check(f"{doubling} ans(f40(1))")


def test_explain_shows_the_bracket(db):
    assert "PROB[About(t, s)]" in db.explain(DATA + "ans(t, p) :- PROB[About(t, s)] = p")


def test_evidence_reaches_through_a_bracket(db):
    data = DATA + "Any(s) :~: uniform :- Tag(_, s)\n"
    sides = "Tag(t, s) // Tag('touch', s) & Any(s)"
    short = db.query(f"{data} ans(t, p) :- PROB[{sides}] = p", evidence=True).to_pandas()
    long = db.query(f"{data} ans(t, PROB) :- {sides}", evidence=True).to_pandas()
    assert (
        short.rename(columns={"p": "prob"})
        .sort_values("t", ignore_index=True)
        .equals(long.sort_values("t", ignore_index=True))
    )


@pytest.mark.parametrize(
    ("text", "warns"), [("ans(log(2))", True), ("ans(log(2, 8))", False), ("log(1) ans(x) :- log(x)", False)]
)
def test_a_logarithm_without_a_base_draws_a_warning(text, warns):
    assert ["ln(x)" in warning and "log10(x)" in warning for warning in check(text).warnings] == [
        True
    ] * warns
