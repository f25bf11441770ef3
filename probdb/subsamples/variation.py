"""Which tables and columns of a plan change from one subsample to the next."""

from collections.abc import Callable, Iterable
from typing import Any, TypeGuard

from probdb.logic.node import Node, per_node
from probdb.logic.terms import Aggregate, Call, Term
from probdb.plan.nodes import (
    Column,
    Estimate,
    FalseDiscovery,
    Fixpoint,
    Lineage,
    NearestJoin,
    Precise,
    RegionOverlap,
    Select,
    SpatialSemiJoin,
    Table,
    Total,
    Union,
    VoxelMap,
    Window,
    inputs,
    tables_in,
)
from probdb.subsamples.join_shape import is_joined_sum

DERIVED = "derived"

Summed = Total | Select  # a sum over the choice, or a sum over a join of such
Origin = str | None  # the measure that a column copies, DERIVED, or None if the studies don't affect it


def is_sampled(table: Table) -> bool:
    return isinstance(table, Total) and table.choice is not None


@per_node
def varies(table: Table) -> bool:
    return is_sampled(table) or any(map(varies, inputs(table)))


def has_fixed_terms(table: Table) -> TypeGuard[Summed]:
    """Whether it only weights terms that are the same in every subsample."""
    if isinstance(table, Select):
        return is_joined_sum(table) and all(map(has_fixed_terms, inputs(table)))
    return is_sampled(table) and not any(map(varies, inputs(table)))


def varying_tables(root: Table) -> list[Table]:
    """Each after those that it reads, from the sums of fixed terms up."""
    varying = {table for table in tables_in(root) if varies(table)}  # bottom up, so that none recurses far
    return [
        table for table in tables_in(root, into=lambda each: not has_fixed_terms(each)) if table in varying
    ]


def with_inputs(node: Any, change: Callable[[Table], Table]) -> Any:
    """The node with each table that it reads changed."""

    def changed(child: Node) -> Node:
        if isinstance(child, Table):
            return change(child)
        return child if isinstance(child, Term) else child.with_children(changed)

    return node.with_children(changed)


def origins(root: Table) -> tuple[Origin, ...]:
    found: dict[Table, tuple[Origin, ...]] = {}

    def known(table: Table) -> tuple[Origin, ...]:
        return found.get(table, (None,) * len(table.types))

    for table in varying_tables(root):
        found[table] = _origins(table, known)
    return known(root)


def _origins(table: Table, known: Callable[[Table], tuple[Origin, ...]]) -> tuple[Origin, ...]:
    def padded(keys: Iterable[Origin]) -> tuple[Origin, ...]:
        return (*keys, *[DERIVED] * len(table.types))[: len(table.types)]

    match table:
        case Estimate():
            return (*known(table.sources[0].table)[: -len(table.measures)], *table.measures)
        case Select():
            return tuple(_of_term(output, table, known) for output in table.outputs)
        case Union(parts):
            return _merged(map(known, parts))
        case FalseDiscovery(inner) | Window(inner) | SpatialSemiJoin(inner):
            return padded(known(inner))
        case Total(terms, picks, keys):
            return padded(
                [*[None] * (3 if isinstance(table, VoxelMap) else 0), *known(terms)[picks : picks + keys]]
            )
        case RegionOverlap(balls, voxels, keys):
            return padded([*known(balls.centres)[: balls.keys], *known(voxels)[3 : 3 + keys]])
        case NearestJoin(balls, points):
            return padded([*known(balls.centres)[: balls.keys], *known(points)[3:]])
        case Lineage() | Precise():
            return padded([None] * (len(table.types) - 2))
    assert isinstance(table, Fixpoint)
    relation = next(relation for relation in table.relations if relation.name == table.name)
    return _merged(map(known, (relation.base, *relation.steps)))


def _of_term(term: Term, select: Select, known: Callable[[Table], tuple[Origin, ...]]) -> Origin:
    match term:
        case Column(at, index):
            source = select.sources[at]
            may_vanish = source.join == "left" and varies(source.table)
            return DERIVED if may_vanish else known(source.table)[index]
        case Call("cast", (inner,)):
            return _of_term(inner, select, known)
        case Call(_, args):
            return DERIVED if any(_of_term(arg, select, known) for arg in args) else None
    return DERIVED if isinstance(term, Aggregate) else None


def _merged(parts: Iterable[tuple[Origin, ...]]) -> tuple[Origin, ...]:
    return tuple(column[0] if len(set(column)) == 1 else DERIVED for column in zip(*parts, strict=True))
