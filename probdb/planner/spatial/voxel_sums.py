"""Sums over studies at each voxel, without listing every voxel with every study.

The summand is split into cases on each literal that depends on the voxel. Each case is then a product of a
factor for the voxel alone, a factor for the study alone, and spheres that do or don't contain the voxel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from probdb.logic.formulas import And, Atom, Formula, Not, Or, gives, ordered
from probdb.logic.node import Node
from probdb.logic.spelling import spell
from probdb.logic.terms import REAL, Aggregate, Var
from probdb.plan.nodes import GroupSum, Neighbourhood, Table, VoxelSum, VoxelSummary
from probdb.plan.scalars import ONE, ZERO
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import is_random
from probdb.planner.lower.block import selected
from probdb.planner.lower.joins import rows, union
from probdb.planner.lower.probabilities import is_limited, support, terms
from probdb.planner.lower.subjects import Reduce, Summand
from probdb.planner.spatial import atoms
from probdb.planner.spatial.atoms import Near, are_many, near_of, nears_in

_MOST_CASES = 16
_TOO_MANY_CASES = Declined(f"its unions and negations make more than {_MOST_CASES} cases")


@dataclass(frozen=True)
class _Case:
    spheres: tuple[tuple[Near, bool], ...]  # each with whether it contains the voxel
    at_voxel: tuple[c.Circuit, ...]
    rest: c.Circuit

    @property
    def conditions(self) -> list[Formula]:
        """The deterministic conditions on the voxel."""
        return [part.formula for part in self.at_voxel if isinstance(part, c.Leaf) and c.is_sure(part)]


def voxel_map(context: Context, node: Reduce) -> Table | Declined | None:
    """A kernel sums over the studies at each voxel, without listing the pairs.

    Before: Σ_s Topic(s) · InSphere(x, y, z, s)
    After:  VoxelSum of the terms Topic(s), each within the spheres of s
    """
    return reduce_at_voxels(context, node) if node.op == "sum" else None


def reduce_at_voxels(context: Context, node: Reduce) -> Table | Declined | None:
    """The map of a sum, or of a median or a standard deviation whose weights are all in its spheres."""
    if not (point := kept_voxel(context, node)):
        return atoms.FEW_SPHERES if any(_maps(node)) else None
    if any(not each.times.variables.isdisjoint(point) for each in node.summands):
        return Declined("the summed term depends on the voxel's coordinates")
    cases = _cases(context, _Case((), (), node.event), point, frozenset(node.over))
    if isinstance(cases, Declined):
        return cases
    if cases and all(atoms.few_voxels(context, case.conditions, point) for case in cases):
        return atoms.FEW_VOXELS
    if node.op != "sum" and [[inside for _, inside in case.spheres] for case in cases] != [[True]]:
        return Declined(f"a {node.op} can be taken within only one set of spheres")
    is_weighted = any(is_random(near.atom) for case in cases for near, _ in case.spheres)
    is_sure = not is_weighted and all(c.is_sure(part) for case in cases for part in case.at_voxel)
    if len(cases) > 1 and not is_sure and any(summand.power > 1 for summand in node.summands):
        return Declined("it sums the squares of several cases that don't exclude each other")
    powers = dict.fromkeys(summand.power for summand in node.summands) if is_weighted else [None]
    tables = []
    for case in cases:
        for power in powers:
            if isinstance(table := _case_table(context, node, case, point, power), Declined):
                return table
            tables.append(table)
    return added_tables(context, tables, node)


def kept_voxel(context: Context, node: Reduce) -> tuple[Var, ...] | None:
    """The coordinates of the voxel, if the result is a map of many spheres."""
    return next((near.point for near in _maps(node) if are_many(context, near.spheres)), None)


def _maps(node: Reduce) -> Iterator[Near]:
    return (near for near in nears_in(c.spatial_atoms(node.event)) if set(near.point) <= set(node.keep))


def added_tables(context: Context, parts: Sequence[Table], node: Reduce) -> Table:
    """Add up tables that each have the columns of the node's result."""
    values = [context.fresh("sum", REAL) for _ in node.summands]
    together = union(parts, tuple(variable.type for variable in (*node.keep, *values)), distinct=False)
    if len(parts) < 2:
        return together
    sums = (Aggregate("sum", (value,), REAL) for value in values)
    return selected(context, together, [*node.keep, *values], [*node.keep, *sums], group=node.keep)


def _cases(
    context: Context, case: _Case, point: tuple[Var, ...], over: frozenset[Var]
) -> list[_Case] | Declined:
    """Split the case until its `rest` no longer depends on the voxel."""
    apart = [
        part
        for part in c.factors(case.rest)
        if part.variables.isdisjoint(over) and part.variables & set(point)
        if not (isinstance(part, c.Leaf) and _for_kernel(context, part.formula, point, over))
    ]
    rest = c.both(part for part in c.factors(case.rest) if part not in apart)
    case = _Case(case.spheres, (*case.at_voxel, *apart), rest)
    if rest is c.ZERO or any(c.complement(part) in case.at_voxel for part in case.at_voxel):
        return []
    if rest.variables.isdisjoint(point):
        return [case]
    if len(case.spheres) + len(case.at_voxel) > _MOST_CASES:
        return _TOO_MANY_CASES
    literal = next(_literals(rest, frozenset(point)))
    if not isinstance(literal, Formula):
        return Declined("an inner sum or noisy-or depends on both the voxel and the study")
    if near := _for_kernel(context, literal, point, over):
        # A mirrored or shifted voxel may fall outside the mask, where no sphere contains it.
        image = [c.Leaf(atoms.in_mask(context, near.atom.args[:3]))] if near.is_moved else []
        at_voxel = (*case.at_voxel, *image)
        outcomes = [(holds, _Case((*case.spheres, (near, holds)), at_voxel, rest)) for holds in (True, False)]
        outcomes += [(False, replace(case, at_voxel=(*case.at_voxel, c.complement(leaf)))) for leaf in image]
    elif literal.variables.isdisjoint(over):
        leaves = ((True, c.Leaf(literal)), (False, c.complement(c.Leaf(literal))))
        outcomes = [(holds, replace(case, at_voxel=(*case.at_voxel, leaf))) for holds, leaf in leaves]
    else:
        return Declined(
            f"{spell(literal, context.sphere_names)} depends on both the voxel and what is summed"
        )
    found = []
    for holds, outcome in outcomes:
        more = _cases(context, replace(outcome, rest=c.assuming(rest, literal, holds)), point, over)
        if isinstance(more, Declined):
            return more
        found += more
    return found if len(found) <= _MOST_CASES else _TOO_MANY_CASES


def _for_kernel(
    context: Context, literal: Formula, point: tuple[Var, ...], over: frozenset[Var]
) -> Near | None:
    """A few spheres that don't depend on the study, such as seeds, become a SQL filter instead."""
    near = near_of(literal)
    if near is None or near.point != point or near.value or not atoms.moves_exactly(context, near):
        return None
    return near if not literal.variables.isdisjoint(over) or are_many(context, near.spheres) else None


def _literals(node: Node, point: frozenset[Var]) -> Iterator[Formula | c.Circuit]:
    """The leaves that depend on the voxel, and any such part that can't be split into cases."""
    if isinstance(node, c.Circuit | Formula) and not node.variables.isdisjoint(point):
        if isinstance(node, c.Leaf | c.Complement | c.Both | c.Either | c.Branch | And | Or | Not):
            for child in node.children():
                yield from _literals(child, point)
        else:
            yield node


def _case_table(
    context: Context, node: Reduce, case: _Case, point: tuple[Var, ...], power: int | None
) -> Table | Declined:
    """One case's share of the result. Given a `power`, the summands of other powers are 0 here."""
    on_mask = any(inside and not near.is_moved for near, inside in case.spheres)
    if case.spheres and not (
        on_mask or any(atoms.confines(context, each, point) for each in case.conditions)
    ):
        return Declined("the point may not be a voxel of the mask")
    rest = case.rest
    for near, inside in case.spheres:
        if inside and not all(term.variables <= gives(support(context, rest)) for term in near.group):
            rest = c.both(
                [rest, c.Leaf(Atom(rows(context, near.spheres.centres, near.spheres.group), near.group))]
            )
    groups = [term for near, _ in case.spheres for term in near.group]
    needed = [*node.over, *groups, *(summand.times for summand in node.summands)]
    if not is_limited(context, rest) or not all(term.variables <= rest.variables for term in needed):
        return Declined("the terms can't be listed apart from the voxel")
    keys = ordered(rest.variables.difference(node.over))
    picks = list(dict.fromkeys([*(node.over if node.choice else ()), *groups]))
    neighbourhoods = tuple(
        Neighbourhood(atoms.named_spheres(context, near), tuple(map(picks.index, near.group)), inside)
        for near, inside in case.spheres
    )
    wanted = [summand for summand in node.summands if power in (None, summand.power)]
    common = terms(context, rest, [*picks, *keys], wanted), len(picks), len(keys), node.choice
    total: Table = GroupSum(*common)
    if node.op == "median" or node.op == "std":
        total = VoxelSummary(*common, neighbourhoods, node.op)
    elif neighbourhoods:
        # Keeping the rows whose sums are 0 is cheap for plain spheres, but would cost weighted ones a map.
        sparse = all(each.times is ONE for each in wanted) or any(n.spheres.weight for n in neighbourhoods)
        total = VoxelSum(*common, neighbourhoods, power or 1, sparse)
    sums = {summand: context.fresh("sum", REAL) for summand in wanted}
    others = [
        part
        for part in case.at_voxel
        if not (
            neighbourhoods and isinstance(part, c.Leaf) and atoms.is_whole_mask(context, part.formula, point)
        )
    ]
    whole = c.both(
        [c.Leaf(Atom(total, (*(point if neighbourhoods else ()), *keys, *sums.values()))), *others]
    )
    if not gives(support(context, whole)).issuperset(node.keep):
        return Declined("one of its cases does not limit the voxel or a key")
    scaled = [Summand(each.power, sums[each]) if each in sums else Summand(1, ZERO) for each in node.summands]
    return terms(context, whole, node.keep, scaled)
