"""The operators that need all of an array's maps at once, as a matrix of rows by voxels."""

import math

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import group
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.array_executor.executor import HINT, ArrayExecutor, executor_of
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.products import multiplied
from probdb.engine.runner import Runner
from probdb.plan.arrays import ArraySelect, BestCells, MapProduct

_LEAST_THREADED = 10_000  # pairs of maps; for fewer, threads wait for each other more than they work
_STRETCHES = 10


def on_matrices(node: BestCells | MapProduct, runner: Runner) -> pa.Table:
    executor = executor_of(runner)
    return _best_cells(node, executor) if isinstance(node, BestCells) else _product(node, executor)


def _product(node: MapProduct, executor: ArrayExecutor) -> pa.Table:
    (keys, voxels), (other_keys, other_voxels) = executor.sides(node.left), executor.sides(node.right)
    common = [np.arange(voxels.count)] * 2
    if (node.left.voxels, node.left.voxel_labels) != (node.right.voxels, node.right.voxel_labels):
        labels = zip(voxels.label_columns(slice(None)), other_voxels.label_columns(slice(None)), strict=True)
        both = [pa.chunked_array([one, other]) for one, other in labels]
        _, numbers = group(both, voxels.count + other_voxels.count)
        _, *common = np.intersect1d(numbers[: voxels.count], numbers[voxels.count :], True, True)
    # If the kernel's maps stay in memory, the matrices are made for a stretch of the voxels at a time.
    stay = node.left.rows is node.right.rows and len(executor.batches(node.left)) == 1
    totals = np.zeros((len(node.pairs), keys.count, other_keys.count))
    with threadpool_limits(1 if totals[0].size < _LEAST_THREADED else None, "blas"):
        for places, other_places in np.array_split(np.stack(common), _STRETCHES if stay else 1, axis=1):
            left = _matrices(node.left, executor, places)
            right = left if node.right is node.left else _matrices(node.right, executor, other_places)
            rows, columns, sums = multiplied([*left.swapaxes(1, 2)], [*right.swapaxes(1, 2)], node.pairs)
            with np.errstate(all="ignore"):
                totals[:, rows, columns] += list(map(to_numpy, sums))
            del left, right  # so that the next stretch takes their memory
    rows, columns = totals[0].nonzero()
    sums = [from_numpy(each[rows, columns]) for each in totals]
    return result_table([*keys.label_columns(rows), *other_keys.label_columns(columns), *sums])


def _matrices(node: ArraySelect, executor: ArrayExecutor, places: Ints) -> Floats:
    """As [value, row, voxel], for the voxels at these places."""
    shape = len(node.values), executor.sides(node)[0].count, len(places)
    require_memory(8 * math.prod(shape), "the maps", HINT)
    matrices = np.empty(shape)
    for row, (_, *values) in enumerate(executor.maps(node, places=places)):
        for matrix, (value,) in zip(matrices, values, strict=True):
            matrix[row] = value
    return matrices


def _best_cells(node: BestCells, executor: ArrayExecutor) -> pa.Table:
    rows, voxels = executor.sides(node.cells)
    require_memory(8 * (2 + len(node.cells.values)) * rows.count * voxels.count, "the maps", HINT)
    maps, values = list(executor.maps(node.cells)), np.full((rows.count, voxels.count), -np.inf)
    for row, arrays in zip(values, maps, strict=True):
        np.copyto(row, arrays[1 + node.value][0], where=arrays[0][0])
    if (place := values.shape[node.along] - node.most) > 0:
        values.partition(place, node.along)
        bounds = np.broadcast_to(values.take([place], node.along), values.shape)
        for bound, arrays in zip(bounds, maps, strict=True):
            arrays[0] &= arrays[1 + node.value] >= bound
    return executor.rows(node.cells, maps=maps)
