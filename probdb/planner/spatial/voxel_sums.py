"""Sums over owners at each voxel, without making the pairs.

The summand is expanded on each literal that depends on the voxel. Each case is then a product of a
part for the voxel alone, a part for the owner alone, and balls that do or don't hold the voxel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from probdb.logic.formulas import And, Atom, Formula, Not, Or, gives, ordered
from probdb.logic.node import Node, walk
from probdb.logic.terms import REAL, Aggregate, Var
from probdb.plan.nodes import GroupSum, Neighbourhood, Table, VoxelSum, VoxelSummary
from probdb.plan.scalars import ONE, ZERO
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, is_random
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import union
from probdb.planner.lower.lowering import Summand, is_limited, support
from probdb.planner.lower.totals import terms
from probdb.planner.spatial.balls import (
    Near,
    confines,
    few_voxels,
    in_mask,
    is_whole_mask,
    moves_exactly,
    near_of,
)
from probdb.planner.spatial.spreads import balls_of, fits_kernel

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

_MOST_CASES = 16


@dataclass(frozen=True)
class _Case:
    covers: tuple[tuple[Near, bool], ...]
    at_voxel: tuple[c.Circuit, ...]
    rest: c.Circuit

    @property
    def conditions(self) -> list[Formula]:
        """What is sure of the voxel."""
        return [part.formula for part in self.at_voxel if isinstance(part, c.Leaf) and c.is_sure(part)]


def voxel_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
    fold: Literal["sum", "median", "std"] = "sum",
) -> Table | None:
    """As `plain_total`; or None if the sum does not have that shape."""
    nears = (near_of(node) for node in walk(circuit, into=lambda node: not isinstance(node, Atom)))
    kept = ordered(circuit.variables.difference(summed))
    point = next(
        (n.point for n in nears if n and set(n.point) <= set(kept) and fits_kernel(planner, n.spread)), None
    )
    if point is None or any(not each.times.variables.isdisjoint(point) for each in summands):
        return None
    if all(summand.power == 1 for summand in summands):
        circuit, summed = _one_sum(circuit, tuple(summed), point)
    cases = _cases(planner, _Case((), (), circuit), point, frozenset(summed))
    if cases is None or len(cases) > _MOST_CASES:
        return None
    if cases and all(few_voxels(planner, case.conditions, point) for case in cases):
        return None
    if fold != "sum" and [[holds for _, holds in case.covers] for case in cases] != [[True]]:
        return None
    weighted = any(is_random(near.atom) for case in cases for near, _ in case.covers)
    powers = dict.fromkeys(summand.power for summand in summands) if weighted else [None]
    is_sure = all(c.is_sure(part) for case in cases for part in case.at_voxel)
    # The square of a sum of cases is the sum of their squares only if they exclude each other.
    if len(cases) > 1 and (weighted or not is_sure) and any(summand.power > 1 for summand in summands):
        return None
    parts = []
    for case in cases:
        for power in powers:
            table = _case_total(planner, case, point, kept, summed, summands, choice, power, fold)
            if table is None:
                return None
            parts.append(table)
    return added_tables(planner, parts, kept, len(summands))


def added_tables(planner: "Planner", parts: Sequence[Table], kept: tuple[Var, ...], numbers: int) -> Table:
    """Tables of the same keys and numbers as one, with each number's sum."""
    together = union(parts, (*(variable.type for variable in kept), *[REAL] * numbers), distinct=False)
    if len(parts) < 2:
        return together
    block = Block(planner)
    values = tuple(planner.fresh("sum", REAL) for _ in range(numbers))
    block.join(together, (*kept, *values))
    return block.select(
        [*kept, *(Aggregate("sum", (value,), REAL) for value in values)], group=kept, distinct=False
    )


def _one_sum(
    circuit: c.Circuit, summed: tuple[Var, ...], point: tuple[Var, ...]
) -> tuple[c.Circuit, tuple[Var, ...]]:
    """A choice within the summand, such as of a table within a study, joins the outer sum."""
    for part in c.factors(circuit):
        if not (isinstance(part, c.Choose) and part.otherwise is c.ZERO and part.variables & set(point)):
            continue
        is_uniform = isinstance(part.atom.relation, Coin) and part.atom.relation.uniform
        if circuit.variables.isdisjoint(part.bound) and not is_uniform:
            others = [other for other in c.factors(circuit) if other is not part]
            return _one_sum(c.both([*others, part.picked, c.Leaf(part.atom)]), summed + part.bound, point)
    return circuit, summed


def _cases(
    planner: "Planner", case: _Case, point: tuple[Var, ...], summed: frozenset[Var]
) -> list[_Case] | None:
    apart = [
        part
        for part in c.factors(case.rest)
        if part.variables.isdisjoint(summed) and part.variables & set(point)
        if not (isinstance(part, c.Leaf) and _is_cover(planner, near_of(part.formula), point, summed))
    ]
    rest = c.both(part for part in c.factors(case.rest) if part not in apart)
    case = _Case(case.covers, (*case.at_voxel, *apart), rest)
    if rest is c.ZERO or any(c.complement(part) in case.at_voxel for part in case.at_voxel):
        return []
    if rest.variables.isdisjoint(point):
        return [case]
    literal = next(_literals(rest, frozenset(point)))
    if literal is None or len(case.covers) + len(case.at_voxel) > _MOST_CASES:
        return None
    near = near_of(literal)
    outcomes: list[tuple[bool, _Case]]
    is_cover = _is_cover(planner, near, point, summed)
    if literal.variables.isdisjoint(summed) and not is_cover:
        leaves = ((True, c.Leaf(literal)), (False, c.complement(c.Leaf(literal))))
        outcomes = [(holds, replace(case, at_voxel=(*case.at_voxel, leaf))) for holds, leaf in leaves]
    elif near and is_cover:
        image = [c.Leaf(in_mask(planner, near.atom.args[:3]))] if near.is_moved else []
        outcomes = [
            (holds, _Case((*case.covers, (near, holds)), (*case.at_voxel, *image), rest))
            for holds in (True, False)
        ]
        outcomes += [(False, replace(case, at_voxel=(*case.at_voxel, c.complement(leaf)))) for leaf in image]
    else:
        return None
    found = []
    for holds, outcome in outcomes:
        more = _cases(planner, replace(outcome, rest=c.assuming(rest, literal, holds)), point, summed)
        if more is None:
            return None
        found += more
    return found


def _is_cover(planner: "Planner", near: Near | None, point: tuple[Var, ...], summed: frozenset[Var]) -> bool:
    """Few balls that no term picks, such as those of some seeds, are a mere condition on the voxel."""
    if near is None or near.point != point or near.value or not moves_exactly(planner, near):
        return False
    return not near.atom.variables.isdisjoint(summed) or fits_kernel(planner, near.spread)


def _literals(node: Node, point: frozenset[Var]) -> Iterator[Formula | None]:
    """The leaves that depend on the voxel, and None for a part that does but can't be taken apart."""
    if isinstance(node, c.Circuit | Formula) and not node.variables.isdisjoint(point):
        if isinstance(node, c.Leaf | c.Complement | c.Both | c.Either | c.Branch | And | Or | Not):
            for child in node.children():
                yield from _literals(child, point)
        else:
            yield node if isinstance(node, Formula) else None


def _case_total(
    planner: "Planner",
    case: _Case,
    point: tuple[Var, ...],
    kept: tuple[Var, ...],
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
    power: int | None,
    fold: Literal["sum", "median", "std"],
) -> Table | None:
    """With a `power`, the other summands are 0 here."""
    on_mask = any(holds and not near.is_moved for near, holds in case.covers)
    if case.covers and not (on_mask or any(confines(planner, formula, point) for formula in case.conditions)):
        return None
    rest = case.rest
    for near, holds in case.covers:
        if holds and not all(term.variables <= gives(support(planner, rest)) for term in near.owner):
            listed = planner.rows(near.spread.centres, near.spread.owners)
            rest = c.both([rest, c.Leaf(Atom(listed, near.owner))])
    owners_at = [term for near, _ in case.covers for term in near.owner]
    needed = [*summed, *owners_at, *(summand.times for summand in summands)]
    if not is_limited(planner, rest) or not all(term.variables <= rest.variables for term in needed):
        return None
    keys = ordered(rest.variables.difference(summed))
    picks = list(dict.fromkeys([*(summed if choice else ()), *owners_at]))
    covers = tuple(
        Neighbourhood(balls_of(planner, near.spread), tuple(map(picks.index, near.owner)), holds)
        for near, holds in case.covers
    )
    wanted = [summand for summand in summands if power in (None, summand.power)]
    # One map that is never 0 finds the rows more quickly, but of weighted balls it would be a further map.
    sparse = all(each.times is ONE for each in wanted) or any(near.spread.weight for near, _ in case.covers)
    common = terms(planner, rest, [*picks, *keys], wanted), len(picks), len(keys), choice
    total: Table = GroupSum(*common)
    if covers:
        total = (
            VoxelSum(*common, covers, power or 1, sparse)
            if fold == "sum"
            else VoxelSummary(*common, covers, fold)
        )
    sums = {summand: planner.fresh("sum", REAL) for summand in wanted}
    joined = c.Leaf(Atom(total, (*(point if covers else ()), *keys, *sums.values())))
    others = [
        part
        for part in case.at_voxel
        if not (covers and isinstance(part, c.Leaf) and is_whole_mask(planner, part.formula, point))
    ]
    whole = c.both([joined, *others])
    if not gives(support(planner, whole)).issuperset(kept):
        return None
    scaled = [Summand(each.power, sums[each]) if each in sums else Summand(1, ZERO) for each in summands]
    return terms(planner, whole, kept, scaled)
