"""The edges of all groups' runs in the order of the voxels, as SQL reads them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Ints
from probdb.voxels.jit import kernel


@kernel
def edges_by_voxel(
    starts: Ints, edges: NDArray[Any], numbers: NDArray[np.int32], first: int, size: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """A counting sort of one plane: each edge's voxel, and its group's number, negated where a run stops.

    Within a voxel the signed numbers descend if the groups' numbers ascend, so their differences pack well.
    """
    ahead = np.zeros((size + 1, 2), np.int64)  # at each voxel, for the starts and for the stops
    for at in range(len(edges)):
        ahead[edges[at], at & 1] += 1
    voxels, signed = np.empty(len(edges), np.int32), np.empty(len(edges), np.int32)
    end = 0
    for place in range(size + 1):
        start, middle = end, end + ahead[place, 0]
        end = middle + ahead[place, 1]
        voxels[start:end] = first + place
        ahead[place, 0], ahead[place, 1] = middle - 1, middle
    for group in range(len(starts) - 1):
        for at in range(starts[group], starts[group + 1], 2):
            on, off = edges[at], edges[at + 1]
            signed[np.uint64(ahead[on, 0])], signed[np.uint64(ahead[off, 1])] = (
                numbers[group],
                -numbers[group],
            )
            ahead[on, 0] -= 1
            ahead[off, 1] += 1
    return voxels, signed
