"""A spatial hash join: points are matched by the cells of a grid before their distance is compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from probdb.logic.formulas import Atom, Equal, Formula, Test, conjoin, gives, is_safe, ordered, variables_of
from probdb.logic.terms import REAL, Aggregate, Const, Term, Var, cast, const
from probdb.plan.distances import MASK, Point, has_distance, sides_of
from probdb.plan.nodes import Scan, Select, Values
from probdb.plan.scalars import added, real, test
from probdb.planner.bounds import Bound, binders, distance_bounds
from probdb.planner.context import Context, Declined
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.joins import estimated_rows, rows
from probdb.planner.lower.subjects import Join

_ROOM = 1.000001  # for rounding
_MOST_STEPS = 8
_STRIDES = (2.0**20, 2.0**10, 1.0)  # far cells may share a number, which only adds candidates
_NEIGHBOURS = Values(
    tuple(
        (sum(s * step for s, step in zip(_STRIDES, steps, strict=True)),)
        for steps in product((-1, 0, 1), repeat=3)
    ),
    (REAL,),
)


@dataclass(frozen=True)
class _Cells:
    number: Callable[[Point], Term]
    step: Var
    neighbours: Formula  # gives `step`: from a cell's number to that of each cell that may hold a match


def join_on_cells(context: Context, node: Join) -> list[Formula] | Declined | None:
    """A bound on a distance is a hash join on the cells of a grid, and not a comparison of all pairs.

    Before: Seed(a, b, c) & Peak(x, y, z) & EUCLIDEAN(x, y, z, a, b, c) < 10
    After:  the same & SeedAndItsNeighbouringCells(a, b, c, cell) & cell == the cell of (x, y, z)
    """
    parts, declined = node.parts, None
    if not any(map(has_distance, parts)):
        return None
    atoms = [
        part for part in node.block.holding if isinstance(part, Atom) and context.is_table(part.relation)
    ]
    for bound in distance_bounds(parts):
        options = [
            (atom, near, far)
            for near, far in sides_of(bound.distance)
            for atom in atoms
            if variables_of(near) and variables_of(near) <= gives(atom) and is_safe(atom)
            if variables_of(far) - atom.variables
        ]
        if options and (size := _cell_size(context, bound, [*atoms, *parts])):
            atom, near, far = min(options, key=lambda option: estimated_rows(context, option[0]))
            sized, side = size
            cells = _voxels(context, bound, atoms) or _cubes(context, side)
            cell, columns = context.fresh("cell", REAL), ordered(atom.variables)
            around = conjoin([Atom(rows(context, atom, columns), columns), *sized, cells.neighbours])
            listed = rows(
                context, around, (*columns, real("+", cells.number(near), cells.step)), distinct=False
            )
            kept = [_with_repeats(context, part, far) for part in parts if part is not atom]
            matched = [*sized, Equal(cell, cells.number(far))]
            givers = [part for part in kept if isinstance(part, Atom) and variables_of(far) <= gives(part)]
            if sized and givers and is_safe(givers[0]):
                # A condition on three tables is no hash join, so the size is joined with this side first.
                own = (*ordered(givers[0].variables), cell)
                kept.remove(givers[0])
                matched = [Atom(rows(context, conjoin([givers[0], *matched]), own, distinct=False), own)]
            parts = [Atom(listed, (*columns, cell)), *kept, *matched]
        elif options:
            declined = Declined("the largest radius can't be found before the join")
    return declined if parts is node.parts else parts


def _with_repeats(context: Context, part: Formula, point: Point) -> Formula:
    """Few points are near enough to match, so it is quicker to drop repeats after the join than before."""
    if isinstance(part, Atom) and set(point) <= set(part.args) and context.is_table(part.relation):
        table = context.table(part.relation)
        if isinstance(table, Select) and len(table.sources) == 1 and isinstance(table.sources[0].table, Scan):
            return Atom(replace(table, distinct=False), part.args) if table.distinct else part
    return part


def _cell_size(context: Context, bound: Bound, parts: list[Formula]) -> tuple[list[Formula], Term] | None:
    """A little over the largest radius, and the atom that gives it if the radius varies."""
    sized: list[Formula] = []
    radius = bound.radius
    if radius.variables:
        givers = binders([part for part in parts if not has_distance(part)], radius.variables)
        if givers is None:
            return None
        largest = aggregated(context, conjoin(givers), [Aggregate("max", (radius,), REAL)])
        radius = context.fresh("radius", REAL)
        sized.append(Atom(largest, (radius,)))
    if isinstance(radius, Const) and 1e-3 <= float(radius.value) <= 1e300:
        return sized, const(float(radius.value) * _ROOM)
    return sized, real("*", real("least", real("greatest", radius, 1e-3), 1e300), _ROOM)


def _cubes(context: Context, side: Term) -> _Cells:
    """With cubes as wide as the radius, a match lies in the same cube or one of its 26 neighbours."""

    def number(point: Point) -> Term:
        return _numbered([real("floor", real("/", cast(axis, REAL), side)) for axis in point])

    step = context.fresh("step", REAL)
    return _Cells(number, step, Atom(_NEIGHBOURS, (step,)))


def _voxels(context: Context, bound: Bound, atoms: list[Atom]) -> _Cells | None:
    """Between two points of the lattice the cells are its voxels, and nearly every candidate is a match."""
    if not (
        isinstance(bound.radius, Const)
        and all(_on_lattice(context, each, atoms) for each in sides_of(bound.distance)[0])
    ):
        return None
    radius, axes = float(bound.radius.value) * _ROOM, context.properties.stored[MASK].axes
    if not all(0 < radius / step <= _MOST_STEPS for _, step in axes):
        return None

    def number(point: Point) -> Term:
        places = (
            real("/", real("-", at, origin - step / 2), step)
            for at, (origin, step) in zip(point, axes, strict=True)
        )
        return _numbered([real("floor", place) for place in places])

    offsets = [context.fresh("offset", REAL) for _ in axes]
    parts: list[Formula] = []
    for offset, (_, step) in zip(offsets, axes, strict=True):
        reach = int(radius / step)
        parts.append(Atom(Values(tuple((float(k),) for k in range(-reach, reach + 1)), (REAL,)), (offset,)))
    square = added(
        real("*", real("*", k, k), step * step) for k, (_, step) in zip(offsets, axes, strict=True)
    )
    inside = rows(context, conjoin([*parts, Test(test("<=", square, radius * radius))]), [_numbered(offsets)])
    return _Cells(number, shift := context.fresh("step", REAL), Atom(inside, (shift,)))


def _on_lattice(context: Context, point: Point, atoms: list[Atom]) -> bool:
    return any(
        context.properties.on_lattice(
            context.table(atom.relation), tuple(map(atom.args.index, point)), in_mask=False
        )
        for atom in atoms
        if all(axis in atom.args for axis in point)
    )


def _numbered(places: Sequence[Term]) -> Term:
    return added(real("*", place, stride) for place, stride in zip(places, _STRIDES, strict=True))
