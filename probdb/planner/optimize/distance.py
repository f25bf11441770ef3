"""Finds bounds on a distance, and gives each a hash join on cells in place of comparing all pairs.

Before: Seed(a, b, c) & Peak(x, y, z) & EUCLIDEAN(x, y, z, a, b, c) < 10
After:  the same & SeedAndItsNeighbouringCells(a, b, c, cell) & cell == cell of (x, y, z)
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Equal, Formula, Test, conjoin, gives, is_safe, ordered, variables_of
from probdb.logic.node import Node, per_node
from probdb.logic.terms import REAL, Aggregate, Call, Const, Term, Var, cast, const
from probdb.plan.nodes import Scan, Select, Values
from probdb.plan.scalars import added, real, test

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

Point = tuple[Term, ...]

# Python rounds these as SQL does, or uses the same C function.
OPERATIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
    "negate": operator.neg,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "cast": float,
}
MASK = "voxels"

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


@dataclass(frozen=True)
class Bound:
    test: Formula
    definition: Equal | None  # where the test names the distance by a variable
    distance: Call
    radius: Term
    closed: bool

    @property
    def sides(self) -> tuple[tuple[Point, Point], tuple[Point, Point]]:
        return sides_of(self.distance)


def sides_of(distance: Node) -> tuple[tuple[Point, Point], tuple[Point, Point]]:
    """A distance's two points, in both orders."""
    assert isinstance(distance, Call)
    args = tuple(map(_uncast, distance.args))
    return (args[:3], args[3:]), (args[3:], args[:3])


def are_exact(lengths: Iterable[float]) -> bool:
    """Short binary fractions, as of a 2 mm grid, are not rounded on the way to a squared distance."""
    return all(float(256 * length).is_integer() and abs(length) < 2**16 for length in lengths)


@per_node
def has_distance(node: Formula | Term) -> bool:
    inside = (part for part in node.children() if isinstance(part, Formula | Term))
    return is_distance(node) or any(map(has_distance, inside))


def distance_bounds(parts: Sequence[Formula]) -> Iterator[Bound]:
    definitions = {part.left: part for part in parts if isinstance(part, Equal) and is_distance(part.right)}
    for part in parts:
        match part:
            case Test(Call("<" | "<=" as sign, (low, high))) | Test(Call(">" | ">=" as sign, (high, low))):
                definition = definitions.get(low)
                distance = definition.right if definition else low
                if isinstance(distance, Call) and is_distance(distance):
                    yield Bound(part, definition, distance, _computed(cast(high, REAL)), closed="=" in sign)


def binders(
    parts: Sequence[Formula], needed: frozenset[Var], known: Iterable[Var] = ()
) -> list[Formula] | None:
    """Some conjuncts that together give these variables, and their own, their values."""
    chosen: list[Formula] = []
    while True:
        formula = conjoin(chosen)
        given = gives(formula, frozenset(known))
        missing = (needed | formula.variables) - given
        if not missing:
            return chosen
        givers = [
            p for p in parts if isinstance(p, Atom | Equal) and p not in chosen and p.variables & missing
        ]
        if not givers:
            return None
        chosen.append(max(givers, key=lambda part: (len(gives(part, given) & missing), is_safe(part))))


def with_cells(planner: "Planner", parts: list[Formula], holding: Sequence[Formula]) -> list[Formula]:
    """`holding` has the conjuncts that the rows already meet, and `parts` among them."""
    if not any(map(has_distance, parts)):
        return parts
    atoms = [part for part in holding if isinstance(part, Atom) and planner.is_table(part.relation)]
    for bound in distance_bounds(parts):
        options = [
            (atom, near, far)
            for near, far in bound.sides
            for atom in atoms
            if variables_of(near) and variables_of(near) <= gives(atom) and is_safe(atom)
            if variables_of(far) - atom.variables
        ]
        if options and (size := _cell_size(planner, bound, [*atoms, *parts])):
            atom, near, far = min(options, key=lambda option: planner.rows_guess(option[0]))
            sized, side = size
            cells = _voxels(planner, bound, atoms) or _cubes(planner, side)
            cell, columns = planner.fresh("cell", REAL), ordered(atom.variables)
            around = conjoin([Atom(planner.rows(atom, columns), columns), *sized, cells.neighbours])
            spread = planner.rows(
                around, (*columns, real("+", cells.number(near), cells.step)), distinct=False
            )
            kept = [_with_repeats(planner, part, far) for part in parts if part is not atom]
            matched = [*sized, Equal(cell, cells.number(far))]
            givers = [part for part in kept if isinstance(part, Atom) and variables_of(far) <= gives(part)]
            if sized and givers and is_safe(givers[0]):
                # A condition on three tables is no hash join, so the size is joined with this side first.
                own = (*ordered(givers[0].variables), cell)
                kept.remove(givers[0])
                matched = [Atom(planner.rows(conjoin([givers[0], *matched]), own, distinct=False), own)]
            parts = [Atom(spread, (*columns, cell)), *kept, *matched]
    return parts


def _with_repeats(planner: "Planner", part: Formula, point: Point) -> Formula:
    """Few points are near enough to match, so it is quicker to drop repeats after the join than before."""
    if isinstance(part, Atom) and set(point) <= set(part.args) and planner.is_table(part.relation):
        table = planner.table(part.relation)
        if isinstance(table, Select) and len(table.sources) == 1 and isinstance(table.sources[0].table, Scan):
            return Atom(replace(table, distinct=False), part.args) if table.distinct else part
    return part


def _cell_size(planner: "Planner", bound: Bound, parts: list[Formula]) -> tuple[list[Formula], Term] | None:
    """A little over the largest radius, and the atom that gives it if the radius varies."""
    sized: list[Formula] = []
    radius = bound.radius
    if radius.variables:
        givers = binders([part for part in parts if not has_distance(part)], radius.variables)
        if givers is None:
            return None
        largest = planner.aggregated(conjoin(givers), [Aggregate("max", (radius,), REAL)])
        radius = planner.fresh("radius", REAL)
        sized.append(Atom(largest, (radius,)))
    return sized, real("*", real("least", real("greatest", radius, 1e-3), 1e300), _ROOM)


def _cubes(planner: "Planner", side: Term) -> _Cells:
    def number(point: Point) -> Term:
        return _numbered([real("floor", real("/", cast(axis, REAL), side)) for axis in point])

    step = planner.fresh("step", REAL)
    return _Cells(number, step, Atom(_NEIGHBOURS, (step,)))


def _voxels(planner: "Planner", bound: Bound, atoms: list[Atom]) -> _Cells | None:
    """Between two points of the lattice the cells are its voxels, and nearly every candidate is a match."""
    if not (
        isinstance(bound.radius, Const) and all(_on_lattice(planner, each, atoms) for each in bound.sides[0])
    ):
        return None
    radius, axes = float(bound.radius.value) * _ROOM, planner.properties.stored[MASK].axes
    if not all(0 < radius / step <= _MOST_STEPS for _, step in axes):
        return None

    def number(point: Point) -> Term:
        places = (
            real("/", real("-", at, origin - step / 2), step)
            for at, (origin, step) in zip(point, axes, strict=True)
        )
        return _numbered([real("floor", place) for place in places])

    offsets = [planner.fresh("offset", REAL) for _ in axes]
    parts: list[Formula] = []
    for offset, (_, step) in zip(offsets, axes, strict=True):
        reach = int(radius / step)
        parts.append(Atom(Values(tuple((float(k),) for k in range(-reach, reach + 1)), (REAL,)), (offset,)))
    square = added(
        real("*", real("*", k, k), step * step) for k, (_, step) in zip(offsets, axes, strict=True)
    )
    inside = planner.rows(conjoin([*parts, Test(test("<=", square, radius * radius))]), [_numbered(offsets)])
    return _Cells(number, shift := planner.fresh("step", REAL), Atom(inside, (shift,)))


def _on_lattice(planner: "Planner", point: Point, atoms: list[Atom]) -> bool:
    return any(
        planner.properties.on_lattice(
            planner.table(atom.relation), tuple(map(atom.args.index, point)), in_mask=False
        )
        for atom in atoms
        if all(axis in atom.args for axis in point)
    )


def _numbered(places: Sequence[Term]) -> Term:
    return added(real("*", place, stride) for place, stride in zip(places, _STRIDES, strict=True))


def is_distance(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "euclidean"


def _computed(radius: Term) -> Term:
    """Arithmetic on constants as its value, by which the engine knows the balls that it has kept."""
    if not (isinstance(radius, Call) and radius.function in OPERATIONS):
        return radius
    args = [_computed(arg) for arg in radius.args]
    numbers = [arg.value for arg in args if isinstance(arg, Const) and isinstance(arg.value, int | float)]
    if len(numbers) < len(args) or not all(0 < number < 1e6 for number in numbers):
        return radius
    try:
        value = const(OPERATIONS[radius.function](*numbers))
    except OverflowError:
        return radius
    return value if value.type == radius.type else radius


def _uncast(term: Term) -> Term:
    return term.args[0] if isinstance(term, Call) and (term.function, term.type) == ("cast", REAL) else term
