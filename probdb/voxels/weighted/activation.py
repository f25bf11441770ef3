"""Modelled activation (MA) maps.

They are kept as −ln(1 − MA), called a score: scores add over experiments, and ALE = 1 − exp(−sum).
In MKDA the kernel is a sphere around the voxel of a focus. Its score is 1, so the sum is a count.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.errors import Error
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_NEGLIGIBLE = 1e-10
_HIGHEST_PEAK = 0.25
_ROUNDING = 1e-6  # mm²: a voxel on the surface of a sphere is inside


class Shape(NamedTuple):
    """A kernel: a Gaussian with the standard deviation `sigma`, or a sphere if there is a `radius` (mm)."""

    sigma: float
    radius: float | None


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


def activation(experiment: Experiment, mask: Mask, union: bool) -> Floats:
    """The experiment's score at each voxel, from the maximum over its foci or from their union."""
    return summed([experiment], mask, union)[0]


def summed(experiments: Sequence[Experiment], mask: Mask, union: bool) -> tuple[Floats, list[Floats]]:
    """The sum of the experiments' scores at each voxel, and each one's share of the voxels in each bin."""
    total, own, histograms = np.zeros(mask.size), np.zeros(mask.size), []
    lattice = np.array(mask.grid.step), mask.box.numbers
    for experiment in experiments:
        if radius := experiment.radius:
            foci = _voxel_centres(experiment.foci, mask.grid.affine) - mask.box.corner
            _spread(foci, 1.0, 0.0, math.sqrt(radius**2 + _ROUNDING), False, *lattice, own)
        else:
            peak, decay = kernel_peak(experiment.sigma, mask), -0.5 / experiment.sigma**2
            reach = math.sqrt(max(0.0, math.log(_NEGLIGIBLE / peak) / decay))
            foci = np.ascontiguousarray(experiment.foci - mask.box.corner)
            _spread(foci, peak, decay, reach, union, *lattice, own)
        width = experiment.width(mask)
        highest = 1 if radius else -math.log1p(-peak) * (len(foci) if union else 1)
        counts = np.zeros(int(highest / width) + 3, np.int64)
        histograms.append(_drain(own, bool(radius), width, total, counts) / mask.size)
    return total, histograms


def _voxel_centres(points: Floats, affine: Floats) -> Floats:
    """A point halfway between two voxels goes to the even index, as in NiMARE, so that the counts agree."""
    inverse = np.linalg.inv(affine)
    return np.asarray(np.rint(points @ inverse[:3, :3].T + inverse[:3, 3]) @ affine[:3, :3].T + affine[:3, 3])


def bin_width(mask: Mask) -> float:
    """Scores are counted in bins of 1e-5 on a 2 mm grid. Like the scores, it grows with a voxel's volume."""
    return 1e-5 * mask.voxel_mm3 / 8


@kernel
def to_bins(scores: Floats, width: float) -> Ints:
    return (scores * (1 / width) + 0.5).astype(np.int64)


@kernel
def _along(centre: float, reach: float, step: float, size: int) -> tuple[int, int]:
    """The range of voxels on one axis that lie within `reach` of `centre`."""
    first = min(max(np.ceil((centre - reach) / step), 0), size)
    return int(first), int(max(min(np.floor((centre + reach) / step) + 1, size), first))


@kernel
def _spread(
    foci: Floats,
    peak: float,
    decay: float,
    reach: float,
    union: bool,
    step: Floats,
    numbers: NDArray[np.int32],
    out: Floats,
) -> None:
    along_y, along_z = np.empty(numbers.shape[1]), np.empty(numbers.shape[2])
    for focus in range(len(foci)):
        x, y, z = foci[focus, 0], foci[focus, 1], foci[focus, 2]
        rows = _along(y, reach, step[1], numbers.shape[1])
        for j in range(*rows):
            along_y[j] = math.exp(decay * (j * step[1] - y) ** 2)
        for k in range(*_along(z, reach, step[2], numbers.shape[2])):
            along_z[k] = math.exp(decay * (k * step[2] - z) ** 2)
        for i in range(*_along(x, reach, step[0], numbers.shape[0])):
            along_x = peak * math.exp(decay * (i * step[0] - x) ** 2)
            for j in range(*rows):
                left = reach**2 - (i * step[0] - x) ** 2 - (j * step[1] - y) ** 2
                if left < 0:
                    continue
                first, stop = _along(z, math.sqrt(left), step[2], numbers.shape[2])
                height = along_x * along_y[j]
                for k in range(np.uint64(first), np.uint64(stop)):
                    voxel = numbers[np.uint64(i), np.uint64(j), k]
                    if voxel >= 0:
                        old, new = out[np.uint64(voxel)], height * along_z[k]
                        out[np.uint64(voxel)] = old + new - old * new if union else max(old, new)


@kernel
def _drain(own: Floats, are_scores: bool, width: float, total: Floats, counts: Ints) -> Ints:
    """Add an experiment's MA values to `total` as scores, and clear them. Counts its voxels in each bin."""
    top = reached = 0
    for voxel in range(len(own)):
        score = value = own[voxel]
        if value == 0:
            continue
        if not are_scores:
            # Below 1e-3 the series is exact to 1e-12, and several times quicker.
            series = value * (1 + value * (1 / 2 + value * (1 / 3 + value / 4)))
            score = series if value < 1e-3 else -math.log1p(-min(value, 1 - 1e-15))
        total[voxel] += score
        own[voxel] = 0
        number = int(score * (1 / width) + 0.5)
        if number > 0:
            counts[number] += 1
            top, reached = max(top, number), reached + 1
    counts[0] = len(own) - reached
    return counts[: top + 1]
