"""Builds the scalar terms of a plan, and says what may go wrong in one."""

from collections.abc import Callable, Iterable
from typing import TypeGuard

from probdb.logic.node import per_node
from probdb.logic.terms import BOOL, INT, REAL, Aggregate, Call, Const, Term, const
from probdb.plan.operators import operator_of

ZERO, ONE = const(0.0), const(1.0)


def real(function: str, *args: Term | float) -> Term:
    return Call(function, tuple(map(_term, args)), REAL)


def test(function: str, *args: Term | float) -> Term:
    """An ordering, or one of ==, and, or, not and present (is not NULL). `not` is true of NULL."""
    return Call(function, tuple(map(_term, args)), BOOL)


def is_equality(condition: Term) -> TypeGuard[Call]:
    return isinstance(condition, Call) and condition.function == "=="


def positive(number: Term) -> Term:
    return test("precedes", ZERO, number)


def when(condition: Term, then: Term | float, otherwise: Term | float) -> Term:
    return Call("if", (condition, _term(then), _term(otherwise)), _term(otherwise).type)


def product(factors: Iterable[Term]) -> Term:
    kept = [factor for factor in factors if factor is not ONE]
    if ZERO in kept:
        return ZERO
    return _balanced(lambda left, right: real("*", left, right), kept) if kept else ONE


def added(terms: Iterable[Term]) -> Term:
    kept = [term for term in terms if term is not ZERO]
    return _balanced(lambda left, right: real("+", left, right), kept) if kept else ZERO


def any_of(chances: Iterable[Term]) -> Term:
    """The probability that any of independent events happens, without rounding small ones away."""
    kept = [chance for chance in chances if chance is not ZERO]
    if not kept or ONE in kept:
        return ONE if kept else ZERO
    return _balanced(lambda rest, one: added([one, product([real("-", ONE, one), rest])]), kept)


def _balanced(combine: Callable[[Term, Term], Term], terms: list[Term]) -> Term:
    """A shallow tree, as a wide union would be too deep a chain for Python's stack and for DuckDB's."""
    if len(terms) == 1:
        return terms[0]
    middle = (len(terms) + 1) // 2
    return combine(_balanced(combine, terms[:middle]), _balanced(combine, terms[middle:]))


def at_most_one(probability: Term) -> Term:
    """Rounding can take a sum of probabilities just past 1."""
    return probability if isinstance(probability, Const) else real("least", probability, ONE)


@per_node
def may_be_null(term: Term) -> bool:
    if isinstance(term, Aggregate):
        return term.function not in ("count", "sum", "rank")
    if not isinstance(term, Call):
        return False
    is_cast_to_integer = term.function == "cast" and term.type == INT  # NULL unless the value is whole
    return is_cast_to_integer or operator_of(term).null == "decides" or any(map(may_be_null, term.args))


@per_node
def may_fail(term: Term) -> bool:
    """Whether some values make it an error, as a divisor of 0 does for `divide`."""
    if not isinstance(term, Call | Aggregate):
        return False
    fails = operator_of(term).fails if isinstance(term, Call) else "never"
    is_safe = fails == "never" or (fails == "on integers" and term.type == REAL)
    return not is_safe or any(map(may_fail, term.args))


@per_node
def has_aggregate(term: Term) -> bool:
    return isinstance(term, Aggregate) or (isinstance(term, Call) and any(map(has_aggregate, term.args)))


@per_node
def size(term: Term) -> int:
    """The number of operators, as if nothing were shared."""
    return 1 + sum(map(size, term.args)) if isinstance(term, Call | Aggregate) else 0


def _term(value: Term | float) -> Term:
    return value if isinstance(value, Term) else const(float(value))
