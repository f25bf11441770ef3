"""What a conjunction says of a voxel and an owner together, as a weight of the owner's balls.

Before: Ball(x, y, z, a, b, c, s) & d == EUCLIDEAN(x, y, z, a, b, c) & d > 5, and the term exp(-d)
After:  balls with the weight if(distance > 5, exp(-distance), NULL)
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from probdb.logic.formulas import And, Equal, Formula, Not, Or, Test, conjoin, is_safe, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Call, Term, Var, cast, null, replace_terms
from probdb.plan.nodes import COUNT, DISTANCE
from probdb.plan.scalars import ONE, may_be_null, may_fail, real, test, when
from probdb.planner.lifted.coins import is_random
from probdb.planner.optimize.distance import binders, is_distance, sides_of
from probdb.planner.spatial.balls import Near, has_ball
from probdb.planner.spatial.spreads import Combine, Spread, has_one_ball_each, of_owner

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


@dataclass(frozen=True)
class Field:
    point: tuple[Var, ...]
    spread: Spread  # in the conjunction's variables
    names: Mapping[Term, Term]  # what varies with both voxel and owner, in the terms of the spread
    conditions: tuple[Term, ...]  # on those
    others: tuple[Formula, ...]  # the conjuncts that say nothing of them

    @property
    def named(self) -> frozenset[Var]:
        return frozenset(name for name in self.names if isinstance(name, Var))

    def varies(self, term: Term) -> bool:
        return _in_terms_of_spread(term, self) is not term


def field_of(planner: "Planner", near: Near, parts: Sequence[Formula]) -> Field | None:
    """`parts` are the conjuncts beside the atom."""
    if near.is_moved or any(isinstance(term, Call) for term in near.owner):
        return None
    spread = of_owner(planner, near.spread, near.owner)
    field = Field(near.point, spread, {}, (), tuple(parts))
    if near.value:
        if not isinstance(near.value, Var) or near.value in near.owner or not spread.weight:
            return None
        field = replace(field, names={near.value: cast(spread.weight, near.value.type)})
    while definition := next(filter(None, (_definition(part, field) for part in field.others)), None):
        part, variable, value = definition
        field = replace(
            field,
            names={**field.names, variable: cast(value, variable.type)},
            conditions=(*field.conditions, *[test("present", value)] * may_be_null(value)),
            others=tuple(other for other in field.others if other is not part),
        )
    conditions, others = list(field.conditions), []
    for part in field.others:
        condition = _as_term(part)
        if condition and field.varies(condition):
            conditions.append(_in_terms_of_spread(condition, field))
        else:
            others.append(part)
    if field.named & variables_of(others):
        return None
    return replace(field, conditions=tuple(conditions), others=tuple(others))


def with_owner_parts(field: Field, parts: Sequence[Formula]) -> Field | None:
    """With some of the other conjuncts among the centres. Their variables become the owner's."""
    centres = conjoin([field.spread.centres, *parts])
    if not is_safe(centres) or not all(is_of_owner(part, field.point) for part in parts):
        return None
    owners = (*field.spread.owners, *ordered(variables_of(parts).difference(field.spread.owners)))
    others = tuple(part for part in field.others if part not in parts)
    return replace(field, spread=replace(field.spread, centres=centres, owners=owners), others=others)


def is_of_owner(part: Formula, point: Sequence[Var]) -> bool:
    return part.variables.isdisjoint(point) and not is_random(part) and not has_ball(part)


def weighed(planner: "Planner", field: Field, term: Term) -> Spread | None:
    """Balls whose value is the term wherever the conjunction holds. They may have more owner columns."""
    spread, weight = field.spread, _in_terms_of_spread(term, field)
    old = spread.weight
    if old and weight is old and not field.conditions:
        return spread
    conditions = [*field.conditions, *([test("present", old)] if old and may_be_null(old) else [])]
    if weight is ONE and not conditions:
        return replace(spread, weight=None, by=None, combine="max")
    if conditions:
        weight = when(test("and", *conditions), weight, null(weight.type))
    if spread.combine == "count" and COUNT in weight.variables:
        # It is evaluated for every count that could occur.
        return (
            replace(spread, weight=weight) if weight.variables == {COUNT} and not may_fail(weight) else None
        )
    if spread.combine != "max" and (field.conditions or field.varies(term)):
        return None
    needed = weight.variables - spread.centres.variables - {DISTANCE}
    givers = binders([p for p in field.others if is_of_owner(p, field.point)], needed, spread.owners)
    joined = None if givers is None else with_owner_parts(field, givers)
    if joined is None:
        return None
    by = None if has_one_ball_each(planner, spread) else spread.by or old
    return replace(joined.spread, weight=weight, by=by, combine="max")


def pooled(planner: "Planner", spread: Spread, owners: Iterable[Var], combine: Combine) -> Spread | None:
    """Balls of fewer owner columns, whose value is `combine` of the values that they had."""
    kept = tuple(owners)
    if set(kept) == set(spread.owners):
        return replace(spread, owners=kept)
    is_associative = spread.combine == combine and spread.by in (None, spread.weight)
    if spread.combine == "count" or not (is_associative or has_one_ball_each(planner, spread)):
        return None
    weight = spread.weight or (None if combine == "max" else ONE)
    return replace(spread, owners=kept, weight=weight, by=None, combine=combine)


def extreme(
    planner: "Planner", field: Field, term: Term, owners: Iterable[Var], function: str
) -> Spread | None:
    """Balls of these owner columns, whose value is the term's `min` or `max`."""
    spread, kept = weighed(planner, field, term), tuple(owners)
    if spread is None:
        return None
    weight = spread.weight or ONE
    if set(kept) == set(spread.owners):
        return replace(spread, owners=kept, weight=weight)
    by = weight if function == "max" else _reversed(weight)
    # Each owner's own pick must be the one that the new order would make, or make no difference.
    is_level = weight.variables <= set(spread.owners)
    is_alike = spread.combine == "max" and (spread.by or weight) is by
    if spread.combine == "count" or not (is_level or is_alike or has_one_ball_each(planner, spread)):
        return None
    return replace(spread, owners=kept, weight=weight, by=by, combine="max")


def _reversed(term: Term) -> Term:
    """SQL sorts NaN last, so it is the least only where there is nothing else."""
    number = cast(term, REAL)
    return when(test("isnan", number), float("-inf"), real("negate", number))


def _in_terms_of_spread(term: Term, field: Field) -> Term:
    pair = field.point, field.spread.centre
    distances = {node: DISTANCE for node in walk(term) if is_distance(node) and pair in sides_of(node)}
    if not distances and field.named.isdisjoint(term.variables):
        return term
    return replace_terms(term, {**distances, **field.names})


def _definition(part: Formula, field: Field) -> tuple[Formula, Var, Term] | None:
    if isinstance(part, Equal):
        for variable, value in ((part.left, part.right), (part.right, part.left)):
            taken = {*field.named, *field.point, *field.spread.owners, *value.variables}
            if isinstance(variable, Var) and variable not in taken and field.varies(value):
                return part, variable, _in_terms_of_spread(value, field)
    return None


def _as_term(formula: Formula) -> Term | None:
    match formula:
        case Equal(left, right):
            return test("==", left, right)
        case Test(term):
            return term
        case And() | Or() | Not():
            parts = [_as_term(part) for part in formula.children() if isinstance(part, Formula)]
            found = [part for part in parts if part]
            if found and len(found) == len(parts):
                return test({And: "and", Or: "or", Not: "not"}[type(formula)], *found)
    return None
