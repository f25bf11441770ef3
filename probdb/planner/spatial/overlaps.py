"""Sums over voxels for each study, such as how much of a region it covers, without listing the pairs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from probdb.logic.formulas import Atom, Not, conjoin, conjuncts, gives, is_safe, ordered, variables_of
from probdb.logic.terms import REAL, Aggregate, Term, Var
from probdb.plan.nodes import Neighbourhood, RegionOverlap, Table
from probdb.plan.scalars import ONE, ZERO, positive, product, real
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import rows, union
from probdb.planner.lower.probabilities import group_sum, is_limited, support, terms
from probdb.planner.lower.subjects import Reduce, Summand
from probdb.planner.spatial import atoms
from probdb.planner.spatial.atoms import Near, near_of
from probdb.planner.spatial.voxel_sums import voxel_map
from probdb.planner.spheres import has_sphere

ReduceOp = Literal["sum", "min", "max", "hazard"]


class _Factors(NamedTuple):
    """An event as the product of some spheres, some regions, and a rest that does not mention the voxel."""

    near: Near
    inside: bool  # whether the voxels that count are inside the spheres, or outside them
    within: tuple[Neighbourhood, ...]
    regions: c.Circuit
    keys: tuple[Var, ...]  # the variables that name a region
    rest: c.Circuit


def region_overlap(context: Context, node: Reduce) -> Table | Declined | None:
    """A kernel sums over the voxels near each study, without listing the pairs.

    Before: Σ_{x, y, z} RegionVoxel(r, x, y, z) · InSphere(x, y, z, s)
    After:  RegionOverlap of the spheres of each s with the voxels of each r
    """
    if node.op != "sum" or node.choice or not c.spatial_atoms(node.event):
        return None
    if not isinstance(found := _factors(context, node.event, node.over), _Factors):
        return found
    private = found.regions.variables.difference(found.keys)
    of_voxel = [each for each in node.summands if each.times.variables & private or each.times is ONE]
    values = [each if each in of_voxel else Summand(each.power) for each in node.summands]
    if not all(each.times.variables <= found.regions.variables for each in values):
        return Declined("the summed term depends on both the voxel and the study")
    if found.inside:
        overlap, sums = _overlap(context, found, values, "sum")
    elif c.is_sure(found.regions) and all(each.times is ONE for each in values):
        overlap, count = _uncovered(context, found)
        sums = [count] * (1 + len(values))
    else:
        return Declined("only a count of the voxels outside the spheres can be had exactly by subtraction")
    scaled = tuple(
        Summand(each.power, total if each in of_voxel else product([total, each.times]))
        for each, total in zip(node.summands, sums[1:], strict=True)
    )
    return group_sum(
        context, Reduce("sum", c.both([c.Leaf(overlap), found.rest]), (*node.over, *sums), scaled)
    )


def reduce_overlaps(
    context: Context, cases: Sequence[c.Circuit], keys: Sequence[Var], times: Term, op: ReduceOp
) -> Table | None:
    """Reduces the spheres' value times a term of the voxel over the cases, and all variables but the keys."""
    tables = []
    for case in cases:
        found = _factors(context, case, ordered(case.variables.difference(keys)))
        if not (isinstance(found, _Factors) and found.inside and times.variables <= found.regions.variables):
            return None
        overlap, (_, value) = _overlap(context, found, [Summand(1, times)], op)
        body = conjoin([overlap, support(context, found.rest)])
        others = ordered(body.variables.difference(keys, [value]))
        tables.append(rows(context, body, columns := (*keys, value, *others)))
    together = union(tables, tables[0].types, distinct=False)
    reduced = Aggregate("sum" if op == "hazard" else op, (value,), REAL)
    return aggregated(context, Atom(together, columns), [*keys, reduced])


def _overlap(
    context: Context, found: _Factors, values: Sequence[Summand], op: ReduceOp
) -> tuple[Atom, list[Var]]:
    """The operator as an atom, and the variables for its number of voxels and its values."""
    numbers = [context.fresh(op, REAL) for _ in range(len(values) + 1)]
    voxels = terms(context, found.regions, [*found.near.point, *found.keys], values)
    spheres = atoms.named_spheres(context, found.near)
    overlap = RegionOverlap(spheres, voxels, len(found.keys), op, found.within, _wanted(context, found))
    return Atom(overlap, (*found.near.group, *found.keys, *numbers)), numbers


def _wanted(context: Context, found: _Factors) -> Table | None:
    """The only groups of spheres that matter, such as a topic's studies, if the other factors list them."""
    group = variables_of(found.near.group)
    named = conjoin(
        part
        for part in conjuncts(support(context, found.rest))
        if part.variables & group and part.variables.isdisjoint(found.keys) and not has_sphere(part)
    )
    is_alike = [term.type for term in found.near.group] == [each.type for each in found.near.spheres.group]
    is_listed = group and is_alike and group <= named.variables and is_safe(named)
    return rows(context, named, found.near.group) if is_listed else None


def _uncovered(context: Context, found: _Factors) -> tuple[Atom, Var]:
    """The number of voxels outside the spheres: the region's size, less the number inside."""
    overlap, _ = _overlap(context, found, [], "sum")
    group, count = ordered(variables_of(found.near.group)), context.fresh("count", REAL)
    sizes = group_sum(
        context, Reduce("sum", found.regions, ordered(found.regions.variables - set(found.keys)))
    )
    block = Block(context)
    pairs = conjoin([Atom(sizes, (*found.keys, count)), support(context, found.rest)])
    block.join(rows(context, pairs, columns := (*group, *found.keys, count)), columns)
    (covered,), _ = block.lookup(context.table(overlap.relation), overlap.args[:-1])
    block.keep(positive(left := real("-", count, real("coalesce", covered, ZERO))))
    return Atom(block.select([*columns[:-1], left], distinct=False), columns), count


def _factors(context: Context, event: c.Circuit, over: Sequence[Var]) -> _Factors | Declined | None:
    leaves, declined = [part for part in c.factors(event) if isinstance(part, c.Leaf)], None
    # Of two sets of spheres, the one whose group has fewer variables is better listed as regions.
    for leaf in sorted(leaves, key=lambda part: (isinstance(part.formula, Not), -len(part.variables))):
        near, inside = _literal(leaf)
        if near and not (near.is_moved or near.value or set(near.point).isdisjoint(over)):
            others = [other for other in c.factors(event) if other is not leaf]
            found = _around(context, near, inside, others, event.variables.difference(over))
            if isinstance(found, _Factors):
                return found
            declined = found
    return declined


def _around(
    context: Context, near: Near, inside: bool, others: list[c.Circuit], keep: frozenset[Var]
) -> _Factors | Declined:
    """Sort the other factors into those about the regions and the rest."""
    if not atoms.are_many(context, near.spheres):
        return atoms.FEW_SPHERES
    group, side = variables_of(near.group), [p for p in others if not p.variables.isdisjoint(near.point)]
    known = c.both(side).variables - group
    side += [part for part in others if part not in side and part.variables and part.variables <= known]
    rest = c.both(part for part in others if part not in side)
    side, within = _further_spheres(context, side, near) if inside else (side, ())
    formulas = [other.formula for other in side if isinstance(other, c.Leaf)]
    if atoms.few_voxels(context, formulas, near.point):
        return atoms.FEW_VOXELS
    if not any(atoms.confines(context, each, near.point) for each in formulas):
        if not inside:
            return Declined("the point may not be a voxel of the mask")
        side.append(c.Leaf(atoms.in_mask(context, near.point)))
    regions, outside = c.both(side), rest.variables | group | keep
    keys = ordered(regions.variables & outside)
    given = frozenset([*keys, *(term for term in near.group if inside and isinstance(term, Var))])
    is_bound = is_limited(context, regions) and outside <= gives(support(context, rest), given)
    if not is_bound or not group.isdisjoint(keys) or set(near.point) <= set(keys):
        return Declined("the voxels can't be listed apart from the study")
    if c.spatial_atoms(regions):  # Regions that are themselves spheres are listed as the rows of maps.
        listing = Reduce("sum", regions, ())
        if not (c.is_sure(regions) and isinstance(maps := voxel_map(context, listing), Table)):
            return Declined("the regions are themselves spheres that no kernel can list")
        regions = c.Leaf(Atom(rows(context, Atom(maps, listing.keep), listing.keep), listing.keep))
    return _Factors(near, inside, within, regions, keys, rest)


def _literal(part: c.Circuit) -> tuple[Near | None, bool]:
    match part:
        case c.Leaf(Not(body)):
            return near_of(body), False
    return near_of(part.formula) if isinstance(part, c.Leaf) else None, True


def _further_spheres(
    context: Context, parts: list[c.Circuit], first: Near
) -> tuple[list[c.Circuit], tuple[Neighbourhood, ...]]:
    """Take the same group's other plain spheres, such as its mirror image, out of the parts."""
    left, within = list[c.Circuit](), list[Neighbourhood]()
    for part in parts:
        near, inside = _literal(part)
        is_alike = near and (near.point, near.group) == (first.point, first.group)
        is_plain = near and not (near.spheres.weight or first.spheres.weight)
        if (
            near
            and is_alike
            and is_plain
            and (inside or not near.is_moved)
            and atoms.moves_exactly(context, near)
        ):
            within.append(
                Neighbourhood(atoms.named_spheres(context, near), tuple(range(len(near.group))), inside)
            )
            left += [c.Leaf(atoms.in_mask(context, near.atom.args[:3]))] * near.is_moved
        else:
            left.append(part)
    return left, tuple(within)
