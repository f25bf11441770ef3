"""Finds "this voxel is near one of the owner's points" by its shape, and makes it one atom.

Before: exists(a, b, c; Voxel(x, y, z) & Peak(a, b, c, s) & EUCLIDEAN(x, y, z, a, b, c) < 10)
After:  Ball(x, y, z, s)
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.logic.formulas import (
    And,
    Atom,
    Equal,
    Exists,
    Formula,
    conjoin,
    conjuncts,
    exists,
    ordered,
    substitute,
    variables_of,
    with_parts,
)
from probdb.logic.terms import REAL, Call, Var, cast
from probdb.plan.scalars import ONE, ZERO, real
from probdb.planner.lifted.coins import Coin, is_random
from probdb.planner.lifted.simplify import flattened
from probdb.planner.optimize.distance import Bound, Point, binders, distance_bounds, has_distance
from probdb.planner.spatial.balls import (
    Ball,
    confines,
    few_voxels,
    has_ball,
    in_mask,
    is_whole_mask,
    near_of,
    undone,
    unfolded,
)
from probdb.planner.spatial.fields import field_of, pooled, weighed
from probdb.planner.spatial.spreads import Spread, fits_kernel

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def folded(planner: "Planner", formula: Formula, outside: tuple[Formula, ...] = ()) -> Formula:
    """`outside` has conjuncts that hold wherever the formula matters."""
    if not _is_spatial(formula):
        return formula
    if isinstance(formula, Atom):
        return _at_few_voxels(planner, formula, outside)
    if not isinstance(formula, And | Exists):
        return with_parts(formula, lambda part: folded(planner, part, outside))
    taken = list(variables_of(outside))
    variables, parts = flattened(taken, formula, _is_spatial)
    local = variables[len(taken) :]
    parts = [_at_few_voxels(planner, part, (*outside, *parts)) for part in parts]
    rewritten = (
        _with_ball(planner, parts, local, outside)
        or _with_fewer_columns(planner, parts, local)
        or _with_moved_axis(parts, local, outside)
    )
    if rewritten:
        return folded(planner, exists(local, conjoin(rewritten)), outside)
    around = (*outside, *(part for part in parts if isinstance(part, Atom)))
    return exists(local, conjoin(folded(planner, part, around) for part in parts))


def distance_variables(body: Formula) -> frozenset[Var]:
    """Those that only name a distance, and so tell no bindings apart."""
    named = (bound.definition for bound in distance_bounds(conjuncts(body)) if bound.definition)
    atoms = variables_of([part for part in conjuncts(body) if isinstance(part, Atom)])
    return frozenset(each.left for each in named if isinstance(each.left, Var)) - atoms


def _is_spatial(formula: Formula) -> bool:
    return has_distance(formula) or has_ball(formula)


def _at_few_voxels(planner: "Planner", part: Formula, beside: tuple[Formula, ...]) -> Formula:
    """An aggregate per voxel and owner that is read at only a few voxels is a table of just those."""
    if not (isinstance(part, Atom) and isinstance(ball := part.relation, Ball) and ball.aggregation):
        return part
    point = tuple(cast(axis, REAL) for axis in part.args[:3])
    given = few_voxels(planner, beside, point)
    if given is None:
        return part
    (body, number), (*columns, _) = ball.aggregation, ball.head
    narrowed = conjoin([body, Atom(planner.rows(given, point), ball.head[:3])])
    return Atom(planner.aggregated(narrowed, [*columns, number]), part.args)


def _with_ball(
    planner: "Planner", parts: list[Formula], local: list[Var], outside: tuple[Formula, ...]
) -> list[Formula] | None:
    for bound in distance_bounds(parts):
        for axes, centre in sorted(bound.sides, key=lambda side: not variables_of(side[0]).isdisjoint(local)):
            point = tuple(axis for axis in axes if isinstance(axis, Var))
            needed = variables_of([*centre, bound.radius])
            if len(set(point)) < 3 or not variables_of(centre) or not needed.isdisjoint(point):
                continue
            if not any(confines(planner, part, point) for part in (*parts, *outside)):
                continue
            rest = [part for part in parts if part is not bound.test and part is not bound.definition]
            inside = _centres(
                planner, [part for part in rest if part.variables.isdisjoint(point)], needed, local
            )
            if inside is None:
                continue
            others = [part for part in rest if part not in inside and not is_whole_mask(planner, part, point)]
            named = bound.definition.left if bound.definition else None
            if bound.definition and (named not in local or named in variables_of(others)):
                others.append(bound.definition)
            owners = ordered(v for v in variables_of(inside) if v not in local or v in variables_of(others))
            return [_ball(planner, bound, point, centre, conjoin(inside), owners), *others]
    return None


def _centres(
    planner: "Planner", parts: list[Formula], needed: frozenset[Var], local: list[Var]
) -> list[Formula] | None:
    """The conjuncts that give the centres and the radius, with all that is said of their own variables.

    Where only coins give them, their possible tuples do, and the coins stay beside the ball.
    """
    sure = [part for part in parts if not is_random(part) and not has_ball(part)]
    chosen = binders(sure, needed)
    if chosen is None:
        coins = [part for part in parts if isinstance(part, Atom) and isinstance(part.relation, Coin)]
        possible = [Atom(planner.table(c.relation), c.args) for c in coins if planner.is_table(c.relation)]
        chosen = binders([*sure, *possible], needed)
    if chosen is None:
        return None
    reached = variables_of(chosen)
    own = reached.intersection(local)
    return chosen + [p for p in sure if p not in chosen and p.variables & own and p.variables <= reached]


def _ball(
    planner: "Planner",
    bound: Bound,
    point: tuple[Var, ...],
    centre: Point,
    centres: Formula,
    owners: tuple[Var, ...],
) -> Formula:
    head = (*point, *owners)
    near = conjoin([centres, bound.test, *filter(None, [bound.definition])])
    definition = conjoin([in_mask(planner, point), _only(near, head)])
    centres = _only(centres, [*owners, *variables_of([*centre, bound.radius])])
    return Atom(Ball(Spread(centres, centre, bound.radius, bound.closed, owners), head, definition), head)


def _with_fewer_columns(planner: "Planner", parts: list[Formula], local: list[Var]) -> list[Formula] | None:
    """A ball takes in its quantified centre and value, and what is said of them, as of a shell's `d > 5`."""
    for near in filter(None, map(near_of, parts)):
        if is_random(near.atom) or not fits_kernel(planner, near.spread):
            continue
        field = field_of(planner, near, [part for part in parts if part is not near.atom])
        spread = field and field.named.issubset(local) and weighed(planner, field, ONE)
        if not (field and spread):
            continue
        centre = variables_of(spread.centre).intersection(local, spread.owners)
        dropped = centre - variables_of(field.others)
        spread = pooled(planner, spread, [owner for owner in spread.owners if owner not in dropped], "max")
        if not (spread and (dropped or field.named or field.conditions)):
            continue
        head = (*field.point, *spread.owners)
        said = [part for part in parts if part is not near.atom and part not in field.others]
        said += [part for part in field.others if part in conjuncts(spread.centres)]
        definition = _only(conjoin([unfolded(near.atom), *said]), head)
        return [Atom(Ball(spread, head, definition), head), *field.others]
    return None


def _with_moved_axis(
    parts: list[Formula], local: list[Var], outside: tuple[Formula, ...]
) -> list[Formula] | None:
    """`Ball(x2, y, z, s) & x2 == -x` becomes a ball at `-x`, which is about its neighbours' voxel."""
    balls = [near.atom for near in map(near_of, parts) if near and not is_random(near.atom)]
    atoms = [part for part in (*parts, *outside) if isinstance(part, Atom)]
    for equality in (part for part in parts if isinstance(part, Equal)):
        ways = [(equality.left, equality.right)]
        match equality.right:
            case Call("negate", (Var(),)):  # its own exact inverse, which a shift is not
                ways.append(undone(equality.right, equality.left))
        for axis, value in sorted(ways, key=lambda way: way[0] not in local):
            source, _ = undone(value, value)
            moving = [ball for ball in balls if axis in ball.args[:3] and source not in ball.variables]
            staying = [atom for atom in atoms if atom not in moving]
            if not (isinstance(axis, Var) and isinstance(value, Call) and moving):
                continue
            if axis in variables_of(staying) or not any(source in atom.args for atom in staying):
                continue
            moved = [substitute(p, {axis: value}) if p in moving else p for p in parts if p is not equality]
            is_needed = axis not in local or axis in variables_of(moved)
            return [*moved, *[Equal(axis, real("+", value, ZERO))] * is_needed]  # A voxel has no −0.
    return None


def _only(formula: Formula, kept: Sequence[Var]) -> Formula:
    return exists(ordered(formula.variables.difference(kept)), formula)
