"""The least distance between two sets of points."""

import math

from probdb.logic.formulas import Atom, Equal, Formula, Test, conjoin, is_safe, variables_of
from probdb.logic.graphs import sharing
from probdb.logic.terms import REAL, Aggregate, Const, Var, cast, const
from probdb.plan.distances import Point, is_distance, sides_of
from probdb.plan.nodes import NearestJoin, Spheres, Table
from probdb.plan.scalars import test
from probdb.planner.bounds import distance_bounds
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.simplify import flattened
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import Reduce
from probdb.planner.spatial.atoms import are_many, is_few, nears_in
from probdb.planner.spheres import has_sphere, unfolded


def nearest_join(context: Context, node: Reduce) -> Table | Declined | None:
    """The least distance between two sets of points is found by a search, without comparing all pairs.

    Before: min of EUCLIDEAN(x, y, z, a, b, c) by r and s, where RegionVoxel(r, x, y, z) & Peak(a, b, c, s)
    After:  NearestJoin of the peaks of each s with the voxels of each r
    """
    if node.op != "min":
        return None
    body, term, keys = node.body, node.summands[0].times, node.keep
    _, parts = flattened([], unfolded(body))
    named = {part.left: part.right for part in parts if isinstance(part, Equal) and is_distance(part.right)}
    if not is_distance(distance := named.get(term, term)):
        return None
    names = [name for name, value in named.items() if value is distance]
    bounds = [b for b in distance_bounds(parts) if b.distance is distance and isinstance(b.radius, Const)]
    said = [*(Equal(name, distance) for name in names), *(bound.test for bound in bounds)]
    others = [part for part in parts if part not in said]
    points, _ = sides_of(distance)
    linked = sharing(others, lambda part: part.variables)
    first = [part for each in linked if variables_of(each) & variables_of(points[0]) for part in each]
    sides = conjoin(first), conjoin(part for part in others if part not in first)
    is_apart = all(isinstance(name, Var) and name not in {*keys, *variables_of(others)} for name in names)
    if not is_apart or not all(map(_gives, sides, points)):
        return Declined("something other than the distance links the two points")
    if bounds and all(set(near.point) <= set(keys) for near in nears_in(flattened([], body, has_sphere)[1])):
        return Declined("within a bound, a map or a join on cells is quicker")
    radius = bounds[0].radius if bounds else const(math.inf)
    xyz, abc = ([cast(axis, REAL) for axis in point] for point in points)
    sets, groups = ([key for key in keys if key in side.variables] for side in sides)
    spheres = Spheres(rows(context, sides[1], [*groups, *abc, radius], distinct=False), len(groups), True)
    places = rows(context, sides[0], [*xyz, *sets], distinct=False)
    if any(is_few(context, Atom(each, ())) for each in (spheres.centres, places)) or not are_many(
        context, spheres
    ):
        return Declined("there are so few points that a join is quicker")
    least = context.fresh("distance", REAL)
    within = (Test(test("<=" if bound.closed else "<", least, bound.radius)) for bound in bounds)
    found = conjoin([Atom(NearestJoin(spheres, places), (*groups, *sets, least)), *within])
    if keys:
        return rows(context, found, [*keys, least], distinct=False)
    return aggregated(context, found, [Aggregate("min", (least,), REAL)])


def _gives(side: Formula, point: Point) -> bool:
    return bool(variables_of(point)) and variables_of(point) <= side.variables and is_safe(side)
