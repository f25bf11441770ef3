"""Finds aggregates over many maps that can be taken on the maps themselves, and not on their rows.

Fifty topics' maps are 11 million rows, which take longer to join and group than the maps take to compute.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from probdb.engine.runner import Runner
from probdb.logic.graphs import sharing
from probdb.logic.node import per_node, walk
from probdb.logic.terms import REAL, Aggregate, Call, Term
from probdb.plan.nodes import Column, Select, Table, VoxelSum, tables_in
from probdb.plan.operators import operands, operator_of
from probdb.plan.properties import columns_in, columns_of, is_grouped, rewritten
from probdb.plan.scalars import may_fail

if TYPE_CHECKING:
    import pyarrow as pa


class Side(NamedTuple):
    """What a `Select` says of the maps' keys alone, or of their voxels alone."""

    columns: Sequence[Column]  # the maps' own
    joined: Sequence[int]  # the other sources
    where: Sequence[Term]
    group: Sequence[Term]
    operands: Sequence[Term]  # of the arithmetic on the maps' values


class Folding(NamedTuple):
    select: Select
    total: VoxelSum
    values: Sequence[Column]
    where: Sequence[Term]  # on the values
    keys: Side
    voxels: Side


def folded_total(table: Table) -> VoxelSum | None:
    """The maps, if the table groups arithmetic on them by what it knows of their keys and their voxels."""
    folding = _folding(table) if isinstance(table, Select) and table.group else None
    return folding.total if folding else None


def fold(select: Select, total: VoxelSum, runner: Runner) -> "pa.Table":
    from probdb.engine.operators.folding import folded

    folding = _folding(select)
    assert folding and folding.total is total
    return folded(folding, runner)


@per_node
def _folding(grouping: Select) -> Folding | None:
    select = _with_its_join(grouping)
    tables = [source.table for source in select.sources]
    total = next((each for each in tables if isinstance(each, VoxelSum) and each.keys), None)
    if total is None or select.distinct or any(source.join != "inner" for source in select.sources):
        return None
    at = tables.index(total)
    aggregates = [output for output in select.outputs if output not in select.group]
    if not all(map(_is_foldable, aggregates)) or total in tables_in(*tables[:at], *tables[at + 1 :]):
        return None
    own = columns_of(total, at)
    point, keys, values = own[:3], own[3 : 3 + total.keys], own[3 + total.keys :]
    of_voxels = _linked_to_voxel(select, point)
    of_keys = [source for source in range(len(tables)) if source != at and source not in of_voxels]
    by_key, by_voxel = (
        frozenset(columns).union(*(columns_of(tables[source], source) for source in joined))
        for columns, joined in ((keys, of_keys), (point, of_voxels))
    )

    def has_one_side(term: Term) -> bool:
        """A side is evaluated even where a map has no row, so nothing in it may be an error there."""
        return (columns_in(term) <= by_key or columns_in(term) <= by_voxel) and not may_fail(term)

    mixed = [condition for condition in select.where if not has_one_side(condition)]
    arithmetic = [*mixed, *(arg for each in aggregates for arg in each.children() if isinstance(arg, Term))]
    parts = [part for term in arithmetic for part in operands(term, has_one_side) if part not in values]
    is_row_by_row = set(point) <= set(select.group) and any(columns_in(t) & by_key for t in select.group)
    if is_row_by_row or not all(map(has_one_side, [*parts, *select.group])):
        return None
    extremes = [
        each for each in aggregates if isinstance(each, Aggregate) and each.function in ("min", "max")
    ]
    calls = (node for node in walk(*mixed, *extremes) if isinstance(node, Call))
    if any(not operator_of(call).same_rounding and not has_one_side(call) for call in calls):
        return None  # The last bit counts, as where another rule looks for the row that has the extreme.
    sided = [condition for condition in select.where if condition not in mixed], select.group, parts

    def side(columns: Sequence[Column], joined: Sequence[int], of_key: bool) -> Side:
        kept = ([t for t in dict.fromkeys(terms) if (columns_in(t) <= by_key) == of_key] for terms in sided)
        return Side(columns, joined, *kept)

    return Folding(select, total, values, mixed, side(keys, of_keys, True), side(point, of_voxels, False))


def _with_its_join(select: Select) -> Select:
    inner = select.sources[0].table if len(select.sources) == 1 else None
    if not isinstance(inner, Select) or inner.distinct or is_grouped(inner):
        return select
    named = dict[Term, Term](zip(columns_of(inner), inner.outputs, strict=True))
    outputs, where, group = (
        rewritten(terms, named) for terms in (select.outputs, select.where, select.group)
    )
    return Select(inner.sources, outputs, (*inner.where, *where), group, select.distinct)


def _is_foldable(output: Term) -> bool:
    if not isinstance(output, Aggregate):
        return False
    if output.function == "count":
        return not output.args
    return output.function in ("sum", "mean", "min", "max") and output.args[0].type == REAL


def _linked_to_voxel(select: Select, point: Sequence[Column]) -> list[int]:
    """The other sources that equalities join to the voxel, directly or through each other."""
    at = point[0].source
    equalities = [
        columns_in(each) for each in select.where if isinstance(each, Call) and each.function == "=="
    ]
    links = [
        {each.source for each in columns if each.source != at or each in point} for columns in equalities
    ]
    linked, *_ = sharing([{at}, *links], lambda sources: sources)
    return sorted(set[int]().union(*linked) - {at})
