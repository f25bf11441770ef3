"""Which tables of a plan are a sum over a join of totals, and what the parts of one are."""

from collections.abc import Iterable

from probdb.logic.node import walk
from probdb.logic.terms import REAL, Aggregate, Const, Term
from probdb.plan.nodes import Column, Select, Total, VoxelMap
from probdb.plan.operators import operands
from probdb.plan.properties import columns_of


def is_joined_sum(select: Select) -> bool:
    """Whether it joins totals on their keys, and adds up arithmetic on their values by key or voxel."""
    totals = totals_of(select)
    if not (select.group and len(totals) == len(select.sources)):
        return False
    summands, axes = summands_of(select), set(voxel_columns(select))
    values = {column for at in range(len(totals)) for column in value_columns(select, at)}
    sums = (Aggregate("sum", (summand,), REAL) for summand in summands)
    return (
        bool(summands)
        and select.outputs == (*select.group, *sums)
        and len(axes) <= 3
        and axes <= set(select.group) <= _columns_in(select.group) - values
        and _columns_in(select.where).isdisjoint(axes | values)
        and all(
            isinstance(leaf, Const) and isinstance(leaf.value, float) for leaf in operands_of(select) - values
        )
    )


def totals_of(select: Select) -> list[Total]:
    inner = (source.table for source in select.sources if source.join == "inner" and not source.on)
    return [table for table in inner if isinstance(table, Total)]


def summands_of(select: Select) -> list[Term]:
    return [arg for output in select.outputs if isinstance(output, Aggregate) for arg in output.args]


def voxel_columns(select: Select) -> list[Term]:
    maps = (at for at, total in enumerate(totals_of(select)) if isinstance(total, VoxelMap))
    return [Column(at, axis, REAL) for at in maps for axis in range(3)]


def value_columns(select: Select, at: int) -> tuple[Term, ...]:
    total = totals_of(select)[at]
    return columns_of(total, at)[3 * isinstance(total, VoxelMap) + total.keys :]


def operands_of(select: Select) -> set[Term]:
    """What is left of the summands when their arithmetic is taken apart."""
    return {leaf for summand in summands_of(select) for leaf in operands(summand, lambda _: False)}


def _columns_in(terms: Iterable[Term]) -> set[Term]:
    return {node for node in walk(*terms) if isinstance(node, Column)}
