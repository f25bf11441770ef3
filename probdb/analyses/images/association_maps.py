"""The z maps of thousands of conditions at once, by the default test of `probdb map`.

A program would make a row for each condition, stratum and voxel. Here the score is one pass over the
study-by-voxel matrix, and its moments are matrix products over the strata.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.stats.deviates import score_z
from probdb.voxels.jit import kernel
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.spheres.fixed_point import Coefficients

Singles = NDArray[np.float32]
_CELLS_AT_ONCE = 2_000_000


def z_maps(matrix: VoxelMatrix, bands: Ints, conditions: Sequence[tuple[Ints, Floats]]) -> Iterator[Singles]:
    """Blocks of [condition, voxel]. A condition is some of the matrix's studies, with their weights."""
    _, strata, sizes = np.unique(bands, return_inverse=True, return_counts=True)
    counts = (strata == np.arange(len(sizes))[:, None]) @ matrix
    squares, cubes = _centred(counts, counts, counts, sizes[:, None])
    pairs = np.maximum(sizes - 1, 1)
    triples = pairs * np.maximum(sizes - 2, 1) / sizes

    def block(numbers: range) -> Singles:
        own = conditions[numbers.start : numbers.stop]
        sums: list[Floats] = [
            np.array([np.bincount(strata[rows], weights**power, len(sizes)) for rows, weights in own])
            for power in (1, 2, 3)
        ]
        own_squares, own_cubes = _centred(sums[0], sums[1], sums[2], sizes)
        scores = matrix.maps([Coefficients(*condition) for condition in own])
        scores -= sums[0] / sizes @ counts
        return _z_scores(scores, own_squares / pairs @ squares, own_cubes / triples @ cubes)

    return in_threads(block, chunks(len(conditions), max(8, _CELLS_AT_ONCE // matrix.mask.size)))


def _centred(first: Floats, second: Floats, third: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The sums of the squared and of the cubed deviations from the mean, from the sums of three powers."""
    mean = first / sizes
    return np.maximum(second * (1 - 1e-12) - first * mean, 0), third - mean * (3 * second - 2 * first * mean)


@kernel
def _z_scores(scores: Floats, variances: Floats, thirds: Floats) -> Singles:
    z = np.empty(scores.shape, np.float32)
    for row in range(len(z)):
        for voxel in range(scores.shape[1]):
            z[row, voxel] = score_z(scores[row, voxel], variances[row, voxel], thirds[row, voxel])
    return z
