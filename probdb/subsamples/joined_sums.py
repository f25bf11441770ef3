"""A sum over a join of totals, as a stratified test has: the keys are joined once, and then only arrays flow.

Maps are added up one at a time, so the rows of all strata at all voxels never exist.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups, group
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arithmetic import computed
from probdb.engine.execution import Execution
from probdb.logic.terms import INT, Const, Term
from probdb.plan.nodes import Select, Source, Total, VoxelMap
from probdb.plan.properties import columns_of
from probdb.subsamples.arrays import held, slices, whole_numbers
from probdb.subsamples.join_shape import operands_of, summands_of, totals_of, value_columns, voxel_columns
from probdb.subsamples.studies import Draws, Studies
from probdb.subsamples.sums import Maps, Sums, at_each_voxel, read_maps, read_sums


@dataclass(frozen=True, eq=False)
class _Join:
    """Row r of the join adds to group `groups[r]`, and reads row (or map) `rows[at][r]` of source `at`."""

    select: Select
    keys: Groups
    groups: Ints
    rows: list[Ints]

    def terms(self, sums: Mapping[int, Floats]) -> list[Floats]:
        """What some rows add, given each source's sums there as [value, draw, row]."""
        known: dict[Term, Any] = {
            leaf: leaf.value for leaf in operands_of(self.select) if isinstance(leaf, Const)
        }
        for at, own in sums.items():
            known.update(zip(value_columns(self.select, at), own, strict=True))
        present = reduce(np.logical_and, (own.any(axis=0) for own in sorted(sums.values(), key=np.size)))
        return [np.where(present, computed(summand, known), 0.0) for summand in summands_of(self.select)]


def joined_sums(select: Select, studies: Studies, runner: Execution) -> Sums:
    """For a table of which `is_joined_sum` holds."""
    totals = totals_of(select)
    parts = [
        (read_maps if isinstance(total, VoxelMap) else read_sums)(total, studies, runner) for total in totals
    ]
    join = _join(select, totals, parts, runner)
    tables = {at: part for at, part in enumerate(parts) if isinstance(part, Sums)}
    for at, part in enumerate(parts):
        if isinstance(part, Maps):
            return _by_voxel(join, tables, at, part, runner.deadline)
    return _by_key(join, tables, runner.deadline)


def _join(select: Select, totals: Sequence[Total], parts: Sequence[Sums | Maps], runner: Execution) -> _Join:
    """SQL joins stand-ins that have a total's keys, and a row's number in each other column."""
    sources, numbers = [], []
    for at, (total, part) in enumerate(zip(totals, parts, strict=True)):
        number, axes = from_numpy(np.arange(part.count)), 3 * isinstance(total, VoxelMap)
        types = (*[INT] * axes, *total.types[axes : axes + total.keys], INT)
        sources.append(Source(held(runner, [*[number] * axes, *part.keys, number], types)))
        numbers.append(columns_of(sources[-1].table, at)[-1])
    kept = [column for column in select.group if column not in voxel_columns(select)]
    joined = runner.fetch(Select(tuple(sources), (*numbers, *kept), select.where))
    keys, groups = group(joined.columns[len(numbers) :], len(joined))
    rows = [whole_numbers(column) for column in joined.columns[: len(numbers)]]
    order = np.lexsort((*rows, groups))  # so that rounding does not depend on the order of SQL's rows
    return _Join(select, keys, groups[order], [own[order] for own in rows])


def _by_key(join: _Join, tables: Mapping[int, Sums], deadline: float) -> Sums:
    def sums(draws: Draws) -> Floats:
        read = {at: table.of(draws) for at, table in tables.items()}

        def subtotals(rows: slice) -> tuple[Ints, Floats]:
            terms = join.terms({at: own.take(join.rows[at][rows], axis=2) for at, own in read.items()})
            groups, starts = np.unique(join.groups[rows], return_index=True)
            return groups, np.add.reduceat(terms, starts, axis=2)

        result = np.zeros((len(summands_of(join.select)), len(draws), join.keys.count))
        for groups, values in in_threads(subtotals, slices(len(join.groups), len(draws)), deadline):
            result[:, :, groups] += values
        return result

    return Sums(join.keys.count, join.keys.columns(np.arange(join.keys.count)), sums)


def _by_voxel(join: _Join, tables: Mapping[int, Sums], place: int, maps: Maps, deadline: float) -> Sums:
    shape = join.keys.count, maps.mask.size

    def sums(draws: Draws) -> Floats:
        read = {at: table.of(draws) for at, table in tables.items()}
        result = np.zeros((len(summands_of(join.select)), len(draws), *shape))

        def add(one_map: Floats, rows: Ints, voxels: slice) -> None:
            for row in rows:
                beside = {at: own[:, :, join.rows[at][row], None] for at, own in read.items()}
                terms = join.terms({**beside, place: one_map[:, :, voxels]})
                for running, term in zip(result[:, :, join.groups[row], voxels], terms, strict=True):
                    running += term

        for number, one_map in enumerate(maps.each(draws)):
            add_to = partial(add, one_map, np.flatnonzero(join.rows[place] == number))
            list(in_threads(add_to, slices(maps.mask.size, len(draws)), deadline))
        return result.reshape(len(result), len(draws), shape[0] * shape[1])

    axes = voxel_columns(join.select)
    order = [*axes, *(column for column in join.select.group if column not in axes)]
    keys = join.keys.columns(np.arange(join.keys.count))
    columns = at_each_voxel(maps.mask, keys, join.keys.count, len(join.select.types))
    return Sums(shape[0] * shape[1], [columns[order.index(column)] for column in join.select.group], sums)
