"""The median or the standard deviation of the terms at each voxel, from lists made a plane at a time."""

from functools import partial

import numpy as np

from probdb.arrays.memory import require_memory
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.operators.rows import KeyMaps
from probdb.engine.operators.terms import Terms
from probdb.plan.nodes import VoxelSummary
from probdb.plan.scalars import may_be_null
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.pieces import Pieces


def summary_map(terms: Terms, key: int, matrix: VoxelMatrix) -> KeyMaps:
    assert isinstance(terms.node, VoxelSummary)
    (vector,) = terms.vectors(terms.of_key(key))
    order = np.lexsort((vector.rows, vector.values))  # so that, without weights, each list is sorted
    rows, values = vector.rows[order], vector.values[order]
    weight, is_median = terms.node.neighbourhoods[0].spheres.weight, terms.node.statistic == "median"
    holds_zeros = not (weight and may_be_null(weight))

    def listed(plane: Plane) -> tuple[Ints, Floats]:
        """Where each voxel's list of values starts, and the lists."""
        visits = [
            partial(_visit, pieces, holds_zeros, values[some]) for some, pieces in matrix.pieces(rows, plane)
        ]
        changes = np.zeros(plane.size + 1, np.int64)
        for visit in visits:
            visit(changes, np.zeros(0))
        starts = np.concatenate(([0], changes[:-1].cumsum().cumsum()))
        require_memory(8 * starts[-1], "the values at each voxel", "Use a smaller radius or fewer studies")
        ends, lists = starts.copy(), np.empty(starts[-1] + 1)
        for visit in visits:
            visit(ends, lists)
        return starts, lists

    def summarise(plane: Plane) -> tuple[Floats, Ints]:
        starts, lists = listed(plane)
        sizes, found = np.diff(starts), np.zeros(plane.size)
        places = np.flatnonzero(sizes >= (1 if is_median else 2))
        if is_median:
            for place in places if weight else ():
                lists[starts[place] : starts[place + 1]].sort()
            low, high = (lists[starts[places] + (sizes[places] - odd) // 2] for odd in (1, 0))
            with np.errstate(invalid="ignore"):
                found[places] = np.where(low == high, low, low / 2 + high / 2)
        else:
            _deviations(starts, lists, found)
        return found, plane.first + places

    found, voxels = zip(*in_threads(summarise, matrix.mask.planes, matrix.deadline), strict=True)
    return KeyMaps(key, [np.concatenate(found)], np.concatenate(voxels))


@kernel
def _visit(pieces: Pieces, holds_zeros: bool, values: Floats, ends: Ints, lists: Floats) -> None:
    """Append each value to its voxels' lists. Without lists, mark in `ends` where their sizes change."""
    groups, starts, edges, weights = pieces
    for row, group in enumerate(groups):
        for edge in range(starts[group], starts[group + 1], 1 if len(weights) else 2):
            if not holds_zeros and weights[edge] == 0:
                continue
            start = np.uint64(edges[edge])
            stop = start + np.uint64(1) if len(weights) else np.uint64(edges[edge + 1])
            if not len(lists):
                ends[start] += 1
                ends[stop] -= 1
                continue
            value = values[row] * weights[edge] if len(weights) else values[row]
            for place in range(start, stop):
                lists[np.uint64(ends[place])] = value
                ends[place] += 1


@kernel
def _deviations(starts: Ints, lists: Floats, found: Floats) -> None:
    """Measured from a list's own middle, the sums can't cancel by much, and equal values give exactly 0."""
    for place in range(len(found)):
        count, total, squares = starts[place + 1] - starts[place], 0.0, 0.0
        middle = lists[starts[place] + count // 2]
        for index in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            total += lists[index] - middle
            squares += (lists[index] - middle) * (lists[index] - middle)
        found[place] = np.sqrt((squares - total * total / count) / (count - 1))
