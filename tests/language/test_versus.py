"""`versus` is a keyword after a condition, and a name anywhere else."""

import pytest

from probdb.errors import Error
from probdb.language.parsing.parser import parse
from probdb.settings import Limits

RULE = "ans(PROB) :- A(s) // B(s) & Pick(s)"


def statements(text):
    return parse(text, None, Limits())[0].statements


@pytest.mark.parametrize(
    "ending",
    [
        "versus C(s)",
        "\n  % a comment\n  versus ~C(s) & D(s).",
        "versus (C(s) | D(s))",
        "versus(C(s) | D(s, ')')) & E(s)",
        "versus versus(s)",
        "& flag versus s == 'a'",
    ],
)
def test_a_second_condition(ending):
    rule, fact = statements(f"{RULE} {ending}\nLater(1)")
    assert rule.versus and fact.head.name == "Later"


@pytest.mark.parametrize(
    "statement",
    [
        "versus(1)",
        "versus (1 + 2, abs(-1), $a)",
        "versus(x) :- A(x)",
        "versus(x + 1) :: 0.5 :- A(x)",
        "versus()",
    ],
)
def test_a_relation_named_versus(statement):
    rule, named = statements(f"{RULE}\n{statement}")
    assert rule.versus is None and named.head.name == "versus"


def test_a_variable_named_versus():
    (rule,) = statements("ans(versus, PROB) :- A(versus, s) // versus(s) & x == versus & versus > 1")
    assert rule.versus is None


@pytest.mark.parametrize(
    "text", ["ans(s) :- A(s) versus C(s)", f"{RULE} versus C(s) versus D(s)", f"{RULE} & (B(s) versus C(s))"]
)
def test_a_misplaced_keyword(text):
    with pytest.raises(Error, match="unexpected 'versus'") as caught:
        statements(text)
    assert "A // B versus C" in caught.value.hint
