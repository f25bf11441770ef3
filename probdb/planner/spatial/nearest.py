"""The least distance between two sets of points, without comparing every pair.

Before: min(d) by r and s of RegionVoxel(r, x, y, z) & Peak(a, b, c, s) & d == EUCLIDEAN(x, y, z, a, b, c)
After:  a search among the voxels of each r for the peaks of each s
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Equal, Formula, Test, conjoin, is_safe, variables_of, with_parts
from probdb.logic.graphs import sharing
from probdb.logic.terms import REAL, Aggregate, Const, Term, Var, cast, const
from probdb.plan.nodes import NearestJoin, Spheres, Table
from probdb.plan.scalars import test
from probdb.planner.lifted.simplify import flattened
from probdb.planner.optimize.distance import distance_bounds, is_distance, sides_of
from probdb.planner.spatial.balls import Ball, has_ball, near_of, unfolded

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def least_distance(planner: "Planner", body: Formula, keys: Sequence[Var], term: Term) -> Table | None:
    """The keys and the term's `min`, if it is a distance and nothing else links its two points."""
    _, parts = flattened([], _without_balls(body))
    named = {part.left: part.right for part in parts if isinstance(part, Equal) and is_distance(part.right)}
    distance = named.get(term, term)
    if not is_distance(distance):
        return None
    names = [name for name, value in named.items() if value is distance]
    bounds = [b for b in distance_bounds(parts) if b.distance is distance and isinstance(b.radius, Const)]
    said = [*(Equal(name, distance) for name in names), *(bound.test for bound in bounds)]
    others = [part for part in parts if part not in said]
    points, _ = sides_of(distance)
    linked = sharing(others, lambda part: part.variables)
    first = [part for each in linked if variables_of(each) & variables_of(points[0]) for part in each]
    sides = conjoin(first), conjoin(part for part in others if part not in first)
    own_keys = [[key for key in keys if key in side.variables] for side in sides]
    is_apart = all(isinstance(name, Var) and name not in {*keys, *variables_of(others)} for name in names)
    if not is_apart or not all(map(_gives, sides, points)):
        return None
    # With a bound, a join on cells is quicker unless it would list the pairs, and a map is quicker stamped.
    nears = filter(None, map(near_of, flattened([], body, has_ball)[1]))
    if bounds and all(set(near.point) <= set(keys) for near in nears):
        return None
    radius = bounds[0].radius if bounds else const(math.inf)
    xyz, abc = ([cast(axis, REAL) for axis in point] for point in points)
    balls = Spheres(
        planner.rows(sides[1], [*own_keys[1], *abc, radius], distinct=False), len(own_keys[1]), True
    )
    voxels = planner.rows(sides[0], [*xyz, *own_keys[0]], distinct=False)
    is_few = any(planner.is_few(Atom(table, ())) for table in (balls.centres, voxels))
    if is_few or not planner.wants_kernel(balls):
        return None
    least = planner.fresh("distance", REAL)
    found = Atom(NearestJoin(balls, voxels), (*own_keys[1], *own_keys[0], least))
    within = (Test(test("<=" if bound.closed else "<", least, bound.radius)) for bound in bounds)
    if keys:
        return planner.rows(conjoin([found, *within]), [*keys, least], distinct=False)
    return planner.aggregated(conjoin([found, *within]), [Aggregate("min", (least,), REAL)])


def _gives(side: Formula, point: Sequence[Term]) -> bool:
    return bool(variables_of(point)) and variables_of(point) <= side.variables and is_safe(side)


def _without_balls(formula: Formula) -> Formula:
    if isinstance(formula, Atom) and isinstance(formula.relation, Ball):
        return unfolded(formula)
    return with_parts(formula, _without_balls) if has_ball(formula) else formula
