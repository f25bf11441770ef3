"""Sums over voxels for each owner, without making the pairs: how much of a region a study covers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from probdb.logic.formulas import (
    Atom,
    Formula,
    Not,
    conjoin,
    conjuncts,
    gives,
    is_safe,
    ordered,
    variables_of,
)
from probdb.logic.terms import REAL, Aggregate, Term, Var
from probdb.plan.nodes import Neighbourhood, RegionOverlap, Table
from probdb.plan.scalars import ONE, ZERO, positive, product, real
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import union
from probdb.planner.lower.lowering import Summand, is_limited, support
from probdb.planner.lower.totals import plain_total, terms
from probdb.planner.spatial.balls import Near, confines, few_voxels, has_ball, in_mask, moves_exactly, near_of
from probdb.planner.spatial.spreads import balls_of, fits_kernel
from probdb.planner.spatial.voxel_sums import voxel_total
from probdb.planner.spatial.weighted_sums import has_pairs

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

Fold = Literal["sum", "min", "max", "hazard"]


class _Split(NamedTuple):
    near: Near
    inside: bool  # whether the voxels that count are in the balls, or outside them
    within: tuple[Neighbourhood, ...]
    voxels: c.Circuit
    keys: tuple[Var, ...]
    rest: c.Circuit


def overlap_total(
    planner: "Planner", circuit: c.Circuit, summed: Sequence[Var], summands: Sequence[Summand]
) -> Table | None:
    """As `plain_total`; or None if the sum does not have that shape."""
    split = _split(planner, circuit, summed)
    if split is None:
        return None
    private = split.voxels.variables.difference(split.keys)
    of_voxel = [bool(each.times.variables & private) or each.times is ONE for each in summands]
    values = [each if own else Summand(each.power) for each, own in zip(summands, of_voxel, strict=True)]
    if not all(each.times.variables <= split.voxels.variables for each in values):
        return None
    if split.inside:
        overlap, sums = _overlap(planner, split, values, "sum")
    elif c.is_sure(split.voxels) and all(each.times is ONE for each in values):
        overlap, count = _uncovered(planner, split)  # Only whole numbers can be subtracted without loss.
        sums = [count] * (1 + len(values))
    else:
        return None
    scaled = [
        Summand(each.power, total if own else product([total, each.times]))
        for each, own, total in zip(summands, of_voxel, sums[1:], strict=True)
    ]
    return plain_total(planner, c.both([c.Leaf(overlap), split.rest]), [*summed, *sums], scaled, None)


def overlap_fold(
    planner: "Planner", cases: Sequence[c.Circuit], keys: Sequence[Var], times: Term, fold: Fold
) -> Table | None:
    """The keys, and the fold over all else, in all cases, of a term of the voxel times the balls' value."""
    tables = []
    for case in cases:
        split = _split(planner, case, ordered(case.variables.difference(keys)))
        if split is None or not split.inside or not times.variables <= split.voxels.variables:
            return None
        overlap, (_, value) = _overlap(planner, split, [Summand(1, times)], fold)
        body = conjoin([overlap, support(planner, split.rest)])
        others = ordered(body.variables.difference(keys, [value]))
        tables.append(planner.rows(body, columns := (*keys, value, *others)))
    together = union(tables, tables[0].types, distinct=False)
    folded = Aggregate("sum" if fold == "hazard" else fold, (value,), REAL)
    return planner.aggregated(Atom(together, columns), [*keys, folded])


def _overlap(
    planner: "Planner", split: _Split, values: Sequence[Summand], fold: Fold
) -> tuple[Formula, list[Var]]:
    numbers = [planner.fresh(fold, REAL) for _ in range(len(values) + 1)]
    voxels = terms(planner, split.voxels, [*split.near.point, *split.keys], values)
    balls = balls_of(planner, split.near.spread)
    overlap = RegionOverlap(balls, voxels, len(split.keys), fold, split.within, _wanted(planner, split))
    return Atom(overlap, (*split.near.owner, *split.keys, *numbers)), numbers


def _wanted(planner: "Planner", split: _Split) -> Table | None:
    """The owners that the other factors leave, if they name them all."""
    owners = variables_of(split.near.owner)
    parts = conjuncts(support(planner, split.rest))
    named = conjoin(
        part
        for part in parts
        if part.variables & owners and part.variables.isdisjoint(split.keys) and not has_ball(part)
    )
    is_alike = [term.type for term in split.near.owner] == [owner.type for owner in split.near.spread.owners]
    is_listed = owners and is_alike and owners <= named.variables and is_safe(named)
    return planner.rows(named, split.near.owner) if is_listed else None


def _uncovered(planner: "Planner", split: _Split) -> tuple[Formula, Var]:
    """How many voxels are outside the balls: all of them but those inside."""
    overlap, _ = _overlap(planner, split, [], "sum")
    assert isinstance(overlap, Atom)
    owners, count = ordered(variables_of(split.near.owner)), planner.fresh("count", REAL)
    sizes = plain_total(
        planner, split.voxels, ordered(split.voxels.variables - set(split.keys)), [Summand()], None
    )
    block = Block(planner)
    pairs = conjoin([Atom(sizes, (*split.keys, count)), support(planner, split.rest)])
    block.join(planner.rows(pairs, columns := (*owners, *split.keys, count)), columns)
    (covered,), _ = block.lookup(planner.table(overlap.relation), overlap.args[:-1])
    block.keep(positive(left := real("-", count, real("coalesce", covered, ZERO))))
    return Atom(block.select([*columns[:-1], left], distinct=False), columns), count


def _split(planner: "Planner", circuit: c.Circuit, summed: Sequence[Var]) -> _Split | None:
    leaves = [part for part in c.factors(circuit) if isinstance(part, c.Leaf)]
    # Of two balls, the one with the narrower owner is better listed.
    for leaf in sorted(leaves, key=lambda part: (isinstance(part.formula, Not), -len(part.variables))):
        near, inside = _literal(leaf)
        if near is None or near.is_moved or near.value or set(near.point).isdisjoint(summed):
            continue
        side, rest = _linked([other for other in c.factors(circuit) if other is not leaf], near)
        side, within = _further_covers(planner, side, near) if inside else (side, ())
        formulas = [other.formula for other in side if isinstance(other, c.Leaf)]
        if not fits_kernel(planner, near.spread) or few_voxels(planner, formulas, near.point):
            continue
        if not any(confines(planner, each, near.point) for each in formulas):
            if not inside:
                continue
            side.append(c.Leaf(in_mask(planner, near.point)))
        voxels, owners = c.both(side), variables_of(near.owner)
        outside = rest.variables | owners | circuit.variables.difference(summed)
        keys = ordered(voxels.variables & outside)
        given = frozenset([*keys, *(term for term in near.owner if inside and isinstance(term, Var))])
        is_bound = is_limited(planner, voxels) and outside <= gives(support(planner, rest), given)
        if not is_bound or not owners.isdisjoint(keys) or set(near.point) <= set(keys):
            continue
        if listed := _listed(planner, voxels):
            return _Split(near, inside, within, listed, keys, rest)
    return None


def _literal(part: c.Circuit) -> tuple[Near | None, bool]:
    if not isinstance(part, c.Leaf):
        return None, True
    return (
        (near_of(part.formula.body), False)
        if isinstance(part.formula, Not)
        else (near_of(part.formula), True)
    )


def _further_covers(
    planner: "Planner", parts: list[c.Circuit], first: Near
) -> tuple[list[c.Circuit], tuple[Neighbourhood, ...]]:
    """The parts without the same owner's other plain balls, such as the mirror image; and those."""
    left, covers = list[c.Circuit](), list[Neighbourhood]()
    for part in parts:
        near, inside = _literal(part)
        is_alike = near and (near.point, near.owner) == (first.point, first.owner)
        is_plain = near and not (near.spread.weight or first.spread.weight) and moves_exactly(planner, near)
        if near and is_alike and is_plain and (inside or not near.is_moved):
            covers.append(
                Neighbourhood(balls_of(planner, near.spread), tuple(range(len(near.owner))), inside)
            )
            left += [c.Leaf(in_mask(planner, near.atom.args[:3]))] * near.is_moved
        else:
            left.append(part)
    return left, tuple(covers)


def _listed(planner: "Planner", voxels: c.Circuit) -> c.Circuit | None:
    """Sets of voxels that are themselves balls, as of the studies to compare with, are the rows of maps."""
    if not has_pairs(voxels):
        return voxels
    maps = c.is_sure(voxels) and voxel_total(planner, voxels, (), [Summand()], None)
    variables = ordered(voxels.variables)
    return c.Leaf(Atom(planner.rows(Atom(maps, variables), variables), variables)) if maps else None


def _linked(parts: list[c.Circuit], near: Near) -> tuple[list[c.Circuit], c.Circuit]:
    """The factors about the voxel, with those that only narrow them further; and the others."""
    side = [part for part in parts if not part.variables.isdisjoint(near.point)]
    known = c.both(side).variables - variables_of(near.owner)
    side += [part for part in parts if part not in side and part.variables and part.variables <= known]
    return side, c.both(part for part in parts if part not in side)
