"""Compares a tuple with the others of its group through a summary of the group, not pair by pair."""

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
from probdb.plan.scalars import ONE, ZERO, at_most_one, positive, real, test, when
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import selected
from probdb.planner.lower.probabilities import is_limited, probability_table
from probdb.planner.lower.ranking import is_number
from probdb.planner.lower.subjects import Negation, NoneOf


class Comparison(NamedTuple):
    condition: Formula
    inner: Var  # quantified
    outer: Var


def _comparison(conditions: Iterable[Formula], bound: Sequence[Var]) -> Comparison | None:
    """The first `!=` or ordering between a quantified variable and one from outside."""
    for condition in conditions:
        match condition:
            case Not(Equal(Var() as one, Var() as other)):
                pass
            case Test(Call(sign, (Var() as one, Var() as other))) if sign in ORDERINGS:
                pass
            case _:
                continue
        inner, outer = (one, other) if one in bound else (other, one)
        if inner in bound and outer not in bound and outer.type == inner.type:
            return Comparison(condition, inner, outer)
    return None


def group_extremes(context: Context, node: Negation) -> Term | Declined | None:
    """That no other tuple of the group is larger, smaller or different is read from the group's extremes.

    Before: Loading(t, s, w) & ~exists(u, v; Loading(u, s, v) & v > w)
    After:  Loading(t, s, w) & ~(the largest v of s > w)
    """
    block, formula = node.block, node.formula
    if not isinstance(formula, Exists) or is_safe(formula):
        return None
    parts = conjuncts(formula.body)
    found = _comparison(parts, formula.bound)
    if found is None:
        return None
    condition, inner, outer = found
    rest = [part for part in parts if part is not condition]
    if outer in conjoin(rest).variables or inner not in conjoin(rest).variables or not is_safe(conjoin(rest)):
        return Declined(f"more than one comparison links the quantifier to {outer.label}")
    if not c.may_be_reordered(formula):
        return Declined("the quantifier has spheres, or a function that may fail")
    if isinstance(condition, Test) and inner.type == REAL:
        rest.append(is_number(inner))
    keys = ordered(formula.variables - {outer})
    body = exists((each for each in formula.bound if each is not inner), conjoin(rest))
    extremes = [Aggregate(function, (inner,), inner.type) for function in ("min", "max")]
    ends, _ = block.lookup(aggregated(context, body, [*keys, *extremes]), keys)
    if isinstance(condition, Test):
        return test("not", test("or", *(replace_terms(condition.term, {inner: end}) for end in ends)))
    is_alone = test("and", *(test("==", end, outer) for end in ends))
    return test("not", test("and", test("present", ends[0]), test("not", is_alone)))


def leave_one_out(context: Context, node: NoneOf) -> Term | Declined | None:
    """That no other value does something is the product over all values, divided by the one's own factor.

    Before: Π_{u ≠ t} (1 − Topic(u, s))
    After:  exp(Σ_u ln(1 − Topic(u, s)) − ln(1 − Topic(t, s))), with the factors of 0 counted apart
    """
    block, some, parts = node.block, node.some, c.factors(node.some.inner)
    found = _comparison((part.formula for part in parts if isinstance(part, c.Leaf)), some.bound)
    if found is None or not isinstance(found.condition, Not) or some.bound != (found.inner,):
        return None
    each, own = c.both(part for part in parts if part is not c.Leaf(found.condition)), found.outer
    if found.inner not in each.variables or own in each.variables or not c.may_be_reordered(some):
        return Declined(f"the other factors depend on {own.label}, have spheres, or may fail")
    if any(c.subtracts(circuit) for _, circuit in context.circuits):
        return Declined("logarithms lose a digit or two, which inclusion–exclusion can't spare")
    if not is_limited(context, each):
        return Declined(f"the values of {found.inner.label} can't be listed by themselves")
    keys = ordered(some.variables - {own})
    failures = probability_table(context, each, keys + some.bound, False)

    def zero_and_log(failure: Term) -> tuple[Term, Term]:
        return when(positive(failure), ZERO, ONE), real("ln", when(positive(failure), failure, ONE))

    failure = context.fresh("q", REAL)
    sums = [Aggregate("sum", (term,), REAL) for term in zero_and_log(failure)]
    totals, _ = block.lookup(
        selected(context, failures, [*keys, own, failure], [*keys, *sums], group=keys), keys
    )
    (left_out,), _ = block.lookup(failures, (*keys, own))
    zeros, logs = (
        real("-", real("coalesce", total, ZERO), share)
        for total, share in zip(totals, zero_and_log(real("coalesce", left_out, ONE)), strict=True)
    )
    return when(positive(zeros), ZERO, at_most_one(real("exp", logs)))
