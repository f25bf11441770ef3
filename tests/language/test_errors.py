import pytest

import probdb
from probdb.language import Sources, Untyped, check_program
from tests.language.checking import SCHEMA, schema

FACTS = "A(1) B(1, 2) T('a') 0.5 :: P(1) U(x) :~: uniform :- A(x) 0.5 :~: W(1)\n"


def refusal(text, against=SCHEMA, **options):
    with pytest.raises(probdb.Error) as caught:
        check_program(FACTS + text, against, **options)
    assert caught.value.hint
    return caught.value


# The error must point at the character after the @.
CASES = {
    "ans(x) :- @Topics(x)": "'Topic'",
    "ans(x) :- A(x) & @Contains('a', 'b')": "unknown relation",
    "ans(x) :- studies(@yaer: x)": "'year'",
    "R(x) :- A(x) R(y) :- A(y) ans(v) :- R(@x: v)": "no column named x",
    "ans(x) :- studies(x, @study: x)": "twice",
    "ans(x) :- studies(year: x, @y)": "follows a named one",
    "ans(x) :- @B(x)": "takes 2 arguments, not 1",
    "ans(x) :- @visits(x, _, _, _, _, n: 1)": "takes 4 arguments",
    "ans(1) @ans(1, 2)": "2 arguments here, but 1 on line 2",
    "@ans(x: 1)": "no named columns",
    "ans(x) :- A(x) & x < @random()": "unknown function",
    "ans(x) :- A(x) & x < @B(1, 2)": "B is a relation",
    "ans(@sqrt(t)) :- T(t)": "does not take (text)",
    "ans(@EUCLIDEAN(1, 2))": "does not take",
    "ans(@t + 1) :- T(t)": "t is text",
    "ans(sum(@t)) :- T(t)": "needs a number",
    "ans(x) :- A(x) & T(@x)": "x is a number elsewhere",
    "ans(x) :- A(x) & ~T(@x)": "argument 1 of T is text",
    "ans(x) :- Peak(x, _, _, @123)": "is text",
    "ans(x) :- A(x) & x in (1, @'2')": "'2' is text",
    "ans(x) :- A(x) & x @== true": "true is a Boolean",
    "ans(1) ans(@'a')": "in another statement",
    "ans('a') ans(@x) :- A(x)": "in another statement",
    "ans(x) :- A(x) & @x": "not a condition",
    "Rain() ans() :- @Rain": "Rain()",
    "ans(@9223372036854775808)": "64 bits",
    "ans(x) :- A(x) & x < @-9223372036854775809": "64 bits",
    "ans(@pain)": "'pain'",
    "ans(@_) :- A(1)": "wildcard",
    "ans(x) :- A(x) & x < @_": "wildcard",
    "ans((x @< 1)) :- A(x)": "a condition stands",
    "ans(@x) :- A(x + 1)": "unsafe",
    "ans(@x) :- x == x": "unsafe",
    "ans(@x) :- A(1) & ~A(1)": "unsafe",
    "ans(x) :- A(x) & (true | x < @y)": "unsafe",
    "ans(x) :- A(x) & ~(B(x, @y) | A(x))": "~exists(y",
    "ans(x) :- A(x) & exists(y; @y > x)": "unsafe",
    "ans(x) :: @p :- A(x)": "unsafe",
    "ans(@stduy) :- A(study)": "'study'",
    "ans(1) Unused(@x) :- A(y)": "unsafe",
    "ans(@x, PROB) :- A(x) // P(y) & y < x": "right of //",
    "ans(x) :- A(x) & ~@ans(x)": "ans -> ans",
    "ans(count(x)) :- @R(x) R(x) :- ans(x)": "an aggregate: ans -> R -> ans",
    "R(x) :- P(x) ans(count(x)) :- A(x) & ~@R(x)": "R is probabilistic",
    "ans(x) :~: 0.5 :- @P(x)": "a choice needs a deterministic body",
    "ans(x) :- A(x) & x == @count(x)": "can't stand in a body",
    "ans(sum(@max(x))) :- A(x)": "another aggregate",
    "ans(@min(x, y)) :- B(x, y)": "least(a, b)",
    "ans(x) :: @y * max(x) :- B(x, y)": "neither aggregated",
    "@ans(count(x), PROB) :- A(x)": "both PROB and an aggregate",
    "@ans(PROB) :: 0.5 :- A(1)": "both PROB and ::",
    "ans(1 - @PROB) :- P(1)": "may only stand alone",
    "ans(x) :- B(x, @PROB)": "may only stand alone",
    "@ans(PROB, PROB_WITH_ZEROS) :- P(1)": "in place of",
    "@ans(x) :- A(x) // P(x)": "needs PROB",
    "ans(@LRT) :- A(x) // U(x)": "needs PROB",
    "@1.5 :: ans(1)": "not in [0, 1]",
    "ans(x) :: @-0.1 :- A(x)": "not in [0, 1]",
    "ans(1) :: @true": "not in [0, 1]",
    "ans(t) :: @t :- T(t)": "needs a number",
    "0.5 :~: ans(1) @ans(2)": "mixes",
    "@ans(1) :~: uniform ans(2) :~: 0.1": "only one statement",
    "ans(1; 2) :~: 0.5 @ans(1, 3) :~: 0.5": "key",
    "@ans(1; 2)": "is no choice",
    "ans(x) :- @B(x; x)": "use commas",
    "@ans(PROB, LRT) :- P(x) & U(x)": "needs a condition",
    "@ans(PROB, LRT) :- P(x) // W(x)": "there is none",
    "@ans(PROB, LRT) :- P(x) // U(x) | A(x)": "there is none",
    "@ans(PROB, LRT) :- P(x) // U(x) & U(y)": "there is several",
    "ans(PROB, LRT) :- B(x, @y) // U(x) & A(y)": "can't share y",
    "ans(@y, PROB, LRT) :- A(x) & x < y // U(x) & A(y)": "left of //",
    "ans(PROB_WITH_ZEROS) :- ~P(@x) // A(x)": "left of //",
    "@R(1)": "does not define its result, ans",
    "ans(x) :- A(x) & x < @$limit": "--param limit=",
    ".use(@atlass = 'aal') ans(1)": "'atlas'",
    ".use(atlas = @'all') ans(1)": "'aal'",
    ".use(atlas = @aal) ans(1)": "in quotes",
    ".use(radius = @0) ans(1)": "above 0",
    ".use(dispersion = @0) ans(1)": "true or false",
    ".use(radius = 1) .use(@radius = 2) ans(1)": "twice",
    ".use(strata = @'PeakCountBands') ans(1)": "'PeakCountBand'",
    ".use(strata = @'A') ans(1)": "two columns",
    ".use(strata = @true) _CorpusBand('a') ans(1)": "holds the default strata",
    ".use(strata = @'TopicAssociation') ans(1)": "probabilistic",
    ".use(strata = @'PeakCountBand') ans(PROB, LRT) :- P(x) // U(x)": "does not match",
    ".use(strata = 'ans') @ans(PROB, LRT) :- P(x) // U(x)": "through the strata",
    "ans(s) :- SelectedStudy(s)  @Study('a', 1)": "in the prelude's rule for SelectedStudy",
    "ans(s) :- SelectedStudy(s)  0.5 :: @Study('a')": "Study is probabilistic",
    "ans(s) :- VoxelReported(_, _, _, s)  @Voxel('a', 1, 1)": "does not take",
}


@pytest.mark.parametrize(("text", "says"), CASES.items(), ids=CASES)
def test_an_error_points_at_its_cause(text, says):
    error = refusal(text.replace("@", ""))
    assert (error.line, error.column) == (2, text.index("@") + 1)
    assert says in str(error)


@pytest.mark.parametrize(
    ("params", "says"),
    [
        ({"p": "1"}, "$p is text"),
        ({"p": Untyped("1,5")}, "needs a number"),
        ({"p": None}, "NoneType"),
        ({"p": [1]}, "in a table"),
        ({"p": 2**63}, "64-bit"),
        ({"p": Untyped("9" * 30)}, "64-bit"),
        ({"p": "\0"}, "NUL"),
        ({"p": "\udc80"}, "not UTF-8"),
        ({"P": 1}, "Did you mean 'P'"),
        ({"p": 1, "pp": 2}, "no parameter 'pp'"),
    ],
)
def test_bad_parameters(params, says):
    assert says in str(refusal("ans(x) :- A(x) & x < $p", params=params))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("ans(t) :- TopicAssociation(t, _)", "more than one topic model is loaded: 'x', 'y'"),
        ("ans(t) :- TermAssociation(t, _)", "no vocabulary is loaded"),
        (".use(networks = 'n7') ans(n) :- Network(n)", "more than one atlas is loaded: 'a', 'b'"),
        (".use(atlas = 'b') ans(n) :- Network(n)", ".use(networks = 'n7')"),
        (".use(atlas = 'c') ans(n) :- Network(n)", "no network scheme is loaded"),
        (".use(atlas = 'a', networks = 'n17') ans(1)", "no network scheme 'n17'"),
    ],
)
def test_sources_must_be_clear(text, says):
    error = refusal(
        text, schema(Sources(("a", "b", "c"), (("a", "n7"), ("b", "n7"), ("b", "n17")), ("x", "y")))
    )
    assert error.line == 2 and says in str(error)


@pytest.mark.parametrize("relation", ["ans", "A", "Study"])
def test_evidence_needs_a_conditional_result(relation):
    assert "evidence needs" in refusal("ans(PROB) :- P(x)", relation=relation, evidence=True).message
