"""The rows and the voxels of an `ArraySelect`, read once through SQL and sorted by their labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.types import Ints
from probdb.engine.arithmetic import Nullable
from probdb.engine.runner import Runner
from probdb.logic.terms import BOOL, INT, REAL, Term
from probdb.plan.arrays import ALWAYS, MASK, VOXELS, Axis, substituted
from probdb.plan.nodes import Column, Select, Source, Table, tables_in
from probdb.plan.properties import columns_of
from probdb.voxels.geometry.mask import Mask


class TooManyRows(Exception):
    """A side has more rows than the caller allows."""


@dataclass(frozen=True, eq=False)
class Side:
    """Row r belongs to the group `groups[r]`. Group g has the tuple number `tuples[g]` of `labels`."""

    groups: Ints
    labels: Groups
    tuples: Ints
    operands: dict[Term, Any]  # an array or a `Nullable` each

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(self.tuples)

    def only(self, groups: Ints) -> "Side":
        """These groups, in this order."""
        starts, ends = np.searchsorted(self.groups, [groups, groups + 1])
        numbers = np.arange(len(groups)).repeat(sizes := ends - starts)
        rows = np.arange(len(numbers)) + (ends - sizes.cumsum())[numbers]
        return Side(numbers, self.labels, self.tuples[groups], self.at(rows))

    def at(self, rows: int | slice | Ints) -> dict[Term, Any]:
        return {
            term: Nullable(each.data[rows], each.known[rows]) if isinstance(each, Nullable) else each[rows]
            for term, each in self.operands.items()
        }

    def label_columns(self, groups: Ints | slice) -> list[pa.Array]:
        return self.labels.columns(self.tuples[groups])


class _WholeMask(Side):
    """Each voxel is a group, in the mask's order. So a map that has them all shares their coordinates."""

    def label_columns(self, groups: Ints | slice) -> list[pa.Array]:
        is_all = isinstance(groups, slice) and groups == slice(None)
        return list(self.labels.values) if is_all else super().label_columns(groups)


ONE_ROW = Side(np.zeros(1, np.int64), Groups(1, (), ()), np.zeros(1, np.int64), {})


def read_side(
    table: Table,
    side: int,
    labels: Sequence[Term],
    operands: Sequence[Term],
    runner: Runner,
    *,
    grouped: bool,
    limit: int | None,
) -> Side:
    """Unless `grouped`, each row is a group of its own. Integer operands are places in arrays."""
    moved = dict[Term, Term](zip(columns_of(table, side), columns_of(table), strict=True))
    outputs = substituted([*labels, *operands], moved) or columns_of(table)[:1]
    rows = runner.fetch(Select((Source(table),), outputs), limit)
    if len(rows) == limit:
        raise TooManyRows
    values = dict(zip(operands, map(_operand, operands, rows.columns[len(labels) :]), strict=False))
    distinct, numbers = group(rows.columns[: len(labels)], len(rows))
    # The order of SQL's rows must not change how a sum is rounded.
    order = np.lexsort((*(values[term] for term in operands if grouped and term.type == INT), numbers))
    in_order = Side(numbers, distinct, numbers, values).at(order)
    if grouped:
        return Side(numbers[order], distinct, np.arange(distinct.count), in_order)
    return Side(np.arange(len(rows)), distinct, numbers[order], in_order)


def whole_mask(mask: Mask, labels: Sequence[Term], operands: Sequence[Term]) -> Side | None:
    """Most maps need no SQL for their voxels, as they only read the mask's own columns."""
    own = dict[Term, Any](zip(columns_of(MASK, VOXELS), (*mask.coordinates, mask.numbers), strict=True))
    if list(labels) != list(own)[:3] or not own.keys() >= set(operands):
        return None
    points = Groups(mask.size, tuple(map(from_numpy, mask.coordinates)), (mask.numbers,) * 3)
    return _WholeMask(mask.numbers, points, mask.numbers, {term: own[term] for term in operands})


def one_row(
    table: Table, operands: Sequence[Term], lengths: Callable[[Sequence[Axis]], list[int]]
) -> Side | None:
    """The join of arrays that have no keys, without SQL. It is None for any other table.

    Unless an array is empty, that join is one row, in which every array is found and has the place 0.
    """
    parts = tables_in(table, into=lambda part: isinstance(part, Select))
    axes = [part for part in parts if isinstance(part, Axis) and part.types == (INT,)]
    if not all(part in axes or _only_pairs_rows(part) for part in parts) or set(lengths(axes)) != {1}:
        return None
    if not all(isinstance(term, Column) for term in operands):
        return None
    values = {term: np.ones(1, bool) if term.type == BOOL else np.zeros(1, np.int64) for term in operands}
    return replace(ONE_ROW, operands=values)


def _only_pairs_rows(table: Table) -> bool:
    return (
        isinstance(table, Select)
        and not table.where
        and all(source.join in ("inner", "left") and not source.on for source in table.sources)
        and all(isinstance(output, Column) or output is ALWAYS for output in table.outputs)
    )


def _operand(term: Term, column: pa.ChunkedArray) -> Any:
    """Where an outer join found no row, a place is 0 and a condition is false."""
    values: Any = reals(column).astype(
        {REAL: np.float64, INT: np.int64, BOOL: np.bool_}[term.type], copy=False
    )
    if term.type == REAL and column.null_count:
        return Nullable(values, to_numpy(column.is_valid().cast(pa.int32())) != 0)
    return values
