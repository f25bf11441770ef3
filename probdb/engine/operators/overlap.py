"""`RegionOverlap` nodes: how much of each region lies in each group's spheres."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.rows import within_memory
from probdb.engine.runner import Runner
from probdb.plan.nodes import Neighbourhood, RegionOverlap, Spheres
from probdb.plan.scalars import may_be_null
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.pieces import Pieces
from probdb.voxels.weighted.stamps import stamp_rows

_SUMS_PER_TASK = 2**19
_GROUPS_PER_TASK = 1000
_OPERATIONS = ("sum", "min", "max", "hazard")
_SUM, _MIN, _MAX, _ODDS = range(4)


class _Rows(NamedTuple):
    """The regions' rows, sorted by voxel and key. A *stretch* is consecutive rows with the same key."""

    starts: Ints  # each voxel's first row
    keys: Ints
    stretch_ends: Ints  # empty, unless plain sums gain by taking each stretch at once
    values: Floats  # [column, row]


def overlap(node: RegionOverlap, runner: Runner) -> pa.Table:
    geometry, table = Geometry(runner), runner.fetch(node.voxels)
    keys, key_numbers = group(table.columns[3 : 3 + node.keys], len(table))
    mask = geometry.mask
    voxels = mask.numbers_at(list(map(reals, table.columns[:3])))
    asked = [np.ones(len(table)), *map(reals, table.columns[3 + node.keys :])]
    weight = node.spheres.weight
    is_plain = node.reduce_op == "sum" and not weight  # Then a sum of 1s is the number of voxels.
    origins = [0 if is_plain and (column == 1).all() else at for at, column in enumerate(asked)]
    computed, places = np.unique(origins, return_inverse=True)
    rows = _sorted_rows(voxels, key_numbers, np.stack([asked[at] for at in computed]), mask, is_plain)
    reached = [
        plane for plane in mask.planes if rows.starts[plane.first] < rows.starts[plane.first + plane.size]
    ]
    known, operation = geometry.groups(node.spheres), _OPERATIONS.index(node.reduce_op)
    wanted = _wanted(node, known, runner)
    within = (_factor(each, known.columns(wanted), len(wanted), geometry) for each in node.within)
    matrix = geometry.matrix((node.spheres, wanted, True), *within)
    depth = 1 + rows.values.size // mask.size
    size = max(1, min(_GROUPS_PER_TASK // depth, _SUMS_PER_TASK // (len(computed) * keys.count + 1)))
    size = min([size, *map(stamp_rows, reached)]) if weight else size
    holds_zeros = node.reduce_op in ("min", "max") and weight is not None and not may_be_null(weight)

    def add(task: range) -> pa.Table:
        own = np.arange(task.start, task.stop)
        sums = np.zeros((len(own), keys.count, len(computed)))
        for plane in reached:
            in_plane = rows._replace(starts=rows.starts[plane.first :])
            for some, pieces in matrix.pieces(own, plane):
                _add_overlaps(pieces, holds_zeros, in_plane, operation, sums[some])
        row, key = np.nonzero(sums[:, :, 0])
        count, *numbers = sums[row, key].T[places]
        numbers = list(map(np.log1p, numbers)) if operation == _ODDS else numbers
        columns = [*known.columns(wanted[own[row]]), *keys.columns(key)]
        return result_table([*columns, *map(from_numpy, [count, *numbers])])

    pieces = in_threads(add, chunks(len(wanted), size) or [range(0)], runner.deadline)
    return within_memory(pieces, "the overlaps", "Ask for fewer sets of voxels at once").combine_chunks()


def _wanted(node: RegionOverlap, groups: Groups, runner: Runner) -> Ints:
    if node.wanted is None:
        return np.arange(groups.count)
    table = runner.fetch(node.wanted)
    return np.setdiff1d(groups.find(table.columns, len(table)), [groups.count])


def _factor(
    within: Neighbourhood, names: list[pa.Array], count: int, geometry: Geometry
) -> tuple[Spheres, Ints, bool]:
    columns = [pa.chunked_array([names[at]]) for at in within.group]
    return within.spheres, geometry.groups(within.spheres).find(columns, count), within.positive


def _sorted_rows(voxels: Ints, keys: Ints, values: Floats, mask: Mask, is_plain: bool) -> _Rows:
    numbers = voxels * (keys.max(initial=0) + 1) + keys
    order = np.argsort(numbers)
    if not np.diff(numbers[order]).all():
        order = np.lexsort((*values, numbers))  # Rounding must not depend on the rows' order.
    ends = np.flatnonzero(np.diff(keys[order], append=-1)) + 1
    ends = ends if is_plain and 2 * len(ends) < len(keys) else ends[:0]
    starts = np.searchsorted(voxels[order], np.arange(mask.size + 1))
    return _Rows(starts, keys[order], ends.repeat(np.diff(ends, prepend=0)), values.take(order, axis=1))


@kernel
def _add_overlaps(pieces: Pieces, holds_zeros: bool, rows: _Rows, operation: int, sums: Floats) -> None:
    """The regions' rows are sorted by voxel, so a run of voxels is a range of rows.

    A hazard is kept as odds. They take no logarithm to update, and keep the digits of both a probability
    and its complement.
    """
    groups, starts, edges, weights = pieces
    row_starts, keys, stretch_ends, values = rows

    def add_stretches(place: int, row: Any, last: Any) -> None:
        while row < last:
            key, end = np.uint64(keys[row]), min(np.uint64(stretch_ends[row]), last)
            for column in range(1, len(values)):
                total = 0.0
                for index in range(row, end):
                    total += values[column, index]
                sums[place, key, column] += total
            sums[place, key, 0] += end - row
            row = end

    def add_rows(place: int, first: Any, last: Any, weight: float) -> None:
        for row in range(first, last):
            key = np.uint64(keys[row])
            for column in range(1, len(values)):
                value, so_far = values[column, row] * weight, sums[place, key, column]
                if operation == _SUM:
                    sums[place, key, column] = so_far + value
                elif operation == _ODDS:
                    sums[place, key, column] = (so_far + min(value, 1.0)) / (1 - min(value, 1.0))
                else:
                    low, high = (so_far, value) if operation == _MAX else (value, so_far)
                    # SQL sorts NaN last.
                    is_better = (low < high) | (high != high) | (sums[place, key, 0] == 0)
                    sums[place, key, column] = value if is_better else so_far
            sums[place, key, 0] += 1

    for place, own in enumerate(groups):
        for edge in range(
            np.uint64(starts[own]), np.uint64(starts[own + 1]), np.uint64(1 if len(weights) else 2)
        ):
            start = np.uint64(edges[edge])
            stop = start + np.uint64(1) if len(weights) else np.uint64(edges[edge + np.uint64(1)])
            first, last = np.uint64(row_starts[start]), np.uint64(row_starts[stop])
            if len(weights):
                if weights[edge] != 0 or holds_zeros:
                    add_rows(place, first, last, weights[edge])
            elif len(stretch_ends):
                add_stretches(place, first, last)
            elif len(values) > 1:
                add_rows(place, first, last, 1.0)
            else:
                for row in range(first, last):
                    sums[place, np.uint64(keys[row]), 0] += 1
