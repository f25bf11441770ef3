"""`Overlap` nodes: how much of each set of voxels lies in each owner's balls."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.data_loaders.arrays import from_numpy
from probdb.engine.runner import Runner
from probdb.engine.spatial.factors import Factor, region_of
from probdb.engine.spatial.geometry import Geometry
from probdb.engine.spatial.groups import Groups, group, reals, result_table
from probdb.engine.spatial.planes import Floats, Ints, Plane, Planes, in_time, planes_of
from probdb.engine.spatial.rows import within_memory
from probdb.engine.spatial.stamps import stamp, stamp_rows
from probdb.jit import chunks, kernel
from probdb.planner.plan import Cover, Overlap
from probdb.planner.scalars import may_be_null

_SUMS_PER_TASK = 2**19
_OWNERS_PER_TASK = 1000
_FOLDS = ("sum", "min", "max", "hazard")
_SUM, _MIN, _MAX, _ODDS = range(4)


class _Rows(NamedTuple):
    """The rows of the sets of voxels, sorted by voxel and key. A *stretch* is neighbours with one key."""

    starts: Ints  # of each voxel's
    keys: Ints
    stretch_ends: Ints
    values: Floats  # [column, row]


def overlap(node: Overlap, runner: Runner) -> pa.Table:
    planes, table = planes_of(runner.snapshot.grid), runner.fetch(node.voxels)
    keys, key_numbers = group(table.columns[3 : 3 + node.keys], len(table))
    voxels = _voxel_numbers(np.stack([reals(column) for column in table.columns[:3]], axis=1), planes)
    asked = [np.ones(len(table)), *map(reals, table.columns[3 + node.keys :])]
    weight = node.balls.weight
    is_plain = node.fold == "sum" and not weight  # Then a sum of 1s is the number of voxels.
    origins = [0 if is_plain and (column == 1).all() else at for at, column in enumerate(asked)]
    computed, places = np.unique(origins, return_inverse=True)
    rows = _sorted_rows(voxels, key_numbers, np.stack([asked[at] for at in computed]), planes)
    reached = [plane for plane in planes if rows.starts[plane.first] < rows.starts[plane.first + plane.size]]
    geometry, fold = Geometry(runner), _FOLDS.index(node.fold)
    known = geometry.owners(node.balls)
    depth = 1 + rows.values.size // planes.voxels
    size = max(1, min(_OWNERS_PER_TASK // depth, _SUMS_PER_TASK // (len(computed) * keys.count + 1)))
    holds_zeros = node.fold in ("min", "max") and weight is not None and not may_be_null(weight)
    if weight:
        weighted = geometry.weighted(node.balls)
        size = min([size, *map(stamp_rows, reached)])

        def pieces_of(owners: range, plane: Plane) -> tuple[Ints, NDArray[Any], Floats]:
            return stamp(weighted, np.array(owners, np.int64), True, planes, plane)[:3]
    else:
        runs = geometry.source(node.balls).runs()
        further = [_factor(cover, known, geometry) for cover in node.within]

        def pieces_of(owners: range, plane: Plane) -> tuple[Ints, NDArray[Any], Floats]:
            starts, edges = runs.planes[plane.number]
            if not further:
                return starts[owners.start : owners.stop + 1], edges, np.zeros(0)
            factors = [Factor(np.arange(known.count), True, runs), *further]
            region = region_of(factors, [each.owners[owners.start : owners.stop] for each in factors], plane)
            return *region.runs, np.zeros(0)

    def add(owners: range) -> pa.Table:
        sums = np.zeros((len(owners), keys.count, len(computed)))
        for plane in reached:
            in_plane = rows._replace(starts=rows.starts[plane.first :])
            arguments = *pieces_of(owners, plane), holds_zeros, *in_plane, fold, sums
            _add_overlaps(*arguments)
        owner, key = np.nonzero(sums[:, :, 0])
        count, *numbers = sums[owner, key].T[places]
        numbers = list(map(np.log1p, numbers)) if fold == _ODDS else numbers
        columns = [*known.columns(owner + owners.start), *keys.columns(key)]
        return result_table([*columns, *map(from_numpy, [count, *numbers])])

    pieces = in_time(add, chunks(known.count, size) or [range(0)], runner.deadline)
    return within_memory(pieces, "the overlaps", "Ask for fewer sets of voxels at once").combine_chunks()


def _factor(cover: Cover, owners: Groups, geometry: Geometry) -> Factor:
    runs, columns = geometry.source(cover.balls).runs(), owners.columns(np.arange(owners.count))
    found = runs.owners.find([pa.chunked_array([columns[at]]) for at in cover.owner], owners.count)
    return Factor(found, cover.positive, runs)


def _sorted_rows(voxels: Ints, keys: Ints, values: Floats, planes: Planes) -> _Rows:
    numbers = voxels * (keys.max(initial=0) + 1) + keys
    order = np.argsort(numbers)
    if not np.diff(numbers[order]).all():
        order = np.lexsort((*values, numbers))  # Rounding must not depend on the rows' order.
    ends = np.flatnonzero(np.diff(keys[order], append=-1)) + 1
    starts = np.searchsorted(voxels[order], np.arange(planes.voxels + 1))
    return _Rows(starts, keys[order], ends.repeat(np.diff(ends, prepend=0)), values.take(order, axis=1))


def _voxel_numbers(xyz: Floats, planes: Planes) -> Ints:
    grid = planes.grid
    in_image = np.ravel_multi_index(tuple(grid.steps(xyz).T), grid.extent)
    return np.asarray(grid.world_view(grid.mask).cumsum()[in_image] - 1)


@kernel
def _add_overlaps(
    starts: Ints,
    edges: NDArray[Any],
    weights: Floats,
    holds_zeros: bool,
    row_starts: Ints,
    keys: Ints,
    stretch_ends: Ints,
    values: Floats,
    fold: int,
    sums: Floats,
) -> None:
    """The rows are sorted by voxel, so a run is a range of them. Those with one key are taken together.

    With `weights`, each edge is a run of one voxel. A hazard is kept as odds, which take no logarithm to
    update, and keep the digits of both a probability and its complement.
    """

    def add(owner: int, first_place: Any, last_place: Any, weight: float, fold: int) -> None:
        row, last = np.uint64(row_starts[first_place]), np.uint64(row_starts[last_place])
        while row < last:
            key, end = np.uint64(keys[row]), min(np.uint64(stretch_ends[row]), last)
            for column in range(1, len(values)):
                if fold == _SUM:
                    total = 0.0
                    for index in range(row, end):
                        total += values[column, index]
                    sums[owner, key, column] += total * weight
                elif fold == _ODDS:
                    for index in range(row, end):
                        chance = min(values[column, index] * weight, 1.0)
                        sums[owner, key, column] = (sums[owner, key, column] + chance) / (1 - chance)
                else:
                    best = sums[owner, key, column] if sums[owner, key, 0] else values[column, row] * weight
                    for index in range(row, end):
                        value = values[column, index] * weight
                        low, high = (best, value) if fold == _MAX else (value, best)
                        best = value if low < high or high != high else best  # SQL sorts NaN last
                    sums[owner, key, column] = best
            sums[owner, key, 0] += end - row
            row = end

    for owner in range(len(starts) - 1):
        if len(weights):
            for edge in range(np.uint64(starts[owner]), np.uint64(starts[owner + 1])):
                if weights[edge] != 0 or holds_zeros:
                    add(owner, np.uint64(edges[edge]), np.uint64(edges[edge] + 1), weights[edge], fold)
        elif fold == _SUM:
            for edge in range(starts[owner], starts[owner + 1], 2):
                add(owner, edges[np.uint64(edge)], edges[np.uint64(edge + 1)], 1.0, _SUM)
        else:
            for edge in range(starts[owner], starts[owner + 1], 2):
                add(owner, edges[np.uint64(edge)], edges[np.uint64(edge + 1)], 1.0, fold)
