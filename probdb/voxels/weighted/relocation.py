"""Permutations of one ALE: every focus moves to a random voxel of the mask."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.clusters import largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment, Shape, all_foci, profile
from probdb.voxels.weighted.stamper import Foci, Stamper, Stamps, summits

ROWS_PER_BLOCK = 5_000_000


def draws_per_block(experiments: Sequence[Experiment], mask: Mask) -> int:
    """How many maps make a short piece of work, by their rows of 16 voxels.

    Each block has a random stream of its own, so a change to this number changes what a seed gives.
    """
    cubes = {shape: profile(shape, mask) > 0 for shape in {one.shape for one in experiments}}
    rows = {shape: int(np.ceil(cube.sum(axis=2) / 16).sum()) for shape, cube in cubes.items()}
    margin = max(1, *(max(cube.shape) // 2 for cube in cubes.values()))
    volume = math.prod(np.add(mask.box.numbers.shape, [2 * margin + 2, margin, margin]).tolist())
    return max(
        1, ROWS_PER_BLOCK // (sum(len(one.foci) * rows[one.shape] for one in experiments) + int(volume) // 16)
    )


@lru_cache(maxsize=8)
def exposure(shape: Shape, mask: Mask) -> Floats:
    """The score that each voxel can expect of a focus at a random voxel, as a multiple of their mean."""
    stamper = Stamper([shape], mask)
    total = stamper.volume(Foci(stamper.positions, mask.numbers, np.zeros_like(mask.numbers)))[stamper.lanes]
    return np.asarray(total / total.mean() if total.any() else np.ones(mask.size))


class Relocation:
    """The maps, in bins, of these experiments with their foci at random voxels."""

    def __init__(self, experiments: Sequence[Experiment], mask: Mask, union: bool) -> None:
        self._stamper = stamper = Stamper([one.shape for one in experiments], mask)
        self._owners, self._kinds = stamper.labels(all_foci([one.foci for one in experiments])[1], union)
        self._box = mask.box
        self.foci = len(self._owners)
        self.draws_per_block = draws_per_block(experiments, mask)

    def maxima(self, drawn: Ints, threshold: int) -> Floats:
        """For each draw, the size and mass of the largest cluster from `threshold` up, and the top bin."""
        stamper, box = self._stamper, self._box
        return _maxima(
            stamper.positions[drawn],
            self._owners,
            self._kinds,
            stamper.stamps,
            threshold,
            box.positions,
            box.strides,
        )

    def maps(self, drawn: Ints) -> NDArray[Any]:
        stamper = self._stamper
        foci = (Foci(positions, self._owners, self._kinds) for positions in stamper.positions[drawn])
        return np.array([stamper.volume(own)[stamper.lanes] for own in foci])


@kernel
def _maxima(
    drawn: Ints, owners: Ints, kinds: Ints, stamps: Stamps, threshold: int, in_box: Ints, strides: Ints
) -> Floats:
    found, room = np.empty((len(drawn), 3)), np.empty(len(stamps.voxels), np.uint32)
    for draw in range(len(drawn)):
        above, bins, found[draw, 2] = summits(Foci(drawn[draw], owners, kinds), stamps, threshold, room)
        found[draw, 0], found[draw, 1] = largest(in_box[above], bins - (threshold - 1), strides)
    return found
