"""Computes arrays as their readers ask for them, and turns them into rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from probdb import settings
from probdb.arrays.arrow import from_numpy, masked, to_numpy
from probdb.arrays.groups import reals
from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Flags, Floats, Ints
from probdb.engine.array_executor.cells import Cells
from probdb.engine.array_executor.sides import ONE_ROW, Side, one_row, read_side, whole_mask
from probdb.engine.array_executor.sums import Draws, Map, Sums
from probdb.engine.array_executor.tabulation import entry_of_counts, tabulated
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.rows import within_memory
from probdb.engine.runner import Runner, held
from probdb.logic.node import walk
from probdb.logic.terms import INT, REAL, Aggregate, Const, Term, cast
from probdb.plan.arrays import (
    MASK,
    ROWS,
    VOXELS,
    Array,
    ArraySelect,
    Axis,
    Entry,
    QValues,
    array_of,
    is_one_sided,
    reads,
)
from probdb.plan.nodes import Column, Select, Source, Table, Total, VoxelSum
from probdb.plan.operators import operands
from probdb.plan.properties import columns_of
from probdb.plan.scalars import real
from probdb.stats.false_discovery import q_values
from probdb.voxels.geometry.mask import mask_of

HINT = "Ask for fewer maps or rows at once"
_BATCH_BYTES = 256 * 10**6
_SAMPLED_MAPS = 24
_SMALL_CHUNK = 30_000  # rows; DuckDB is slow to scan many chunks smaller than this


def executor_of(runner: Runner) -> "ArrayExecutor":
    if ArrayExecutor not in runner.kept:
        runner.kept[ArrayExecutor] = ArrayExecutor(runner)
    executor: ArrayExecutor = runner.kept[ArrayExecutor]
    return executor


class ArrayExecutor:
    def __init__(self, runner: Runner) -> None:
        self.most_rows: int | None = None  # a side of this many raises TooManyRows
        self._runner = runner
        self._mask = mask_of(runner.snapshot.grid)
        self.sums = Sums(runner)
        self._cells: dict[ArraySelect, Cells] = {}
        self._all_studies = Draws()

    def run(self, stages: Sequence[Table]) -> Iterator[pa.Table]:
        """The rows of some of the plan's array nodes, in an ordinary query."""
        totals = [each.array for each in stages if isinstance(each, Axis) and isinstance(each.array, Total)]
        keys = dict(zip(totals, self.sums.keys(totals), strict=True))
        for stage in stages:
            match stage:
                case Axis(Total() as total):
                    numbers = np.arange(keys[total].count)
                    yield result_table([*keys[total].columns(numbers), from_numpy(numbers)])
                case Axis(ArraySelect() as node, which):
                    side = self.sides(node)[which]
                    yield result_table([*side.label_columns(slice(None)), from_numpy(np.arange(side.count))])
                case ArraySelect():
                    self._refuse_too_many(stage)
                    yield self.rows(stage)
                case _:
                    yield result_table(list(map(from_numpy, (*self._mask.coordinates, self._mask.numbers))))

    def sides(self, node: ArraySelect) -> tuple[Side, Side]:
        """The rows and the voxels."""
        cells = self._prepared(node)
        return (cells.outer, cells.inner) if node.voxels else (cells.inner, cells.outer)

    def maps(
        self, node: ArraySelect, draws: Draws | None = None, places: Ints | None = None
    ) -> Iterator[Map]:
        """The node as an array, a map at a time, at all its places or at these."""
        draws, cells = draws or self._all_studies, self._prepared(node)
        if places is not None:
            cells = replace(cells, inner=cells.inner.only(places))
        elif counts := entry_of_counts(cells, self.sums, draws):
            others = replace(cells, entries=[entry for entry in cells.entries if entry is not counts])
            for _, alike in groupby(range(len(cells.outer.groups)), cells.outer.groups.__getitem__):
                rows = list(alike)
                yield tabulated(cells, counts, rows, self._inputs(others, rows, draws), self.sums, draws)
            return
        out: Map = []
        for batch in self.batches(node, draws):
            maps = self._inputs(cells, batch, draws)
            for number, alike in groupby(batch, cells.outer.groups.__getitem__):
                rows, out = list(alike), out or cells.blank(len(draws), cells.inner.count)
                cells.add(rows, maps, out, self._runner.deadline)
                if number not in cells.outer.groups[rows[-1] + 1 :][:1]:
                    yield out
                    out = []

    def batches(self, node: ArraySelect, draws: Draws | None = None) -> Sequence[range]:
        """The outer rows, in batches whose maps from the kernel fit in memory."""
        cells = self._prepared(node)
        streamed = {entry for entry in cells.entries if isinstance(entry.array, VoxelSum)}
        room = min(_BATCH_BYTES, settings.memory() // 8) // (8 * self._mask.size * max(len(streamed), 1))
        # A block of draws fills the kernel's lanes with one key alone.
        return chunks(len(cells.outer.groups), 1 if draws and draws.studies and streamed else max(room, 1))

    def rows(self, node: ArraySelect, draws: Draws | None = None, maps: Sequence[Map] = ()) -> pa.Table:
        """The cells that are present, in the node or in these `maps` of it. Draws add a last column."""
        cells = self._prepared(node)

        def piece(number: int, arrays: Map) -> pa.Table:
            chosen, values = _present_cells(arrays)
            whole = np.arange(arrays[0].size)[chosen]
            drawn, places = np.divmod(whole, cells.inner.count) if draws else (whole, whole)
            labels = [
                *(
                    cells.outer.label_columns(np.full(len(whole), number))
                    if cells.outer.labels.values
                    else ()
                ),
                *cells.inner.label_columns(places if draws or not len(whole) else chosen),
            ]
            return result_table([*labels, *values, *([from_numpy(drawn)] if draws else [])])

        found = (piece(number, arrays) for number, arrays in enumerate(maps or self.maps(node, draws)))
        first = next(found, None)
        table = within_memory(
            chain([piece(0, cells.blank(0, 0)) if first is None else first], found), "the maps", HINT
        )
        return table.combine_chunks() if len(table) < _SMALL_CHUNK * (cells.outer.count - 1) else table

    def dense(self, select: Select, draws: Draws) -> tuple[Flags, list[Floats]]:
        """For a SELECT from an `ArraySelect`: which cells it has, and its outputs there, or else NaN.

        Each is [draw, cell], with the cells of one map after those of another.
        """
        node = array_of(select)
        cells, first = self._prepared(node), len(node.types) - len(node.values)
        maps = list(self.maps(node, draws)) or [cells.blank(len(draws), 0)]
        arrays = (
            maps[0] if len(maps) == 1 else [np.concatenate(each, axis=1) for each in zip(*maps, strict=True)]
        )
        present, places = arrays[0], [getattr(each, "index", -1) - first for each in select.outputs]
        if not select.where and min(places, default=0) >= 0:
            return present, [
                _or_nan(arrays[1 + n], present & arrays[1 + len(node.values) + n]) for n in places
            ]

        chosen, values = _present_cells(arrays)
        numbers = np.arange(present.size)[chosen]
        labels: list[pa.Array] = [pa.nulls(len(numbers))] * first
        if any(
            isinstance(each, Column) and each.index < first for each in walk(*select.outputs, *select.where)
        ):
            outer, inner = np.divmod(numbers % max(present.shape[1], 1), max(cells.inner.count, 1))
            labels = [*cells.outer.label_columns(outer), *cells.inner.label_columns(inner)]
        with self._runner.scratch() as runner:
            scan = held(runner, [*labels, *values, from_numpy(numbers)], (*node.types, INT))
            outputs = (columns_of(scan)[-1], *map(as_real, select.outputs))
            kept, *found = runner.fetch(replace(select, sources=(Source(scan),), outputs=outputs)).columns
        numbers = to_numpy(kept) if len(kept) else numbers[:0]
        results = [np.zeros(present.shape, bool), *(np.full(present.shape, np.nan) for _ in found)]
        for result, column in zip(results, [True, *map(reals, found)], strict=True):
            result.reshape(-1)[numbers] = column
        return results[0], results[1:]

    def numbers_per_draw(self, nodes: Iterable[ArraySelect]) -> int:
        """About how many numbers one draw takes, in these nodes and in the arrays that they read."""
        sizes: dict[object, int] = {}
        for node in (waiting := list(nodes)):
            cells = self._prepared(node)
            sizes[node] = cells.outer.count * cells.inner.count * len(node.values) or cells.inner.count
            for entry in cells.entries:
                if isinstance(array := entry.array, Total):
                    is_one_by_one = entry.map in cells.outer.operands and isinstance(array, VoxelSum)
                    keys = 1 if is_one_by_one else self.sums.keys([array])[0].count
                    sizes[array, entry.value] = keys * (self._mask.size if isinstance(array, VoxelSum) else 1)
                elif (inner := array_of(array.tests) if isinstance(array, QValues) else array) not in waiting:
                    waiting.append(inner)
        return sum(sizes.values())

    def _refuse_too_many(self, node: ArraySelect) -> None:
        """If the rows may not fit, a few maps tell at once whether they are far from it."""
        cells, row_bytes = self._prepared(node), 8 * len(node.types)
        count, places = cells.outer.count, cells.inner.count
        if node.grouped or count < 2 * _SAMPLED_MAPS or row_bytes * count * places <= settings.memory():
            return
        sample, present = range(0, count, count // _SAMPLED_MAPS), 0
        for row in sample:
            out = cells.blank(1, places)
            cells.add([row], self._inputs(cells, [row], self._all_studies), out, self._runner.deadline)
            present += int(np.count_nonzero(out[0]))
        require_memory(row_bytes * present * count / len(sample) / 2, f"{count:,} maps", HINT)

    def _prepared(self, node: ArraySelect) -> Cells:
        if node not in self._cells:
            terms = [node.where, *(v.args[0] if isinstance(v, Aggregate) else v for v in node.values)]
            leaves = dict.fromkeys(leaf for term in terms for leaf in operands(term, is_one_sided))
            entries = [leaf for leaf in leaves if isinstance(leaf, Entry)]
            needed = dict.fromkeys([*leaves, *(term for each in entries for term in (each.map, each.place))])

            def side(table: Table, which: int, labels: Sequence[Term]) -> Side:
                own = [
                    t for t in needed if reads(t) == {which} or (which == ROWS and _is_computed_constant(t))
                ]
                quick = whole_mask(self._mask, labels, own) if table is MASK else None
                quick = quick or (None if labels else one_row(table, own, self._lengths))
                return quick or read_side(
                    table, which, labels, own, self._runner, grouped=node.grouped, limit=self.most_rows
                )

            rows = side(node.rows, ROWS, node.row_labels)
            sides = (rows, side(node.voxels, VOXELS, node.voxel_labels)) if node.voxels else (ONE_ROW, rows)
            self._cells[node] = Cells(node, *sides, entries)
        return self._cells[node]

    def _lengths(self, axes: Sequence[Axis]) -> list[int]:
        totals = [axis.array for axis in axes if isinstance(axis.array, Total)]
        keys = dict(zip(totals, self.sums.keys(totals), strict=True))
        return [
            (keys[axis.array] if isinstance(axis.array, Total) else self.sides(axis.array)[axis.side]).count
            for axis in axes
        ]

    def _inputs(self, cells: Cells, rows: Sequence[int], draws: Draws) -> dict[Array, dict[int, Map]]:
        """The maps that these outer rows read. Of a kernel's maps, only those of the last batch are kept."""
        wanted: dict[VoxelSum, set[int]] = {}
        for entry in cells.entries:
            if not isinstance(entry.array, VoxelSum):
                self._compute(entry.array, draws)
            elif count := self.sums.keys([entry.array])[0].count:
                is_inner = entry.map in cells.inner.operands
                numbers = range(count) if is_inner else (cells.map_number(entry, row) for row in rows)
                wanted.setdefault(entry.array, set()).update(numbers)
        missing = []
        for total, keys in wanted.items():
            if lacking := sorted(keys - draws.maps.setdefault(total, {}).keys()):
                draws.maps[total] = {key: each for key, each in draws.maps[total].items() if key in keys}
                missing += [(total, key) for key in lacking]
        require_memory(8 * len(missing) * len(draws) * self._mask.size, f"{len(missing):,} maps", HINT)
        for array, key, values in self.sums.maps(missing, draws):
            draws.maps[array][key] = values
        return {entry.array: draws.maps.get(entry.array, {}) for entry in cells.entries}

    def _compute(self, array: Array, draws: Draws) -> None:
        if array in draws.maps:
            return
        match array:
            case Total():
                maps = [self.sums.table(array, draws)]
            case ArraySelect():
                rows, voxels = self.sides(array)
                size = 8 * len(draws) * rows.count * voxels.count * max(len(array.values), 0.125)
                require_memory(size, "the groups", HINT)
                maps = list(self.maps(array, draws))
            case QValues(tests):
                _, (p,) = self.dense(tests, draws)
                q = np.stack(list(in_threads(q_values, p, self._runner.deadline)))
                maps = [
                    [each] for each in np.split(q, self._prepared(array_of(tests)).outer.count or 1, axis=1)
                ]
        draws.maps[array] = dict(enumerate(maps))


def as_real(value: Term) -> Term:
    return real("coalesce", cast(value, REAL), np.nan)


def _is_computed_constant(term: Term) -> bool:
    return not reads(term) and not isinstance(term, Const)


def _or_nan(values: Floats, known: Flags) -> Floats:
    return values if known.all() else np.where(known, values, np.nan)


def _present_cells(arrays: Map) -> tuple[slice | Ints, list[pa.Array]]:
    """Which cells of a map without groups are present, and their values."""
    present, count = arrays[0], len(arrays) // 2
    chosen = slice(None) if present.all() else np.flatnonzero(present)
    pairs = zip(arrays[1 : 1 + count], arrays[1 + count :], strict=True)
    return chosen, [masked(data.reshape(-1)[chosen], known.reshape(-1)[chosen]) for data, known in pairs]
