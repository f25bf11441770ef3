"""Two maps that have the same voxels in the same order are put side by side, in place of a join."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from probdb.logic.terms import Term
from probdb.plan.nodes import Column, Scan, Select, Source, Table, VoxelMap
from probdb.plan.properties import columns_of, rewritten
from probdb.plan.scalars import test

if TYPE_CHECKING:
    import pyarrow as pa


def side_by_side(
    select: Select, data: Mapping[Table, "pa.Table"], hold: Callable[["pa.Table"], Scan]
) -> Select:
    maps = {
        at: (data[source.table], 3 + source.table.keys)
        for at, source in enumerate(select.sources)
        if isinstance(source.table, VoxelMap) and source.table in data and source.join in ("inner", "left")
    }
    for (one, (left, width)), (other, (right, other_width)) in combinations(maps.items(), 2):
        first, second = select.sources[one], select.sources[other]
        pairs = zip(columns_of(second.table, other)[:width], columns_of(first.table, one), strict=False)
        matches = {test("==", *pair) for pair in pairs}
        is_joined = matches <= set(select.where) if second.join == "inner" else matches == set(second.on)
        if not (is_joined and first.join == "inner" and width == other_width):
            continue
        if left.select(range(width)).equals(right.select(range(width))):
            both = left
            for place, values in enumerate(right.columns[width:], left.num_columns):
                both = both.append_column(f"c{place}", values)
            return _merged(select, one, other, width, hold(both), matches)
    return select


def _merged(select: Select, one: int, other: int, width: int, both: Scan, matches: set[Term]) -> Select:
    moved: dict[Term, Term] = {}
    for at, source in enumerate(select.sources):
        for column in columns_of(source.table, at):
            if at == other:
                shift = 0 if column.index < width else len(select.sources[one].table.types) - width
                moved[column] = Column(one, column.index + shift, column.type)
            else:
                moved[column] = Column(at - (at > other), column.index, column.type)
    sources = [
        Source(both) if at == one else replace(source, on=rewritten(source.on, moved))
        for at, source in enumerate(select.sources)
        if at != other
    ]
    where = rewritten((condition for condition in select.where if condition not in matches), moved)
    outputs, group = rewritten(select.outputs, moved), rewritten(select.group, moved)
    return Select(tuple(sources), outputs, where, group, select.distinct)
