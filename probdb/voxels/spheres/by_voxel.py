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
    """A counting sort of one plane: each edge's voxel, and its group's number, negated where a run stops."""
    ahead = np.zeros(size + 2, np.int64)
    for edge in edges:
        ahead[edge + 1] += 1
    voxels, signed = np.empty(len(edges), np.int32), np.empty(len(edges), np.int32)
    for place in range(size + 1):
        ahead[place + 1] += ahead[place]
        voxels[ahead[place] : ahead[place + 1]] = first + place
    for group in range(len(starts) - 1):
        number = numbers[group]
        for edge in edges[starts[group] : starts[group + 1]]:
            signed[np.uint64(ahead[edge])] = number
            ahead[edge] += 1
            number = -number
    return voxels, signed
