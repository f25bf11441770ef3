"""`RegionOverlap` nodes: how much of each set of voxels lies in each owner's balls."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.factors import Factor, region_of
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.rows import within_memory
from probdb.engine.runner import Runner
from probdb.plan.nodes import Neighbourhood, RegionOverlap
from probdb.plan.scalars import may_be_null
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.planes import Plane, Planes, planes_of
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.stamps import stamp, stamp_rows

_SUMS_PER_TASK = 2**19
_OWNERS_PER_TASK = 1000
_FOLDS = ("sum", "min", "max", "hazard")
_SUM, _MIN, _MAX, _ODDS = range(4)
_Pieces = tuple[Ints, Ints, NDArray[Any], Floats]  # owners, their starts, edges, and any weights


class _Rows(NamedTuple):
    """The rows of the sets of voxels, sorted by voxel and key. A *stretch* is neighbours with one key."""

    starts: Ints  # of each voxel's
    keys: Ints
    stretch_ends: Ints  # empty, unless plain sums gain by taking each stretch at once
    values: Floats  # [column, row]


def overlap(node: RegionOverlap, runner: Runner) -> pa.Table:
    planes, table = planes_of(runner.snapshot.grid), runner.fetch(node.voxels)
    keys, key_numbers = group(table.columns[3 : 3 + node.keys], len(table))
    voxels = _voxel_numbers(table.columns[:3], planes.grid)
    asked = [np.ones(len(table)), *map(reals, table.columns[3 + node.keys :])]
    weight = node.spheres.weight
    is_plain = node.reduce_op == "sum" and not weight  # Then a sum of 1s is the number of voxels.
    origins = [0 if is_plain and (column == 1).all() else at for at, column in enumerate(asked)]
    computed, places = np.unique(origins, return_inverse=True)
    rows = _sorted_rows(voxels, key_numbers, np.stack([asked[at] for at in computed]), planes, is_plain)
    reached = [plane for plane in planes if rows.starts[plane.first] < rows.starts[plane.first + plane.size]]
    geometry, fold = Geometry(runner), _FOLDS.index(node.reduce_op)
    known = geometry.owners(node.spheres)
    wanted = _wanted(node, known, runner)
    depth = 1 + rows.values.size // planes.voxels
    size = max(1, min(_OWNERS_PER_TASK // depth, _SUMS_PER_TASK // (len(computed) * keys.count + 1)))
    holds_zeros = node.reduce_op in ("min", "max") and weight is not None and not may_be_null(weight)
    if weight:
        weighted = geometry.weighted(node.spheres)
        size = min([size, *map(stamp_rows, reached)])

        def pieces_of(owners: Ints, plane: Plane) -> _Pieces:
            return np.arange(len(owners)), *stamp(weighted, owners, True, planes, plane)[:3]
    else:
        factors = [Factor(np.arange(known.count), True, geometry.source(node.spheres).runs(wanted))]
        factors += [_factor(cover, known, geometry) for cover in node.within]

        def pieces_of(owners: Ints, plane: Plane) -> _Pieces:
            region = region_of(factors, [each.owners[owners] for each in factors], plane)
            return region.owners, *region.runs, np.zeros(0)

    def add(some: range) -> pa.Table:
        owners = wanted[some.start : some.stop]
        sums = np.zeros((len(owners), keys.count, len(computed)))
        for plane in reached:
            in_plane = rows._replace(starts=rows.starts[plane.first :])
            arguments = *pieces_of(owners, plane), holds_zeros, *in_plane, fold, sums
            _add_overlaps(*arguments)
        owner, key = np.nonzero(sums[:, :, 0])
        count, *numbers = sums[owner, key].T[places]
        numbers = list(map(np.log1p, numbers)) if fold == _ODDS else numbers
        columns = [*known.columns(owners[owner]), *keys.columns(key)]
        return result_table([*columns, *map(from_numpy, [count, *numbers])])

    pieces = in_threads(add, chunks(len(wanted), size) or [range(0)], runner.deadline)
    return within_memory(pieces, "the overlaps", "Ask for fewer sets of voxels at once").combine_chunks()


def _wanted(node: RegionOverlap, owners: Groups, runner: Runner) -> Ints:
    if node.wanted is None:
        return np.arange(owners.count)
    table = runner.fetch(node.wanted)
    return np.setdiff1d(owners.find(table.columns, len(table)), [owners.count])


def _factor(cover: Neighbourhood, owners: Groups, geometry: Geometry) -> Factor:
    runs, columns = geometry.source(cover.spheres).runs(), owners.columns(np.arange(owners.count))
    found = runs.owners.find([pa.chunked_array([columns[at]]) for at in cover.group], owners.count)
    return Factor(found, cover.positive, runs)


def _sorted_rows(voxels: Ints, keys: Ints, values: Floats, planes: Planes, is_plain: bool) -> _Rows:
    numbers = voxels * (keys.max(initial=0) + 1) + keys
    order = np.argsort(numbers)
    if not np.diff(numbers[order]).all():
        order = np.lexsort((*values, numbers))  # Rounding must not depend on the rows' order.
    ends = np.flatnonzero(np.diff(keys[order], append=-1)) + 1
    ends = ends if is_plain and 2 * len(ends) < len(keys) else ends[:0]
    starts = np.searchsorted(voxels[order], np.arange(planes.voxels + 1))
    return _Rows(starts, keys[order], ends.repeat(np.diff(ends, prepend=0)), values.take(order, axis=1))


def _voxel_numbers(xyz: list[pa.ChunkedArray], grid: Grid) -> Ints:
    axes = zip(xyz, grid.origin, grid.step, strict=True)
    steps = tuple(np.rint((reals(axis) - origin) / step).astype(np.int64) for axis, origin, step in axes)
    return np.asarray(grid.world_view(grid.mask).cumsum()[np.ravel_multi_index(steps, grid.extent)] - 1)


@kernel
def _add_overlaps(
    owners: Ints,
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
    """The rows are sorted by voxel, so a run is a range of them. With `weights`, each edge is one voxel.

    A hazard is kept as odds, which take no logarithm to update, and keep the digits of both a probability
    and its complement.
    """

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
                if fold == _SUM:
                    sums[place, key, column] = so_far + value
                elif fold == _ODDS:
                    sums[place, key, column] = (so_far + min(value, 1.0)) / (1 - min(value, 1.0))
                else:
                    low, high = (so_far, value) if fold == _MAX else (value, so_far)
                    is_better = (
                        (low < high) | (high != high) | (sums[place, key, 0] == 0)
                    )  # SQL sorts NaN last
                    sums[place, key, column] = value if is_better else so_far
            sums[place, key, 0] += 1

    for place, owner in enumerate(owners):
        for edge in range(
            np.uint64(starts[owner]), np.uint64(starts[owner + 1]), np.uint64(1 if len(weights) else 2)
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
