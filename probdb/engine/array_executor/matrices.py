"""The operators that need all of an array's maps at once, as a matrix of rows by voxels."""

import math

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from probdb.arrays.groups import group
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.array_executor.executor import HINT, ArrayExecutor, executor_of
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.products import multiplied
from probdb.engine.runner import Runner
from probdb.plan.arrays import ArraySelect, BestCells, MapProduct

_LEAST_THREADED = (
    10_000  # pairs of maps; for fewer, threads spend more time waiting for each other than working
)


def on_matrices(node: BestCells | MapProduct, runner: Runner) -> pa.Table:
    executor = executor_of(runner)
    return _best_cells(node, executor) if isinstance(node, BestCells) else _product(node, executor)


def _product(node: MapProduct, executor: ArrayExecutor) -> pa.Table:
    (keys, voxels), (other_keys, other_voxels) = executor.sides(node.left), executor.sides(node.right)
    common: list[Ints | None] = [None, None]
    if (node.left.voxels, node.left.voxel_labels) != (node.right.voxels, node.right.voxel_labels):
        labels = zip(voxels.label_columns(slice(None)), other_voxels.label_columns(slice(None)), strict=True)
        both = [pa.chunked_array([one, other]) for one, other in labels]
        _, numbers = group(both, voxels.count + other_voxels.count)
        _, *common = np.intersect1d(numbers[: voxels.count], numbers[voxels.count :], True, True)
    left = _matrices(node.left, executor, common[0])
    right = left if node.right is node.left else _matrices(node.right, executor, common[1])
    with threadpool_limits(1 if keys.count * other_keys.count < _LEAST_THREADED else None, "blas"):
        rows, columns, sums = multiplied([each.T for each in left], [each.T for each in right], node.pairs)
    return result_table([*keys.label_columns(rows), *other_keys.label_columns(columns), *sums])


def _matrices(node: ArraySelect, executor: ArrayExecutor, places: Ints | None) -> Floats:
    """As [value, row, voxel], for all the voxels or for those at these places."""
    rows, voxels = executor.sides(node)
    shape = len(node.values), rows.count, voxels.count if places is None else len(places)
    require_memory(8 * math.prod(shape), "the maps", HINT)
    matrices = np.empty(shape)
    for row, (_, *values) in enumerate(executor.maps(node)):
        for matrix, (value,) in zip(matrices, values, strict=True):
            matrix[row] = value if places is None else value[places]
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
