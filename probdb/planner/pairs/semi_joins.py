"""Asks whether a point has another nearby, or how near the nearest is, without listing the pairs."""

import math
from collections.abc import Sequence

from probdb.logic.formulas import Atom, Formula, Test, conjoin, conjuncts, keeping, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Aggregate, Call, Const, Term, Var, cast, const
from probdb.plan.distances import has_distance, is_distance, sides_of
from probdb.plan.nodes import SpatialSemiJoin, Table
from probdb.planner.bounds import distance_bounds
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.circuit import may_be_reordered
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.pairs.readings import lists_pairs, readings
from probdb.planner.pairs.sides import make_many_pairs, two_sides
from probdb.planner.spatial.atoms import few_voxels
from probdb.planner.spheres import has_sphere

_LEAST_ROWS = 10_000  # on each side; with fewer, a join on cells is as quick


def spatial_semi_join(context: Context, formula: Formula) -> Formula | Declined | None:
    """Whether a point has another within some distance is found by a search that stops at the first.

    Before: Peak(x, y, z, s) & exists(a, b, c, o; Peak(a, b, c, o) & o != s & EUCLIDEAN(x, y, z, a, b, c) < 4)
    After:  SpatialSemiJoin of the peaks with the peaks of other studies
    """
    declined, kept = None, ordered(formula.variables)
    for reading in readings(context, formula, spheres=True) if _may_have_distance(context, formula) else ():
        outputs = list(map(reading.term, kept))
        for bound in distance_bounds(reading.parts):
            if isinstance(found := _search(context, reading.parts, bound.distance, outputs), Table):
                return _last_columns(context, found, (*kept, context.fresh("distance", REAL)), kept)
            declined = found if declined is None else declined
    return declined


def nearest_match(context: Context, node: GroupBy) -> Table | Declined | None:
    """The distance from each point to the nearest that meets a condition is found by a search.

    Before: min(EUCLIDEAN(x, y, z, a, b, c)) by x, y, z, s of Peak(x, y, z, s) & Peak(a, b, c, o) & o != s
    After:  SpatialSemiJoin of the peaks with the nearest peak of another study
    """
    if [each.function for each in node.aggregates] != ["min"]:
        return None
    for reading in readings(context, node.body):
        if is_distance(distance := reading.term(node.aggregates[0].args[0])):
            found = _search(
                context, reading.parts, distance, list(map(reading.term, node.group)), nearest=True
            )
            if not isinstance(found, Table):
                return found
            *keys, least = columns = [context.fresh("key", term.type) for term in (*node.group, distance)]
            body = _last_columns(context, found, columns, columns)
            return aggregated(context, body, [*keys, Aggregate("min", (least,), REAL)])
    return None


def _last_columns(context: Context, table: Table, names: Sequence[Var], kept: Sequence[Var]) -> Formula:
    others = [context.fresh("column", kind) for kind in table.types[: -len(names)]]
    return keeping(Atom(table, (*others, *names)), kept)


def _may_have_distance(context: Context, formula: Formula) -> bool:
    parts = walk(formula, into=lambda node: isinstance(node, Formula) and not isinstance(node, Atom))
    return (
        has_distance(formula)
        or has_sphere(formula)
        or any(isinstance(p, Atom) and lists_pairs(context, p) for p in parts)
    )


def _search(
    context: Context, parts: Sequence[Formula], distance: Term, outputs: list[Term], *, nearest: bool = False
) -> Table | Declined | None:
    """A table that ends in the outputs and the distance, if the outputs read only one of the two points."""
    for own, other in sides_of(distance):
        sides = two_sides(parts, variables_of(own), variables_of(other))
        if not sides or not variables_of(outputs) <= sides.left.variables:
            continue
        if not make_many_pairs(context, sides, _LEAST_ROWS) or any(
            few_voxels(context, conjuncts(side), point)
            for side, point in zip(sides[:2], (own, other), strict=True)
        ):
            return None
        bound = next((each for each in distance_bounds(sides.links) if each.distance is distance), None)
        radius = bound.radius if bound else const(math.inf)
        lower = {link: least for link in sides.links if (least := _lower_bound(link, distance)) is not None}
        labels = sides.comparisons(each for each in sides.links if each not in [*lower, bound and bound.test])
        if labels is None or not radius.variables <= sides.left.variables:
            return Declined("the two points are linked by more than their distance and plain comparisons")
        if not may_be_reordered(conjoin(parts)):
            return Declined("the body has other spheres, or a function that may fail")
        left, right, _ = sides.without_nan(labels)
        columns = [*(cast(axis, REAL) for axis in own), *(each.own for each in labels), radius, *outputs]
        points = rows(context, left, columns, distinct=False)
        columns = [*(cast(axis, REAL) for axis in other), *(each.other for each in labels)]
        others = rows(context, right, columns, distinct=False)
        closed = bound.closed if bound else True if lower else None
        signs = tuple(each.sign for each in labels)
        return SpatialSemiJoin(points, others, signs, closed, max(lower.values(), default=-1.0), nearest)
    return None


def _lower_bound(link: Formula, distance: Term) -> float | None:
    """`d > 0` is a common way to keep a point from matching itself."""
    match link:
        case Test(Call(">", (term, Const(least)))) | Test(Call("<", (Const(least), term))) if (
            term is distance
        ):
            return float(least) if least == least else None
    return None
