"""Modelled activation (MA) maps.

They are kept as −ln(1 − MA), called a score: scores add over experiments, and ALE = 1 − exp(−sum).
In MKDA the kernel is a sphere around the voxel of a focus. Its score is 1, so the sum is a count.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.errors import Error
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, maximum, multiply, repeat, store, subtract

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_NEGLIGIBLE = 1e-10
_SMALL = 0.012
_HIGHEST_PEAK = 0.25
_ROUNDING = 1e-6  # mm²: a voxel on the surface of a sphere is inside


class Shape(NamedTuple):
    """A kernel: a Gaussian with the standard deviation `sigma`, or a sphere if there is a `radius` (mm)."""

    sigma: float
    radius: float | None


class _Gaussian(NamedTuple):
    """`peak` · exp(`decay` · distance²), or 0 if that is below `least`. In a sphere the rest scores 1."""

    peak: float
    decay: float
    least: float
    is_sphere: bool
    union: bool


@dataclass(frozen=True, eq=False)
class Experiment:
    """`foci` is n×3, in MNI mm. `sigma` and `radius` are the shape of its kernel."""

    name: str
    foci: Floats
    sigma: float
    subjects: int | None = None
    radius: float | None = None

    @property
    def shape(self) -> Shape:
        return Shape(self.sigma, self.radius)

    def width(self, mask: Mask) -> float:
        """Of the bins in which its scores are counted."""
        return 1.0 if self.radius else bin_width(mask)

    def statistic(self, scores: Floats) -> Floats:
        """What the summed scores of such experiments stand for: an ALE value, or a count."""
        return scores if self.radius else -np.expm1(-scores)


def all_foci(sets: Sequence[Floats]) -> tuple[Floats, Ints]:
    """The foci of all sets below each other, and the number of each one's set."""
    return np.concatenate([np.empty((0, 3)), *sets]), np.arange(len(sets)).repeat(list(map(len, sets)))


def sigma_for(subjects: float) -> float:
    """Uncertainty between templates and between subjects (Eickhoff et al. 2009)."""
    return math.sqrt((5.7**2 + 11.6**2 / subjects) * math.pi / 8)


def kernel_peak(sigma: float, mask: Mask) -> float:
    """The MA of a voxel with a focus at its centre."""
    width = math.sqrt(2 * math.pi) * sigma
    if mask.voxel_mm3 > _HIGHEST_PEAK * width**3:
        raise Error(
            f"a kernel of {sigma * FWHM_PER_SIGMA:.3g} mm FWHM is too narrow for voxels of "
            f"{mask.voxel_mm3:g} mm³",
            hint="Use a wider kernel, or a mask with smaller voxels.",
        )
    return mask.voxel_mm3 / width**3


@lru_cache(maxsize=64)
def profile(shape: Shape, mask: Mask) -> Ints:
    """The bins of a kernel around a voxel's centre, in a cube that holds all that are not 0."""
    sigma, radius = shape
    peak, width = 1 if radius else kernel_peak(sigma, mask), bin_width(mask)
    reach = radius or sigma * math.sqrt(2 * max(0.0, math.log(2 * peak / width)))
    x, y, z = ((np.arange(-int(reach / step), int(reach / step) + 1) * step) ** 2 for step in mask.grid.step)
    squares = x[:, None, None] + y[:, None] + z
    if radius:
        return np.asarray(squares <= radius**2 + _ROUNDING, np.int64)
    return to_bins(-np.log1p(-peak * np.exp(-squares / (2 * sigma**2))).ravel(), width).reshape(squares.shape)


def activation(
    experiment: Experiment, mask: Mask, union: bool, among: Ints | None = None
) -> tuple[NDArray[Any], Floats]:
    """The voxels that an experiment reaches, and their scores from the maximum over its foci or their union.

    With ascending positions in the mask's box, only those count, and the voxels are places `among` them.
    """
    if radius := experiment.radius:
        # A sphere is where a Gaussian is at least as high as it is at the radius.
        foci, peak, decay = _voxel_centres(experiment.foci, mask.grid.affine), 1.0, -1 / radius**2
        least = math.exp(decay * (radius**2 + _ROUNDING))
    else:
        foci, peak, decay = experiment.foci, kernel_peak(experiment.sigma, mask), -0.5 / experiment.sigma**2
        least = _NEGLIGIBLE
    box, gaussian = mask.box, _Gaussian(peak, decay, least, bool(radius), union and not radius)
    positions = box.positions if among is None else among
    return _scores(
        np.ascontiguousarray(foci - box.corner), gaussian, mask.grid.step, box.numbers.shape, positions
    )


def summed(experiments: Sequence[Experiment], mask: Mask, union: bool) -> tuple[Floats, list[Floats]]:
    """The sum of the experiments' scores at each voxel, and each one's share of the voxels in each bin."""
    total = np.zeros(mask.size)
    return total, [
        _tally(*activation(one, mask, union), one.width(mask), total) / mask.size for one in experiments
    ]


def _voxel_centres(points: Floats, affine: Floats) -> Floats:
    """A point halfway between two voxels goes to the even index, as in NiMARE, so that the counts agree."""
    inverse = np.linalg.inv(affine)
    return np.asarray(np.rint(points @ inverse[:3, :3].T + inverse[:3, 3]) @ affine[:3, :3].T + affine[:3, 3])


def bin_width(mask: Mask) -> float:
    """Scores are counted in bins of 1e-5 on a 2 mm grid. Like the scores, it grows with a voxel's volume."""
    return 1e-5 * mask.voxel_mm3 / 8


@kernel
def _bin(score: float, width: float) -> int:
    return int(score * (1 / width) + 0.5)


@kernel
def to_bins(scores: Floats, width: float) -> Ints:
    bins = np.empty(len(scores), np.int64)
    for index in range(len(scores)):
        bins[index] = _bin(scores[index], width)
    return bins


@kernel
def _along(centre: float, reach: float, step: float, size: int) -> tuple[int, int]:
    """The range of voxels on one axis that lie within `reach` of `centre`."""
    first = min(max(np.ceil((centre - reach) / step), 0), size)
    return int(first), int(max(min(np.floor((centre + reach) / step) + 1, size), first))


@kernel
def _scores(
    foci: Floats, gaussian: _Gaussian, step: tuple[float, ...], shape: tuple[int, ...], positions: Ints
) -> tuple[NDArray[Any], Floats]:
    """One plane of the box's flat volume is filled at a time, and read at its `positions`."""
    peak, decay, least, is_sphere, union = gaussian
    reach, row = math.sqrt(max(0.0, math.log(least / peak) / decay)), shape[2] + 1
    along_y, along_z = np.empty((len(foci), shape[1])), np.zeros((len(foci), row + 8))
    for focus in range(len(foci)):
        for axis, along in ((1, along_y), (2, along_z)):
            for index in range(*_along(foci[focus, axis], reach, step[axis], shape[axis])):
                along[focus, index] = math.exp(decay * (index * step[axis] - foci[focus, axis]) ** 2)
    size, count = row * (shape[1] + 1), np.uint64(0)
    plane, voxels, scores = np.zeros(size + 8), np.empty(len(positions), np.uint32), np.empty(len(positions))
    for i in range(shape[0]):
        low, high = shape[1], 0
        for focus in range(len(foci)):
            square = (i * step[0] - foci[focus, 0]) ** 2
            if square > reach**2:
                continue
            along_x, left = peak * math.exp(decay * square), math.sqrt(reach**2 - square)
            rows = _along(foci[focus, 1], left, step[1], shape[1])
            low, high = min(low, rows[0]), max(high, rows[1])
            for k in range(*_along(foci[focus, 2], left, step[2], shape[2]), 8):
                in_row = load(along_z, focus * (row + 8) + k, 8)
                for j in range(*rows):
                    at, height = j * row + k, along_x * along_y[focus, np.uint64(j)]
                    old, new = load(plane, at, 8), multiply(repeat(height, 8), in_row)
                    joint = subtract(add(old, new), multiply(old, new)) if union else maximum(old, new)
                    store(plane, at, joint)
        start = (i + 2) * size
        first = np.searchsorted(positions, start + low * row)
        for voxel in range(first, np.searchsorted(positions, start + high * row)):
            value = plane[np.uint64(positions[np.uint64(voxel)] - start)]
            voxels[count], scores[count] = voxel, value
            count += np.uint64(value >= least)
        plane[low * row : high * row] = 0
    if is_sphere:
        scores[:count] = 1
    else:
        _to_scores(scores[:count], 1.0 if union else peak)
    return voxels[:count], scores[:count]


@kernel
def _to_scores(values: Floats, highest: float) -> None:
    """For small MA values a series is as exact as the logarithm, and many times quicker."""
    for index in range(len(values)):
        v = values[index]
        series = v * (1 + v * (1 / 2 + v * (1 / 3 + v * (1 / 4 + v * (1 / 5 + v * (1 / 6 + v * (1 / 7)))))))
        values[index] = series if v < _SMALL else -v
    for index in range(len(values) if highest >= _SMALL else 0):
        if values[index] < 0:
            values[index] = -math.log1p(max(values[index], 1e-15 - 1))


@kernel
def _tally(voxels: Ints, scores: Floats, width: float, total: Floats) -> Ints:
    """Add the scores to `total`, and count the voxels in each bin."""
    top = 0
    for index in range(len(scores)):
        top = max(top, _bin(scores[index], width))
    counts = np.zeros(top + 1, np.int64)
    for index in range(len(scores)):
        total[np.uint64(voxels[index])] += scores[index]
        counts[np.uint64(_bin(scores[index], width))] += 1
    counts[0] += len(total) - len(voxels)
    return counts
