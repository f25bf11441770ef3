"""Permutations of one ALE: every focus moves to a random voxel of the mask."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Flags, Floats, Ints
from probdb.voxels.clusters import at_least, largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment
from probdb.voxels.weighted.stamper import LANES, Foci, Stamper

BRICKS_PER_BLOCK = 5_000_000


def draws_per_block(stamper: Stamper, foci: Ints) -> int:
    """How many maps of experiments with these numbers of foci make a short piece of work."""
    return max(1, BRICKS_PER_BLOCK // (int(foci @ stamper.costs) + stamper.size // LANES))


class Relocation:
    """The maps, in bins, of these experiments with their foci at random voxels."""

    def __init__(self, experiments: Sequence[Experiment], mask: Mask, union: bool) -> None:
        self._stamper = stamper = Stamper(experiments, mask)
        foci = np.array([len(experiment.foci) for experiment in experiments])
        self._kinds = np.repeat(stamper.kinds, foci)
        self._owners = np.arange(foci.sum()) if union else np.repeat(np.arange(len(foci)), foci)
        # 16 bits are twice as quick. By Chernoff's bound a sum passes `ceiling` with probability exp(−40).
        ceiling = (math.e - 1) * (foci @ stamper.masses) / mask.size + 40 * stamper.top
        self._sum_type = np.uint16 if ceiling < 2**16 else np.uint32
        self._strides, self._in_box = mask.box.strides, np.zeros(stamper.size, np.int32)
        self._in_box[stamper.positions] = mask.box.positions
        self._inside = self._in_box > 0
        self.foci = len(self._owners)
        self.draws_per_block = draws_per_block(stamper, foci)

    def maxima(self, drawn: Ints, threshold: int) -> Floats:
        """For each draw, the size and mass of the largest cluster from `threshold` up, and the top bin."""
        layout = self._inside, self._in_box, self._strides
        return np.array([_maxima(total, threshold, *layout) for total in self._volumes(drawn)])

    def maps(self, drawn: Ints) -> NDArray[Any]:
        return np.array([total[self._stamper.positions] for total in self._volumes(drawn)])

    def _volumes(self, drawn: Ints) -> Iterator[NDArray[Any]]:
        draws = (Foci(self._stamper.positions[voxels], self._owners, self._kinds) for voxels in drawn)
        return self._stamper.volumes(draws, self._sum_type)


@kernel
def _maxima(
    total: NDArray[Any], threshold: int, inside: Flags, in_box: NDArray[np.int32], strides: Ints
) -> tuple[float, float, float]:
    above, top = at_least(total, inside, threshold)
    above = above[np.argsort(in_box[above])]
    size, mass = largest(in_box[above].astype(np.int64), total[above] - (threshold - 1.0), strides)
    return size, mass, float(top)
