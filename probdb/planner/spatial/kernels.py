"""The sums, unions and quantifiers that a spatial kernel can take over."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from probdb.logic.formulas import (
    And,
    Atom,
    Equal,
    Exists,
    Formula,
    conjoin,
    is_safe,
    ordered,
    variables_of,
    with_parts,
)
from probdb.logic.node import Node
from probdb.logic.terms import REAL, Term, Var, cast
from probdb.plan.nodes import Table
from probdb.plan.scalars import ZERO, at_most_one, real
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.lowering import Summand
from probdb.planner.spatial.balls import has_ball, near_of
from probdb.planner.spatial.overlaps import overlap_fold, overlap_total
from probdb.planner.spatial.voxel_sums import added_tables, voxel_total
from probdb.planner.spatial.weighted_sums import (
    has_pairs,
    in_balls,
    is_spread,
    separated,
    weighted_sums,
    with_numbers,
)

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def kernel_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
) -> Table | None:
    """As `plain_total`, if a kernel fits. It may leave out rows whose sums are all 0."""
    if not has_pairs(circuit):
        return None
    if in_plane := _plane_total(planner, circuit, summed, summands, choice):
        return in_plane
    circuit = in_balls(planner, circuit, frozenset(summed))
    if choice:
        return voxel_total(planner, circuit, summed, summands, choice)
    sums = weighted_sums(planner, circuit, summed, summands)
    if sums is None:
        return _either_kernel(planner, circuit, summed, summands)
    kept, tables = ordered(circuit.variables.difference(summed)), []
    for each, own in sums.items():
        table = _either_kernel(planner, each.circuit, each.summed, list(own.values()))
        if table is None:
            return None
        values = {summand: planner.fresh("sum", REAL) for summand in own}
        outputs = [*kept, *(values.get(summand, ZERO) for summand in summands)]
        tables.append(planner.rows(Atom(table, (*kept, *values.values())), outputs, distinct=False))
    return added_tables(planner, tables, kept, len(summands))


def _plane_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
) -> Table | None:
    """A plane of a map, as in `Near(x, y, 10, s)`, is cut from the whole map."""
    planes: dict[tuple[int, Term], Var] = {}

    def freed(node: Node) -> Node:
        if not isinstance(node, Atom):
            return node.with_children(freed) if isinstance(node, c.Circuit | Formula) else node
        fixed = [at for at, axis in enumerate(node.args[:3]) if not axis.variables]
        if not is_spread(node.relation) or len(fixed) != 1:
            return node
        (at,) = fixed
        axis = planes.setdefault((at, node.args[at]), planner.fresh("axis", REAL))
        return replace(node, args=(*node.args[:at], axis, *node.args[at + 1 :]))

    whole = freed(circuit)
    assert isinstance(whole, c.Circuit)
    places = [c.Leaf(Equal(axis, cast(place, REAL))) for (_, place), axis in planes.items()]
    table = kernel_total(planner, c.both([whole, *places]), summed, summands, choice) if planes else None
    if table is None:
        return None
    kept, sums = ordered(circuit.variables.difference(summed)), [planner.fresh("sum", REAL) for _ in summands]
    columns = (*ordered([*kept, *planes.values()]), *sums)
    return planner.rows(Atom(table, columns), [*kept, *sums], distinct=False)


def _either_kernel(
    planner: "Planner", circuit: c.Circuit, summed: Sequence[Var], summands: Sequence[Summand]
) -> Table | None:
    by_voxel = voxel_total(planner, circuit, summed, summands, None)
    return by_voxel or overlap_total(planner, circuit, summed, summands)


def hazard(chance: Term) -> Term:
    """−ln(1 − p), which adds up over independent events."""
    return real("negate", real("log1p", real("negate", chance)))


def chance_of(hazards: Term, happens: bool = True) -> Term:
    """The probability that some of the events happens, or that none does."""
    log = real("negate", hazards)
    return real("-", ZERO, real("expm1", log)) if happens else real("exp", log)


def voxel_union(
    planner: "Planner", circuit: c.Circuit, bound: tuple[Var, ...], happens: bool
) -> Table | None:
    """That any of independent events happens: at some voxel near an owner, or for some owner near a voxel."""
    found = has_pairs(circuit) and with_numbers(planner, in_balls(planner, circuit, frozenset()))
    if not found:
        return None
    parts, chance = found
    kept, total = ordered(circuit.variables.difference(bound)), planner.fresh("sum", REAL)
    summed, summand = (*bound, *ordered(chance.variables)), Summand(1, hazard(at_most_one(chance)))
    table = kernel_total(planner, c.Leaf(conjoin(parts)), summed, [summand], None)
    # The hazard of a product is no product, so where both balls and voxels have weights the kernel takes it.
    for balls, times in () if table else separated(planner, parts, chance, kept, "hazard"):
        table = table or overlap_fold(planner, balls, kept, times, "hazard")
    if table is None:
        return None
    return planner.rows(Atom(table, (*kept, total)), [*kept, chance_of(total, happens)], distinct=False)


def through_kernels(planner: "Planner", formula: Formula) -> Formula:
    """A quantifier over owners or over voxels holds where a kernel's count has a row."""
    if not has_ball(formula):
        return formula
    near = near_of(formula)
    needs_neighbours = isinstance(formula, And) and any(
        isinstance(part, Exists) and has_ball(part) and not is_safe(part) for part in formula.parts
    )
    if isinstance(formula, Exists) or needs_neighbours or (near and not variables_of(near.atom.args[3:])):
        variables, parts = flattened([], formula, has_ball)
        if counts := kernel_total(planner, c.Leaf(conjoin(parts)), variables, [Summand()], None):
            kept = ordered(formula.variables)
            return Atom(planner.rows(Atom(counts, kept), kept), kept)
        if isinstance(formula, Exists) and isinstance(apart := simplify(formula), And):
            return through_kernels(planner, apart)
    return with_parts(formula, lambda part: through_kernels(planner, part))
