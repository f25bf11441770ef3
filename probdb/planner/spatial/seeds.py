"""A relation over voxels and studies that is read at only a few voxels gets a table of just those."""

import math
from dataclasses import replace
from itertools import product, starmap

from probdb.logic.formulas import Atom, Formula, conjoin
from probdb.logic.node import Node
from probdb.logic.terms import BOOL, REAL, Call, Const, Term, cast, const
from probdb.plan.nodes import DISTANCE, KernelCheck, Neighbourhood, Select, Source, Table, Values, VoxelSum
from probdb.plan.operators import operator_of
from probdb.plan.scalars import ONE
from probdb.planner.context import Context, Declined, remembered
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, is_spatial
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.coin_tables import declare
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import Conjunction
from probdb.planner.spatial.atoms import few_voxels, planned_spheres
from probdb.planner.spheres import InSphere, SphereSet

_MANY_VOXELS = Declined("it is read at more than a few voxels")


def aggregate_at_seeds(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """An aggregate for each voxel and study is computed only at the few voxels where it is read.

    Before: Seed(x, y, z) & Density(x, y, z, s, m)
    After:  Seed(x, y, z) & DensityAtSeeds(x, y, z, s, m)
    """
    declined = None
    for part in node.parts:
        match part:
            case Atom(InSphere(head=head, aggregation=(body, number)), args):
                if seeds := _seeds(context, part, (*node.outside, *node.parts)):
                    table = aggregated(context, conjoin([body, Atom(seeds, head[:3])]), [*head[:-1], number])
                    return [Atom(table, args) if other is part else other for other in node.parts]
                declined = _MANY_VOXELS
    return declined


def coins_at_seeds(context: Context, circuit: c.Circuit) -> Node | Declined | None:
    """A coin for each voxel and study is computed only at the few voxels where it is read.

    Before: Seed(x, y, z) · Near(x, y, z, s)
    After:  Seed(x, y, z) · NearAtSeeds(x, y, z, s)

    This must come after `lift`, as the two relations have the same coins and so are not independent.
    """

    def visit(node: Node, beside: tuple[Formula, ...]) -> Node:
        """`beside` has the literals that hold wherever the node matters."""
        if isinstance(node, Atom):
            if isinstance(coin := node.relation, Coin) and is_spatial(coin):
                seeds = _seeds(context, node, beside)
                return Atom(_restricted(context, coin, seeds), node.args) if seeds else node
            return node
        if not isinstance(node, c.Circuit | Formula):
            return node
        if isinstance(node, c.Both):
            beside = (*beside, *(part.formula for part in node.parts if isinstance(part, c.Leaf)))
        inner = tuple(each for each in beside if each.variables.isdisjoint(getattr(node, "bound", ())))
        return node.with_children(lambda child: visit(child, inner))

    if not any(isinstance(atom.relation, Coin) for atom in c.spatial_atoms(circuit)):
        return None
    return _MANY_VOXELS if (found := visit(circuit, ())) is circuit else found


def _seeds(context: Context, atom: Atom, beside: tuple[Formula, ...]) -> Table | None:
    point = tuple(cast(axis, REAL) for axis in atom.args[:3])
    given = few_voxels(context, beside, point)
    return rows(context, given, point) if given else None


@remembered
def _restricted(context: Context, coin: Coin, seeds: Table) -> Coin:
    statements = context.coins[coin]
    (rule,), head = statements.rules, statements.head or ()
    if coin.spheres and not _is_surely_probability(coin.spheres):
        # The other voxels must still be checked. A kernel does that even for a map of no terms.
        group = tuple(variable.type for variable in coin.spheres.group)
        neighbourhood = Neighbourhood(planned_spheres(context, coin.spheres), tuple(range(len(group))))
        empty = VoxelSum(Values((), (*group, REAL)), len(group), 0, neighbourhoods=(neighbourhood,))
        subject = f"the numbers of {statements.relation.name} are from 0 to 1 at every voxel"
        context.checks.append(
            KernelCheck(Select((Source(empty),), (const(""),)), subject, "", None, rule.span)
        )
    narrowed = replace(rule, body=conjoin([rule.body, Atom(seeds, head[:3])]))
    return declare(context, Coin(context.fresh(coin.name, REAL).name), replace(statements, rules=(narrowed,)))


def _is_surely_probability(spheres: SphereSet) -> bool:
    """Whether the weight provably lies in [0, 1], as the usual Gaussian does."""
    if spheres.one_value_of or spheres.combine == "sum" or not isinstance(spheres.radius, Const):
        return False
    try:
        low, high = _range(spheres.weight or ONE, float(spheres.radius.value))
    except (ArithmeticError, ValueError):
        return False
    return low >= 0 and high <= 1


def _range(term: Term, radius: float) -> tuple[float, float]:
    """Bounds within a sphere, by interval arithmetic. Operations are monotone while no sign changes."""
    if term is DISTANCE:
        ends = [0, radius]
    elif isinstance(term, Const) and isinstance(term.value, int | float):
        ends = [term.value]
    elif isinstance(term, Call) and term.type != BOOL and (function := operator_of(term).python):
        ranges = [_range(arg, radius) for arg in term.args]
        if any(low < 0 < high for low, high in ranges) or (term.function == "**" and ranges[0][0] < 0):
            raise ValueError
        ends = list(starmap(function, product(*ranges)))
    else:
        raise ValueError
    if not all(map(math.isfinite, ends)):
        raise ValueError
    return min(ends), max(ends)
