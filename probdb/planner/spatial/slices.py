"""A coin over voxels and owners that is read at only a few voxels gets a table of just those.

Before: Seed(x, y, z) & Near(x, y, z, s)
After:  Seed(x, y, z) & NearAtSeeds(x, y, z, s)

This follows the lifted rules, as the two relations have the same coins and so are not independent.
The probabilities at the other voxels are still checked.
"""

import math
from dataclasses import replace
from itertools import product, starmap
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Formula, conjoin
from probdb.logic.node import Node
from probdb.logic.terms import REAL, Call, Const, Term, cast, const
from probdb.plan.nodes import DISTANCE, Check, Neighbourhood, Select, Source, Table, Values, VoxelSum
from probdb.plan.scalars import ONE
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin
from probdb.planner.optimize.distance import OPERATIONS
from probdb.planner.spatial.balls import few_voxels
from probdb.planner.spatial.spreads import Spread, balls_of
from probdb.planner.spatial.weighted_sums import has_pairs

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def sliced(planner: "Planner", circuit: c.Circuit) -> c.Circuit:
    coins: dict[tuple[Coin, Node], Coin] = {}

    def visit(node: Node, beside: tuple[Formula, ...]) -> Node:
        """`beside` has the literals that hold wherever the node matters."""
        if isinstance(node, Atom):
            return _at_few_voxels(planner, node, beside, coins)
        if not isinstance(node, c.Circuit | Formula):
            return node
        if isinstance(node, c.Both):
            beside = (*beside, *(part.formula for part in node.parts if isinstance(part, c.Leaf)))
        bound = getattr(node, "bound", ())
        return node.with_children(
            lambda child: visit(child, tuple(each for each in beside if each.variables.isdisjoint(bound)))
        )

    found = visit(circuit, ()) if has_pairs(circuit) else circuit
    assert isinstance(found, c.Circuit)
    return found


def _at_few_voxels(
    planner: "Planner", atom: Atom, beside: tuple[Formula, ...], coins: dict[tuple[Coin, Node], Coin]
) -> Atom:
    coin = atom.relation
    if not (isinstance(coin, Coin) and coin.is_spread):
        return atom
    point = tuple(cast(axis, REAL) for axis in atom.args[:3])
    given = few_voxels(planner, beside, point)
    if given is None:
        return atom
    voxels = planner.rows(given, point)
    if (coin, voxels) not in coins:
        statements = planner.statements(coin)
        (rule,), head = statements.rules, statements.head or ()
        narrowed = replace(rule, body=conjoin([rule.body, Atom(voxels, head[:3])]))
        coins[coin, voxels] = Coin(planner.fresh(coin.name, REAL).name)
        planner.declare(coins[coin, voxels], replace(statements, rules=(narrowed,)))
        if coin.spread and not _is_surely_sound(coin.spread):
            subject = f"the numbers of {statements.relation.name} are from 0 to 1 at every voxel"
            planner.checks.append(Check(_no_rows_of_map(planner, coin.spread), subject, "", None, rule.span))
    return Atom(coins[coin, voxels], atom.args)


def is_left_to_kernel(check: Check) -> bool:
    """Such a check has no message, as the kernel raises its own."""
    return not check.message


def _no_rows_of_map(planner: "Planner", spread: Spread) -> Table:
    """A kernel checks the probabilities of all its balls, even for a map of no terms."""
    owners = tuple(owner.type for owner in spread.owners)
    cover = Neighbourhood(balls_of(planner, spread), tuple(range(len(owners))))
    return Select(
        (Source(VoxelSum(Values((), (*owners, REAL)), len(owners), 0, neighbourhoods=(cover,))),),
        (const(""),),
    )


def _is_surely_sound(spread: Spread) -> bool:
    """So it is for the usual Gaussian, whose seeds then need no kernel."""
    if spread.one_value_of or spread.combine == "sum" or not isinstance(spread.radius, Const):
        return False
    try:
        low, high = _range(spread.weight or ONE, float(spread.radius.value))
    except (ArithmeticError, ValueError):
        return False
    return low >= 0 and high <= 1


def _range(term: Term, radius: float) -> tuple[float, float]:
    """Within a ball, by interval arithmetic. An operation is monotone while no operand changes its sign."""
    if term is DISTANCE:
        ends = [0, radius]
    elif isinstance(term, Const) and isinstance(term.value, int | float):
        ends = [term.value]
    elif isinstance(term, Call) and term.function in OPERATIONS:
        ranges = [_range(arg, radius) for arg in term.args]
        if any(low < 0 < high for low, high in ranges) or (term.function == "**" and ranges[0][0] < 0):
            raise ValueError
        ends = list(starmap(OPERATIONS[term.function], product(*ranges)))
    else:
        raise ValueError
    if not all(map(math.isfinite, ends)):
        raise ValueError
    return min(ends), max(ends)
