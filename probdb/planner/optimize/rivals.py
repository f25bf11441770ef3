"""Compares a tuple with the others of its group through a summary of the group, not pair by pair.

Before: Loading(t, s, w) & ~exists(u, v; Loading(u, s, v) & v > w)
After:  Loading(t, s, w) & ~(the largest v of s > w)
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from probdb.logic.formulas import (
    Equal,
    Exists,
    Formula,
    Not,
    Test,
    conjoin,
    conjuncts,
    exists,
    is_safe,
    ordered,
)
from probdb.logic.terms import ORDERINGS, REAL, Aggregate, Call, Term, Var, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import ONE, ZERO, at_most_one, positive, real, test, when
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.block import Block
from probdb.planner.optimize.reordering import may_be_reordered


class Comparison(NamedTuple):
    condition: Formula
    rival: Var  # quantified
    own: Var


def _comparison(conditions: Iterable[Formula], bound: Sequence[Var]) -> Comparison | None:
    """Of a quantified variable with one from outside."""
    for condition in conditions:
        match condition:
            case Not(Equal(Var() as one, Var() as other)):
                pass
            case Test(Call(sign, (Var() as one, Var() as other))) if sign in ORDERINGS:
                pass
            case _:
                continue
        rival, own = (one, other) if one in bound else (other, one)
        if rival in bound and own not in bound and own.type == rival.type:
            return Comparison(condition, rival, own)
    return None


def has_rival(block: Block, formula: Formula) -> Term | None:
    """A Boolean for a quantifier whose one link to an outer variable is `!=` or an ordering."""
    if not isinstance(formula, Exists) or is_safe(formula) or not may_be_reordered(formula):
        return None
    parts = conjuncts(formula.body)
    found = _comparison(parts, formula.bound)
    if found is None:
        return None
    condition, rival, own = found
    rest = [part for part in parts if part is not condition]
    if own in conjoin(rest).variables or rival not in conjoin(rest).variables or not is_safe(conjoin(rest)):
        return None
    if isinstance(condition, Test) and rival.type == REAL:
        # NaN would be the largest, but no ordering holds of it.
        rest.append(Test(test("not", test("isnan", rival))))
    keys = ordered(formula.variables - {own})
    body = exists((each for each in formula.bound if each is not rival), conjoin(rest))
    extremes = [Aggregate(function, (rival,), rival.type) for function in ("min", "max")]
    ends, _ = block.lookup(block.planner.aggregated(body, [*keys, *extremes]), keys)
    if isinstance(condition, Test):
        return test("or", *(replace_terms(condition.term, {rival: end}) for end in ends))
    is_alone = test("and", *(test("==", end, own) for end in ends))
    return test("and", test("present", ends[0]), test("not", is_alone))


def of_the_others(some: c.Some) -> tuple[c.Circuit, Var] | None:
    """If the event is that any value but one does something: what each does, and the one left out."""
    parts = c.factors(some.inner)
    found = _comparison((part.formula for part in parts if isinstance(part, c.Leaf)), some.bound)
    if found is None or not isinstance(found.condition, Not) or some.bound != (found.rival,):
        return None
    each = c.both(part for part in parts if part is not c.Leaf(found.condition))
    fits = found.rival in each.variables and found.own not in each.variables and may_be_reordered(some)
    return (each, found.own) if fits else None


def none_of_the_others(block: Block, failures: Table, keys: tuple[Var, ...], own: Var) -> Term:
    """`failures` has the keys, a value and its 1 − p. The product of all but one is a difference of logs."""

    def zero_and_log(failure: Term) -> tuple[Term, Term]:
        return when(positive(failure), ZERO, ONE), real("ln", when(positive(failure), failure, ONE))

    group = Block(block.planner)
    group.join(failures, (*keys, own, failure := block.planner.fresh("q", REAL)))
    sums = [Aggregate("sum", (term,), REAL) for term in zero_and_log(failure)]
    totals, _ = block.lookup(group.select([*keys, *sums], group=keys, distinct=False), keys)
    (left_out,), _ = block.lookup(failures, (*keys, own))
    zeros, logs = (
        real("-", real("coalesce", total, ZERO), share)
        for total, share in zip(totals, zero_and_log(real("coalesce", left_out, ONE)), strict=True)
    )
    return when(positive(zeros), ZERO, at_most_one(real("exp", logs)))
