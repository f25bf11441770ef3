"""Rules that give a number to each voxel near each owner: a coin's probability, or an aggregate.

Before: Near(x, y, z, s) :: max(exp(-d)) :- Ball(x, y, z, a, b, c, s) & d == EUCLIDEAN(x, y, z, a, b, c)
After:  a coin whose probabilities are the largest exp(-distance) among the balls of s
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from probdb.logic.formulas import TRUE, Atom, Formula, conjoin, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.program import Kind, Relation, Rule
from probdb.logic.terms import INT, Aggregate, Term, Var, cast, const, null, replace_terms
from probdb.plan.nodes import COUNT
from probdb.plan.scalars import ONE, has_aggregate, may_be_null, test, when
from probdb.planner.lifted.coins import Coin, Factors, is_random, possible
from probdb.planner.lifted.simplify import flattened, groups, simplify
from probdb.planner.lower.weights import Statements
from probdb.planner.spatial.balls import Ball, has_ball, near_of
from probdb.planner.spatial.fields import (
    Field,
    extreme,
    field_of,
    is_of_owner,
    pooled,
    weighed,
    with_owner_parts,
)
from probdb.planner.spatial.spreads import Spread, fits_kernel, has_one_ball_each

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


@dataclass(frozen=True)
class Spreading:
    spread: Spread
    columns: tuple[Var, ...]  # the voxel's and the owner's
    condition: Formula  # what else the body asks of the voxel


def spread_coin(
    planner: "Planner", relation: Relation, rule: Rule, name: str
) -> tuple[Coin, tuple[Var, ...], Formula] | None:
    """The coin of a `::` rule over voxels and owners, its columns, and what must hold beside it."""
    assert rule.weight
    head, body = _head_variables(rule.head), planner.body(rule)
    if head is None or not has_ball(body):
        return None
    nears = (near for near in map(near_of, _parts(body)) if near and fits_kernel(planner, near.spread))
    point = next((near.point for near in nears if set(near.point) <= set(head)), None)
    if point is None:
        return None
    head = (*point, *(variable for variable in head if variable not in point))
    if narrow := _narrow_coin(planner, relation, rule, head, name):
        # Beside a random body, the coin's probability matters only where that body is possible.
        beside, inside = (body, TRUE) if is_random(body) else (TRUE, simplify(planner.closed(body, head)))
        return Coin(name, factors=Factors(head, conjoin([inside, narrow]))), head, beside
    found = spreading(planner, possible(body), head, rule.weight, one_value_of=relation.name)
    if found is None:
        return None
    spread = replace(found.spread, probability_of=rule.span)
    return Coin(name, spread=spread), found.columns, body if is_random(body) else found.condition


def valued_ball(
    planner: "Planner", relation: Relation, rule: Rule
) -> tuple[tuple[Term, ...], Formula] | None:
    """For a rule with one aggregate per voxel and owner: a head and a body that say the same without it."""
    computed = [term for term in rule.head if rule.kind is Kind.PLAIN and has_aggregate(term)]
    head = _head_variables([term for term in rule.head if term not in computed])
    if len(computed) != 1 or head is None or not has_ball(body := planner.body(rule)):
        return None
    of_balls = variables_of([term for near in map(near_of, _parts(body)) if near for term in near.atom.args])
    found = spreading(planner, body, head, computed[0]) if of_balls.issuperset(head) else None
    if found is None or not found.spread.owners:  # with other keys, or none, it is a map and so a table
        return None
    value = planner.fresh("value", computed[0].type)
    terms, columns = tuple(value if term in computed else term for term in rule.head), (*found.columns, value)
    table = Atom(planner.rule_table(relation, rule), terms)
    return terms, conjoin(
        [Atom(Ball(found.spread, columns, table, True, (body, computed[0])), columns), found.condition]
    )


def spreading(
    planner: "Planner", body: Formula, head: Sequence[Var], number: Term, one_value_of: str | None = None
) -> Spreading | None:
    """Balls whose value is the number, with at most one aggregate, that the body gives each head tuple."""
    parts = _parts(body)
    for near in filter(None, map(near_of, parts)):
        field = field_of(planner, near, [part for part in parts if part is not near.atom])
        field = field and with_owner_parts(field, [p for p in field.others if is_of_owner(p, near.point)])
        owners = [variable for variable in head if variable not in near.point]
        if not field or len(owners) != len(head) - 3 or not set(owners) <= set(field.spread.owners):
            continue
        if not variables_of(field.others) <= set(head):
            continue
        spread = _combined(planner, field, owners, number, body.variables, one_value_of)
        if spread and fits_kernel(planner, spread):
            return Spreading(spread, (*near.point, *owners), conjoin(field.others))
    return None


def _combined(
    planner: "Planner",
    field: Field,
    owners: list[Var],
    number: Term,
    bindings: frozenset[Var],
    one_value_of: str | None,
) -> Spread | None:
    aggregates = [node for node in walk(number) if isinstance(node, Aggregate)]
    if not aggregates:
        spread = extreme(planner, field, number, owners, "max")
        if spread and (set(owners) == set(field.spread.owners) or has_one_ball_each(planner, spread)):
            return spread
        is_plain = has_one_ball_each(planner, field.spread) or field.spread.weight is None
        return replace(spread, one_value_of=one_value_of) if spread and is_plain else None
    aggregate, function = aggregates[0], aggregates[0].function
    if len(aggregates) > 1:
        return None
    if function in ("min", "max"):
        spread = extreme(planner, field, aggregate.args[0], owners, function)
        if spread is None or spread.weight is None or number is aggregate:
            return spread
        if spread.combine != "max" or not replace_terms(number, {aggregate: ONE}).variables <= set(owners):
            return None
        weight = replace_terms(number, {aggregate: cast(spread.weight, aggregate.type)})
        if may_be_null(spread.weight):
            weight = when(test("present", spread.weight), weight, null(weight.type))
        return replace(spread, weight=weight, by=spread.by or spread.weight)
    if number is not aggregate or not bindings.issuperset(field.spread.owners):
        return None
    is_count = aggregate is Aggregate("count", (), INT)
    spread = weighed(planner, field, const(1) if is_count else aggregate.args[0])
    if spread is None or not (is_count or function in ("sum", "prob_or")):
        return None
    spread = pooled(planner, spread, owners, "prob_or" if function == "prob_or" else "sum")
    if spread and spread.combine == "sum" and spread.weight is const(1):
        return replace(spread, weight=COUNT, combine="count")
    return spread


def _narrow_coin(
    planner: "Planner", relation: Relation, rule: Rule, head: tuple[Var, ...], name: str
) -> Formula | None:
    """Where the weight reads only the owner or only the voxel, an atom of a coin with just those columns."""
    assert rule.weight
    if any(isinstance(node, Aggregate) and node.function not in ("min", "max") for node in walk(rule.weight)):
        return None
    parts, point = _parts(planner.body(rule)), frozenset(head[:3])
    linked = groups(parts, lambda one, other: bool((one.variables & other.variables).difference(head)))
    weighing = [
        variables_of(each) for each in linked if variables_of(each).difference(head) & rule.weight.variables
    ]
    read = rule.weight.variables.union(*weighing).intersection(head) or frozenset(head) - point
    if not read or not (read <= point or read.isdisjoint(point)):
        return None
    narrow = Atom(Coin(f"{name}#weight"), ordered(read))
    assert isinstance(narrow.relation, Coin)
    planner.declare(narrow.relation, Statements(relation, (rule,), head=narrow.args))
    return narrow


def _head_variables(head: Sequence[Term]) -> tuple[Var, ...] | None:
    """None if some argument is computed from variables."""
    variables = tuple(dict.fromkeys(term for term in head if isinstance(term, Var)))
    return variables if all(isinstance(term, Var) or not term.variables for term in head) else None


def _parts(body: Formula) -> list[Formula]:
    return flattened([], body, has_ball)[1]
