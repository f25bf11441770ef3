"""Joins on a distance and some comparisons, as a search round each point."""

import math
from collections.abc import Sequence

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Test,
    atoms_in,
    conjoin,
    conjuncts,
    ordered,
    variables_of,
)
from probdb.logic.terms import ANY, REAL, Aggregate, Call, Const, Term, cast, const
from probdb.plan.distances import has_distance, is_distance, sides_of
from probdb.plan.nodes import SpatialJoin, SpatialSemiJoin, Table
from probdb.planner.bounds import distance_bounds
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.circuit import may_be_reordered
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.pairs.readings import lists_pairs, readings
from probdb.planner.pairs.sides import FEW_PAIRS, make_many_pairs, two_sides
from probdb.planner.spatial.atoms import few_voxels
from probdb.planner.spheres import has_sphere

_LEAST_ROWS = 10_000  # on each side; with fewer, a join on cells is as quick


def spatial_semi_join(context: Context, formula: Formula) -> Formula | Declined | None:
    """Whether a point has another within some distance is found by a search that stops at the first.

    Before: Peak(x, y, z, s) & exists(a, b, c, o; Peak(a, b, c, o) & o != s & EUCLIDEAN(x, y, z, a, b, c) < 4)
    After:  SpatialSemiJoin of the peaks with the peaks of other studies
    """
    is_spatial = has_distance(formula) or has_sphere(formula)
    if is_spatial or any(lists_pairs(context, atom) for atom in atoms_in(formula)):
        return _searched(context, formula, is_join=False)
    return None


def spatial_join(context: Context, formula: Formula) -> Formula | Declined | None:
    """The voxels and the peaks near them that agree in some value are found by a search among that value's.

    Before: First(x, y, z, k) & InSphere(x, y, z, s) & Year(s, k)
    After:  SpatialJoin of the voxels of First with the peaks of the same year
    """
    return _searched(context, formula, is_join=True) if has_sphere(formula) else None


def _searched(context: Context, formula: Formula, *, is_join: bool) -> Formula | Declined | None:
    declined, kept = None, ordered(formula.variables)
    for reading in readings(context, formula, spheres=True):
        outputs = list(map(reading.term, kept))
        for bound in distance_bounds(reading.parts):
            if isinstance(
                found := _search(context, reading.parts, bound.distance, outputs, is_join=is_join), Atom
            ):
                return Atom(rows(context, found, outputs), kept)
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
            keys = list(map(reading.term, node.group))
            if not isinstance(found := _search(context, reading.parts, distance, keys, nearest=True), Atom):
                return found
            return aggregated(context, found, [*keys, Aggregate("min", found.args[-1:], REAL)])
    return None


def _search(
    context: Context,
    parts: Sequence[Formula],
    distance: Term,
    outputs: list[Term],
    *,
    is_join: bool = False,
    nearest: bool = False,
) -> Atom | Declined | None:
    """An atom that gives the outputs' variables. Unless it is a join, they must all belong to one point."""
    needed = variables_of(outputs)
    for own, other in sides_of(distance):
        sides = two_sides(context, parts, variables_of(own), variables_of(other))
        if not sides or not (is_join or needed <= sides.left.variables):
            continue
        if is_join and not (sides.shared or any(isinstance(link, Equal) for link in sides.links)):
            return None
        if not make_many_pairs(context, sides, _LEAST_ROWS) or any(
            few_voxels(context, conjuncts(side), point)
            for side, point in zip(sides[:2], (own, other), strict=True)
        ):
            return FEW_PAIRS
        bound = next((each for each in distance_bounds(sides.links) if each.distance is distance), None)
        radius = bound.radius if bound else const(math.inf)
        lower = {link: least for link in sides.links if (least := _lower_bound(link, distance)) is not None}
        labels = sides.comparisons(each for each in sides.links if each not in [*lower, bound and bound.test])
        if labels is None or not radius.variables <= sides.left.variables:
            return Declined("the two points are linked by more than their distance and plain comparisons")
        if not may_be_reordered(conjoin(parts)):
            return Declined("the body has other spheres, or a function that may fail")
        left, right, _ = sides.without_nan(labels)
        carried = ordered(needed & left.variables), ordered(needed - left.variables)
        columns = [*(cast(axis, REAL) for axis in own), *(each.own for each in labels), radius]
        points = rows(context, left, [*columns, *carried[0]], distinct=False)
        theirs = [*(cast(axis, REAL) for axis in other), *(each.other for each in labels)]
        others = rows(context, right, [*theirs, *carried[1]], distinct=False)
        closed = bound.closed if bound else True if lower else None
        fields = (
            points,
            others,
            tuple(each.sign for each in labels),
            closed,
            max(lower.values(), default=-1.0),
        )
        args = (*[ANY] * len(columns), *carried[0])
        if is_join:
            return Atom(SpatialJoin(*fields), (*args, *[ANY] * len(theirs), *carried[1]))
        return Atom(SpatialSemiJoin(*fields, nearest), (*args, context.fresh("distance", REAL)))
    return None


def _lower_bound(link: Formula, distance: Term) -> float | None:
    """`d > 0` is a common way to keep a point from matching itself."""
    match link:
        case Test(Call(">", (term, Const(least)))) | Test(Call("<", (Const(least), term))) if (
            term is distance
        ):
            return float(least) if least == least else None
    return None
