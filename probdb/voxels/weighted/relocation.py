"""Permutations of one ALE: every focus moves to a random voxel of the mask."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.clusters import at_least, largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, maximum, repeat, store, subtract
from probdb.voxels.weighted.activation import Experiment, bin_width, kernel_peak, to_bins

LANES = 16
ROWS_PER_BLOCK = 5_000_000
SLAB_VOXELS = 45_000  # their sums and levels fit in a core's own cache


@dataclass(frozen=True, eq=False)
class _Stamp:
    """A kernel around a voxel's centre, in bins: rows of `LANES` values along z.

    `starts` has the steps along x, y and z from the centre to each row, in ascending order.
    """

    starts: Ints
    rows: Ints
    reach: float


class Relocation:
    """The maps, in bins, of these experiments with their foci at random voxels."""

    def __init__(self, experiments: Sequence[Experiment], mask: Mask, union: bool) -> None:
        sigmas, kinds = np.unique([experiment.sigma for experiment in experiments], return_inverse=True)
        stamps = [_stamp(sigma, mask) for sigma in sigmas]
        foci = np.array([len(experiment.foci) for experiment in experiments])
        margin = max(1, int(max(stamp.reach for stamp in stamps) / min(mask.grid.step)))
        self._box = replace(mask.box, margin=margin)
        self._kinds = np.repeat(kinds, foci)
        self._experiments = np.arange(foci.sum()) if union else np.repeat(np.arange(len(foci)), foci)

        rows = np.concatenate([stamp.rows for stamp in stamps]).ravel()
        self._top = int(rows.max(initial=0))
        self._rows = rows.astype(np.uint16 if 16 * self._top < 2**16 else np.uint32)
        self._sum_type = _narrowest_type(stamps, np.bincount(kinds, foci), mask.size)
        self._offsets = np.concatenate([stamp.starts for stamp in stamps]) @ self._box.strides
        bounds = np.cumsum([0, *(len(stamp.rows) for stamp in stamps)])
        planes = np.arange(-margin, margin + 2)
        before = [np.searchsorted(stamp.starts[:, 0], planes) for stamp in stamps]
        self._first_rows = (bounds[:-1, None] + before).astype(np.uint64)
        cost = int(foci @ np.diff(bounds)[kinds]) + len(self._box.inside) // LANES
        self.foci = len(self._experiments)
        self.draws_per_block = max(1, ROWS_PER_BLOCK // cost)

    def maxima(self, drawn: Ints, threshold: int) -> Floats:
        """For each draw, the size and mass of the largest cluster from `threshold` up, and the top bin."""
        found = []
        for total in self._volumes(drawn):
            above, top = at_least(total, self._box.inside, threshold)
            found.append((*largest(above, total[above] - (threshold - 1.0), self._box.strides), top))
        return np.array(found)

    def maps(self, drawn: Ints) -> NDArray[Any]:
        return np.array([total[self._box.positions] for total in self._volumes(drawn)])

    def _volumes(self, drawn: Ints) -> Iterator[NDArray[Any]]:
        """The flat volume of each draw, in one array that is filled anew."""
        box = self._box
        size, plane = len(box.inside) + LANES, box.strides[0]
        total, levels = np.empty(size, self._sum_type), np.zeros(size, self._rows.dtype)
        stamps = self._experiments, self._kinds, self._rows, self._offsets, self._first_rows, self._top
        thickness = max(1, SLAB_VOXELS // plane)
        for voxels in drawn:
            _stamp_all(box.positions[voxels], *stamps, plane, thickness, total, levels)
            yield total


def _stamp(sigma: float, mask: Mask) -> _Stamp:
    peak, width = kernel_peak(sigma, mask), bin_width(mask)
    reach = sigma * math.sqrt(2 * max(0.0, math.log(2 * peak / width)))
    x, y, z = (np.arange(-int(reach / step), int(reach / step) + 1) for step in mask.grid.step)
    steps = np.stack(np.meshgrid(x, y, z, indexing="ij"), axis=-1).reshape(-1, len(z), 3)
    squares = ((steps * mask.grid.step) ** 2).sum(axis=-1)
    scores = -np.log1p(-peak * np.exp(-squares / (2 * sigma**2)))
    lines = to_bins(scores.ravel(), width).reshape(scores.shape)
    first, lengths = (lines > 0).argmax(axis=1), (lines > 0).sum(axis=1)
    line, piece = np.nonzero(np.arange(0, len(z), LANES) < lengths[:, None])
    start = first[line] + piece * LANES
    rows = np.pad(lines, [(0, 0), (0, LANES)])[line[:, None], start[:, None] + np.arange(LANES)]
    return _Stamp(steps[line, start], rows, reach)


def _narrowest_type(stamps: list[_Stamp], foci: NDArray[Any], voxels: int) -> type[np.unsignedinteger[Any]]:
    """16 bits are twice as quick. By Chernoff's bound a sum passes `ceiling` with probability exp(−40)."""
    mean = sum(count * stamp.rows.sum() for stamp, count in zip(stamps, foci, strict=True)) / voxels
    ceiling = (math.e - 1) * mean + 40 * max(stamp.rows.max(initial=0) for stamp in stamps)
    return np.uint16 if ceiling < 2**16 else np.uint32


@kernel
def _stamp_all(
    centres: Ints,
    experiments: Ints,
    kinds: Ints,
    rows: NDArray[Any],
    offsets: Ints,
    first_rows: NDArray[np.uint64],
    top: int,
    plane: int,
    thickness: int,
    total: NDArray[Any],
    levels: NDArray[Any],
) -> None:
    """Fill `total` with the sum over the experiments of the maximum of their stamps, a slab at a time.

    `levels` holds the current experiment's maximum plus a floor. The next experiment's floor is higher by
    `top`, the highest value of any stamp. That hides the earlier values without the cost of clearing them.
    `first_rows[kind, margin + step]` is a stamp's first row that is `step` or more planes from its centre.
    """
    margin, planes = first_rows.shape[1] // 2 - 1, centres // plane
    highest_floor = (1 << 8 * levels.itemsize) - 1 - top  # with np.iinfo, loading this would import SciPy
    total[:] = 0
    for slab in range(margin, len(total) // plane - margin, thickness):
        experiment, floor = -1, highest_floor + 1
        for focus in range(len(centres)):
            start = slab - planes[focus] + margin
            first, stop = max(start, 0), min(start + thickness, 2 * margin + 1)
            if first >= stop:
                continue
            if experiments[focus] != experiment:
                experiment, floor = experiments[focus], floor + top
            if floor > highest_floor:
                levels[slab * plane : (slab + thickness) * plane] = 0
                floor = 0
            centre, kind, floors = centres[focus], kinds[focus], repeat(levels.dtype.type(floor), LANES)
            for row in range(first_rows[kind, first], first_rows[kind, stop]):
                at = centre + offsets[row]
                old = maximum(load(levels, at, LANES), floors)
                new = maximum(old, add(floors, load(rows, np.int64(row) * LANES, LANES)))
                store(total, at, add(load(total, at, LANES), subtract(new, old)))
                store(levels, at, new)
