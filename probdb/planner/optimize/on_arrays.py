"""Joins and aggregates of maps, computed by the array executor."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from probdb.logic.node import walk
from probdb.logic.terms import ORDERINGS, Call, Term
from probdb.plan.arrays import ENTRIES, MASK, ROWS, reads, substituted
from probdb.plan.nodes import (
    GroupSum,
    MatMul,
    Select,
    Source,
    Table,
    VoxelSum,
    inputs,
    tables_in,
    with_inputs,
)
from probdb.plan.properties import columns_in, columns_of, is_grouped
from probdb.plan.scalars import may_fail
from probdb.planner.context import Context, Declined
from probdb.planner.optimize.layouts import Layout, NoLayout, as_select, of_select, of_total
from probdb.planner.optimize.whole_arrays import map_product, with_best_cells


def maps_on_arrays(context: Context, root: Table) -> Table | Declined | None:
    """Joins and aggregates of maps run on the maps themselves, and not on their rows.

    Fifty topics' maps are 11 million rows, which take longer to join and group than the maps take to compute.

    Before: SELECT x, y, z, max(p) FROM the rows of a VoxelSum GROUP BY x, y, z
    After:  an ArraySelect, which takes the maximum one map at a time
    """
    tables = tables_in(root)
    if not any(isinstance(table, VoxelSum) for table in tables):
        return None
    maps = _Maps(context, root)
    for table in tables:
        maps.add(table)
    if maps.rewritten[root] is not root:
        return maps.rewritten[root]
    return Declined(maps.obstacle) if maps.obstacle else None


class _Maps:
    """Finds layouts from the kernels' maps upwards, for as long as arrays cost no more than rows would."""

    def __init__(self, context: Context, root: Table) -> None:
        self._properties, self._eager, self._root = context.properties, context.target.eager, root
        self.rewritten: dict[Table, Table] = {}
        self.layouts: dict[Table, Layout] = {}
        self.obstacle = ""  # why the first table that reads a map is left to SQL
        self._worthwhile: set[Table] = set()  # those whose layout spares SQL a join of maps or a grouping
        self._widened: set[Table] = set()  # those that join each cell with several rows

    def add(self, table: Table) -> None:
        is_changed = any(self.rewritten[each] is not each for each in inputs(table))
        self.rewritten[table] = new = with_inputs(table, self.rewritten.__getitem__) if is_changed else table
        if isinstance(new, VoxelSum):
            self.layouts[table] = of_total(new, drawn=False)
        elif isinstance(table, MatMul):
            self.rewritten[table] = (
                map_product(table, *map(self.layouts.get, (table.left, table.right))) or new
            )
        elif isinstance(table, Select) and isinstance(new, Select):
            self.rewritten[table] = new = with_best_cells(table, new, self.layouts)
            try:
                self._add_select(table, new)
            except NoLayout as reason:
                self.obstacle = self.obstacle or str(reason)
                self.rewritten[table] = self._thresholded_first(table, new) or new

    def _thresholded_first(self, select: Select, new: Select) -> Select | None:
        """If the first sources put a threshold on many maps, SQL gets only the cells that pass it."""
        if self._widened.intersection(inputs(select)):
            return None
        for count in range(len(select.sources), 0, -1):
            found = [self.layouts.get(source.table) for source in select.sources[:count]]
            columns = [c for at in range(count) for c in columns_of(select.sources[at].table, at)]
            own = tuple(each for each in new.where if columns_in(each) <= {*columns} and not may_fail(each))
            if not (any(found) and self._is_lookup(Select(select.sources[:count], (), own), found)):
                continue
            rest = replace(
                new, sources=new.sources[count:], where=tuple(c for c in new.where if c not in own)
            )
            terms = (
                *rest.outputs,
                *rest.group,
                *rest.where,
                *(on for each in rest.sources for on in each.on),
            )
            read = tuple(column for column in columns if any(column in columns_in(term) for term in terms))
            with suppress(NoLayout):
                layout = of_select(Select(new.sources[:count], read, own), found)
                if read and layout.voxels and not layout.may_repeat and _has_threshold(layout):
                    return _after(as_select(layout, layout.columns), read, rest, count)
        return None

    def _add_select(self, select: Select, new: Select) -> None:
        found = [self.layouts.get(source.table) for source in select.sources]
        maps = [source.table for source, layout in zip(select.sources, found, strict=True) if layout]
        if not maps:
            return
        is_widened = not self._is_lookup(select, found)
        is_widened_again = len(select.sources) > 1 and self._widened.intersection(maps)
        if is_widened_again or (is_widened and not self._has_one_cell_of_each(maps)):
            raise NoLayout("its join may have far more cells than rows")
        has_keys = any(reads(column) == {ROWS} for each in found if each for column in each.columns)
        if not has_keys:
            # Single maps need no join at all if the sums beside them, such as a denominator, are arrays too.
            found = [
                each or self._of_one_sum(source.table)
                for each, source in zip(found, new.sources, strict=True)
            ]
        layout = of_select(new, found)
        is_reduced = is_grouped(select) or (select.distinct and not layout.may_repeat)
        if layout.voxels is None and not (is_reduced and self._keeps_voxels(new, found)):
            raise NoLayout("a condition links keys to voxels")
        joins_maps = len(maps) > 1 or self._worthwhile.intersection(maps)
        if is_reduced and layout.voxels is not MASK and not (has_keys or joins_maps or self._eager):
            raise NoLayout("SQL joins and groups one map as quickly")
        terms = (*layout.columns, *layout.present)
        is_plain = all(layout.is_label(term) or layout.is_numeric(term, exact=False) for term in terms)
        # If arrays can finish the result, its rows need not go through DuckDB at all.
        is_last = select is self._root and is_plain and layout.voxels is MASK and not layout.may_repeat
        if not is_reduced and (is_widened or self._widened.intersection(maps)):
            self._widened.add(select)
        elif is_reduced or is_last or joins_maps or _picks_cells(layout):
            self._worthwhile.add(select)
            self.rewritten[select] = replace(as_select(layout, layout.columns), distinct=layout.may_repeat)
        if layout.voxels and not layout.may_repeat and is_plain:
            self.layouts[select] = layout

    @staticmethod
    def _of_one_sum(table: Table) -> Layout | None:
        if isinstance(table, GroupSum) and table.choice and not table.keys:
            return of_total(table, drawn=False)
        return None

    @staticmethod
    def _has_one_cell_of_each(maps: list[Table]) -> bool:
        """Whether the maps come straight from the kernel, and at most one of them has keys."""
        sums = [each for each in maps if isinstance(each, VoxelSum)]
        return len(sums) == len(maps) and sum(each.keys > 0 for each in sums) <= 1

    def _keeps_voxels(self, select: Select, found: list[Layout | None]) -> bool:
        return of_select(Select(select.sources, (), select.where), found).voxels is not None

    def _is_lookup(self, select: Select, found: list[Layout | None]) -> bool:
        """Whether a cell of one of the maps has at most one partner in every other source."""
        values = {
            column
            for at, layout in enumerate(found)
            if layout
            for column, term in zip(columns_of(select.sources[at].table, at), layout.columns, strict=True)
            if ENTRIES in reads(term)
        }
        conditions = (
            *select.where,
            *(on for source in select.sources if source.join == "left" for on in source.on),
        )
        on_keys = tuple(condition for condition in conditions if values.isdisjoint(columns_in(condition)))
        sources = tuple(Source(each.table) if each.join == "left" else each for each in select.sources)
        joins = (
            Select(sources, columns_of(source.table, at), on_keys)
            for at, source in enumerate(sources)
            if found[at] and source.join == "inner"
        )
        return len(found) == 1 or any(
            self._properties.unique(join, frozenset(range(len(join.types)))) for join in joins
        )


def _after(first: Select, read: Sequence[Term], rest: Select, count: int) -> Select:
    """`first` takes the place of so many sources, and its columns that of those that the `rest` reads."""
    moved = dict[Term, Term](zip(read, columns_of(first), strict=True))
    for at, source in enumerate(rest.sources):
        moved |= zip(columns_of(source.table, count + at), columns_of(source.table, 1 + at), strict=True)
    sources = (replace(source, on=substituted(source.on, moved)) for source in rest.sources)
    outputs, where, group = (substituted(terms, moved) for terms in (rest.outputs, rest.where, rest.group))
    return Select((Source(first), *sources), outputs, where, group, rest.distinct)


def _has_threshold(layout: Layout) -> bool:
    tests = (each for each in layout.present if isinstance(each, Call) and each.function in ORDERINGS)
    has_keys = any(reads(column) == {ROWS} for column in layout.columns)
    return has_keys and any(ENTRIES in reads(test) and layout.is_numeric(test) for test in tests)


def _picks_cells(layout: Layout) -> bool:
    """Whether the values of many maps are compared with a number for each map, such as its maximum."""
    has_keys = any(reads(column) == {ROWS} for column in layout.columns)
    calls = (node for node in walk(*layout.present, into=lambda node: isinstance(node, Call)))
    tests = (call for call in calls if isinstance(call, Call) and call.function in ("==", *ORDERINGS))
    return has_keys and any(
        ENTRIES in reads(test) and any(reads(arg) == {ROWS} for arg in test.args) for test in tests
    )
