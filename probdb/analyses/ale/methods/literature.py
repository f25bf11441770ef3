"""The literature as the null: each experiment is replaced by a random study with about as many peaks.

The summed scores have a distribution of their own at each voxel. Its mean, variance and third moment follow
from those of the studies in each band, and give a z score as in the stratified test of a query.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb import evidence, settings
from probdb.analyses.peak_bands import BANDS
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.stats.deviates import score_z
from probdb.stats.evidence_maps import z_to_log10_p
from probdb.voxels.clusters import largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment, Shape, all_foci
from probdb.voxels.weighted.relocation import draws_per_block
from probdb.voxels.weighted.stamper import Foci, Stamper

# z is counted in bins, as the scores of the uniform null are.
_BINS_PER_Z = 1000
_LOWEST_Z = -6


def peak_bands(studies: Sequence[Floats]) -> Ints:
    """The `PeakCountBand` of each set of foci."""
    foci, owners = all_foci(studies)
    query = f"WITH peaks AS (FROM arguments), studies AS (SELECT DISTINCT study FROM peaks) {BANDS}"
    return evidence.select(query, study=owners.astype(float), x=foci[:, 0], y=foci[:, 1], z=foci[:, 2])[
        "band"
    ]


class Literature:
    """The foci of all studies that may be drawn, among them the experiments that are tested."""

    def __init__(self, studies: Sequence[Floats], mask: Mask, union: bool, description: str = "") -> None:
        self.mask, self.union, self.description = mask, union, description
        self.foci, self.starts = np.concatenate(studies), np.cumsum([0, *map(len, studies)])
        self.bands = peak_bands(studies)
        self.moments = lru_cache(settings.memory() // (100 * mask.size))(self._moments)

    def of(self, studies: Ints, values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
        """For each focus of these studies: its value among those of all foci, and its study's place."""
        counts = self.starts[studies + 1] - self.starts[studies]
        owners = np.repeat(np.arange(len(studies)), counts)
        shifts = self.starts[studies] - np.cumsum(counts) + counts
        return values[np.arange(len(owners)) + shifts[owners]], owners

    def _moments(self, shape: Shape, band: int) -> NDArray[np.float32]:
        """The mean, variance and third moment of the bins of one random study, at each voxel."""
        stamper = Stamper([shape], self.mask)
        members = np.flatnonzero(self.bands == band)
        points, owners = self.of(members, self.foci)
        foci = Foci(stamper.positions_of(points), owners, np.zeros_like(owners))
        mean, squares, cubes = stamper.powers(foci, self.union) / len(members)
        variance = np.maximum(squares - mean * mean, 0)
        return np.array([mean, variance, cubes - mean * (3 * variance + mean * mean)], np.float32)


class LiteratureTest:
    """Maps of z in bins, for these experiments and for studies drawn in their place.

    Both go through the same code, in which a focus lies at the centre of its voxel.
    """

    def __init__(self, experiments: Sequence[Experiment], literature: Literature) -> None:
        self.literature, self._stamper = (
            literature,
            Stamper([one.shape for one in experiments], literature.mask),
        )
        present, own = np.unique(literature.bands), peak_bands([one.foci for one in experiments])
        self._bands = present[np.abs(present - own[:, None]).argmin(axis=1)]
        self._moments = _summed_moments(experiments, self._bands, literature)
        self.draws_per_block = draws_per_block(experiments, literature.mask)

        foci, owners = all_foci([one.foci for one in experiments])
        total = self._stamper.volume(self._foci(self._stamper.positions_of(foci), owners))
        self.bins = _all_bins(total[self._stamper.lanes], self._moments)

    def log_null(self, log_p: float) -> Floats:
        """ln p of each bin up to the highest observed one, and on until it is below `log_p`."""
        highest = max(self.bins.max() / _BINS_PER_Z + _LOWEST_Z, math.sqrt(-2 * log_p))
        return _log_tail(math.ceil(highest))

    def scheme(self, count: int, seed: int) -> "_MatchedStudies":
        return _MatchedStudies(self.literature.bands, self._bands, count, seed)

    def maxima(self, threshold: int) -> Callable[[Ints], Floats]:
        """The statistic of a block of draws: the size and mass of the largest cluster, and the top bin."""
        literature, box = self.literature, self.literature.mask.box
        positions = self._stamper.positions_of(literature.foci)
        mean, variance, _ = self._moments
        plain = np.array([mean, np.where(variance > 0, np.maximum(variance, 1e-30) ** -0.5, 0)], np.float32)
        layout = self._stamper.lanes.astype(np.uint32), box.positions, box.strides

        def statistic(drawn: Ints) -> Floats:
            volumes = (
                self._stamper.volume(self._foci(*literature.of(studies, positions))) for studies in drawn
            )
            return np.array([_maxima(total, threshold, plain, self._moments, *layout) for total in volumes])

        return statistic

    def _foci(self, positions: Ints, owners: Ints) -> Foci:
        return Foci(positions, *self._stamper.labels(owners, self.literature.union))


@dataclass(frozen=True, eq=False)
class _MatchedStudies:
    """A scheme: another study of the same band for each experiment, as [draw, experiment]."""

    bands: Ints
    wanted: Ints
    count: int
    seed: int

    def blocks(self, size: int) -> Iterator[Ints]:
        random = np.random.default_rng(self.seed)
        strata = [
            (self.wanted == band, np.flatnonzero(self.bands == band)) for band in np.unique(self.wanted)
        ]
        for draws in chunks(self.count, size):
            block = np.empty((len(draws), len(self.wanted)), np.int64)
            for row in block:
                for places, members in strata:
                    # Pooling within a group can make experiments of a band that has too few studies.
                    count = int(places.sum())
                    row[places] = random.choice(members, count, replace=count > len(members))
            yield block


def _summed_moments(experiments: Sequence[Experiment], bands: Ints, literature: Literature) -> Floats:
    """Studies are drawn without replacement, which narrows the sum where they are much of their band."""
    cells = Counter(zip((one.shape for one in experiments), bands.tolist(), strict=True))
    total = np.zeros((3, literature.mask.size))
    with progress("Modelling the literature", len(cells)) as advance:
        each = in_threads(lambda cell: literature.moments(*cell), cells)
        for ((_, band), count), moments in zip(cells.items(), each, strict=True):
            drawn, size = int((bands == band).sum()), int((literature.bands == band).sum())
            left = 1 if drawn > size else (size - drawn) / max(1, size - 1)
            skew = 1 if drawn > size else left * (size - 2 * drawn) / max(1, size - 2)
            total += moments * count * np.array([[1], [left], [skew]])
            advance(1)
    return total


@lru_cache(maxsize=8)
def _log_tail(highest_z: int) -> Floats:
    bins = np.arange((highest_z - _LOWEST_Z) * _BINS_PER_Z + 1)
    return z_to_log10_p(bins / _BINS_PER_Z + _LOWEST_Z) * math.log(10)


@kernel
def _bin(total: float, moments: Floats, voxel: int) -> int:
    z = score_z(total - moments[0, voxel], moments[1, voxel], moments[2, voxel])
    return int(max(z - _LOWEST_Z, 0.0) * _BINS_PER_Z + 0.5)


@kernel
def _all_bins(totals: NDArray[np.uint32], moments: Floats) -> Ints:
    bins = np.empty(len(totals), np.int64)
    for voxel in range(len(totals)):
        bins[voxel] = _bin(totals[voxel], moments, voxel)
    return bins


@kernel
def _maxima(
    total: NDArray[np.uint32],
    threshold: int,
    plain: NDArray[np.float32],
    moments: Floats,
    lanes: NDArray[np.uint32],
    in_box: Ints,
    strides: Ints,
) -> tuple[float, float, float]:
    """z is never above the plain standard score, so that rules out nearly all voxels."""
    above, weights, count = np.empty(len(lanes), np.int64), np.empty(len(lanes)), 0
    top, least = 0, -np.inf
    for voxel in range(len(lanes)):
        value = total[lanes[voxel]]
        if (np.float32(value) - plain[0, voxel]) * plain[1, voxel] < least:
            continue
        own = _bin(value, moments, voxel)
        if own > top:
            top, least = own, (min(own, threshold) - 2) / _BINS_PER_Z + _LOWEST_Z
        if own >= threshold:
            above[count], weights[count] = in_box[voxel], own - threshold + 1
            count += 1
    size, mass = largest(above[:count], weights[:count], strides)
    return size, mass, float(top)
