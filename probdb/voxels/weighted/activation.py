"""Modelled activation (MA) maps.

They are kept as −ln(1 − MA), called a score: scores add over experiments, and ALE = 1 − exp(−sum).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.errors import Error
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_NEGLIGIBLE = 1e-10
_HIGHEST_PEAK = 0.25


@dataclass(frozen=True, eq=False)
class Experiment:
    """`foci` is n×3, in MNI mm. `sigma` is the kernel's standard deviation in mm."""

    name: str
    foci: Floats
    sigma: float
    subjects: int | None = None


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


def activation(experiment: Experiment, mask: Mask, union: bool) -> Floats:
    """The experiment's score at each voxel, from the maximum over its foci or from their union."""
    scores = np.zeros(mask.size)
    foci = np.ascontiguousarray(experiment.foci - mask.box.corner)
    peak = kernel_peak(experiment.sigma, mask)
    _spread(foci, experiment.sigma, peak, union, np.array(mask.grid.step), mask.box.numbers, scores)
    return scores


def ale_of(scores: Floats) -> Floats:
    return -np.expm1(-scores)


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
    sigma: float,
    peak: float,
    union: bool,
    step: Floats,
    numbers: NDArray[np.int32],
    out: Floats,
) -> None:
    decay = -0.5 / sigma**2
    reach = math.sqrt(max(0.0, math.log(_NEGLIGIBLE / peak) / decay))
    along_z = np.empty(numbers.shape[2])
    for focus in range(len(foci)):
        x, y, z = foci[focus, 0], foci[focus, 1], foci[focus, 2]
        for k in range(*_along(z, reach, step[2], numbers.shape[2])):
            along_z[k] = math.exp(decay * (k * step[2] - z) ** 2)
        for i in range(*_along(x, reach, step[0], numbers.shape[0])):
            for j in range(*_along(y, reach, step[1], numbers.shape[1])):
                across = (i * step[0] - x) ** 2 + (j * step[1] - y) ** 2
                if across > reach**2:
                    continue
                height = peak * math.exp(decay * across)
                for k in range(*_along(z, math.sqrt(reach**2 - across), step[2], numbers.shape[2])):
                    voxel = numbers[i, j, k]
                    if voxel >= 0:
                        old, new = out[voxel], height * along_z[k]
                        out[voxel] = old + new - old * new if union else max(old, new)
    for voxel in range(len(out)):
        value = out[voxel]
        # Below 1e-3 the series is exact to 1e-12, and several times quicker.
        series = value * (1 + value * (1 / 2 + value * (1 / 3 + value / 4)))
        out[voxel] = series if value < 1e-3 else -math.log1p(-min(value, 1 - 1e-15))
