"""Permutation tests of a weighted sum of the experiments' scores at each voxel: contrasts and covariates.

The observed weights are one more column beside the permuted ones. They go through the same code, and no
voxel is chosen by looking at them first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb import settings
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Flags, Floats, Ints
from probdb.errors import Error, LimitError
from probdb.stats.correction import Finding, Maxima, Method, cluster_level, permutation_p, voxel_level
from probdb.stats.false_discovery import q_values
from probdb.stats.resampling import ShufflesWithin, with_progress
from probdb.voxels.clusters import find_clusters, largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment, activation, to_bins

LEAST_PER_STRATUM = 8
_NARROWEST_STRATUM = 1.25
SUMS_PER_CHUNK = 1_000_000_000
_BYTES_PER_EXTREME = 64
_BLOCK = 64


@dataclass(frozen=True, eq=False)
class Ranking:
    """`p` is two-sided and uncorrected, and `z` is the sum in the permutations' standard units.

    `forming` has the voxels that form clusters, for high sums and for low ones. Peaks are those of `heights`.
    """

    mask: Mask
    method: Method
    heights: Floats
    p: Floats
    z: Floats
    forming: Flags
    maxima: Maxima

    def findings(self) -> list[Finding]:
        """The clusters where the sum is high, and those where it is low."""
        mask, method, z, heights = self.mask, self.method, self.z, self.heights
        if method.by_cluster:
            candidates = [find_clusters(mask, selected, heights) for selected in self.forming]
            return [cluster_level(clusters, np.abs(z), self.maxima, method) for clusters in candidates]
        by_voxel = method.correction == "voxel"
        corrected = permutation_p(np.abs(z), self.maxima.voxel) if by_voxel else q_values(self.p)
        return [voxel_level(mask, np.where(side, corrected, 1), heights, method) for side in (z > 0, z < 0)]


def check_resolution(method: Method) -> None:
    """Refuse too few permutations: here they give each voxel's own p-value too."""
    if method.correction == "fdr" and 2 / (method.permutations + 1) > method.alpha:
        raise Error(
            f"{method.permutations} permutations can't give a two-sided p-value of {method.alpha:g} or less",
            hint="FDR in a contrast, or with a covariate, needs thousands. The default is 10,000.",
        )
    if method.by_cluster and not _cluster_forming_rank(method):
        raise Error(
            f"in a contrast or with a covariate, {method.permutations} permutations can't give a voxel a "
            f"p-value below {method.cluster_p:g}, so no cluster could form",
            hint=f"Use at least {math.floor(1 / method.cluster_p)} permutations.",
        )


def check_memory(experiments: int, mask: Mask, method: Method) -> None:
    extremes = 2 * _cluster_forming_rank(method) * _BYTES_PER_EXTREME
    needed = mask.size * (4 * experiments + extremes) + experiments * 10 * method.permutations
    if needed > settings.memory():
        raise LimitError(
            f"permuting {experiments:,} experiments needs {needed / 1e9:.1f} GB, and the limit is "
            f"{settings.memory() / 1e9:.1f} GB",
            hint="Use a smaller mask or fewer permutations, or raise PROBDB_MEMORY.",
        )


def binned(experiments: Sequence[Experiment], mask: Mask, union: bool) -> NDArray[np.int32]:
    """The scores in bins, as [experiment, voxel]."""
    bins = np.zeros((len(experiments), mask.size), np.int32)

    def fill(row: int) -> None:
        voxels, scores = activation(experiments[row], mask, union)
        bins[row, voxels] = to_bins(scores, experiments[row].width(mask))

    list(in_threads(fill, range(len(experiments))))
    return bins


def weighted_sum(bins: NDArray[np.int32], weights: Floats) -> Floats:
    return np.concatenate([weights @ bins[:, span.start : span.stop] for span in chunks(bins.shape[1], 2048)])


def foci_strata(experiments: Sequence[Experiment]) -> Ints:
    """Strata of experiments with about as many foci. None is small, or narrower than a PeakCountBand."""
    counts, kinds, sizes = np.unique(
        [len(one.foci) for one in experiments], return_inverse=True, return_counts=True
    )
    strata, stratum, lowest, filled, left = [], 0, counts[0], 0, len(experiments)
    for count, size in zip(counts.tolist(), sizes.tolist(), strict=True):
        if min(filled, left) >= LEAST_PER_STRATUM and count > _NARROWEST_STRATUM * lowest:
            stratum, lowest, filled = stratum + 1, count, 0
        strata.append(stratum)
        filled, left = filled + size, left - size
    return np.array(strata)[kinds]


def shuffled(values: NDArray[Any], strata: Ints, method: Method) -> NDArray[Any]:
    """The values as they are and then in each permutation, as [grouping, experiment]."""
    blocks = ShufflesWithin(strata, method.permutations, method.seed).blocks(1000)
    return np.vstack([values, *(values[block] for block in blocks)])


def ranked(
    bins: NDArray[np.int32], weights: NDArray[np.int8], heights: Floats, mask: Mask, method: Method
) -> Ranking:
    """`weights` is [grouping, experiment], and the first grouping is the observed one."""
    (groupings, count), rank = weights.shape, _cluster_forming_rank(method)
    by_experiment = np.ascontiguousarray(weights.T)
    moments = weights.mean(axis=0), np.cov(by_experiment, bias=True)

    def run(span: range) -> tuple[Any, ...]:
        block = np.ascontiguousarray(bins[:, span.start : span.stop].T)
        return _rank(block, by_experiment, *moments, rank, span.start)

    highest, parts = np.zeros(groupings), []
    spans = chunks(mask.size, max(1, SUMS_PER_CHUNK // (groupings * count)))
    for own_highest, *part in with_progress("Permuting experiments", mask.size, run, spans):
        highest = np.maximum(highest, own_highest)
        parts.append(part)
    p, z, sides, voxels, sizes = map(np.concatenate, zip(*parts, strict=True))

    order = np.argsort(sides, kind="stable")
    ends = np.cumsum(np.bincount(sides, minlength=2 * groupings))
    found = _largest_of_each(
        mask.box.positions[voxels[order]], sizes[order].astype(float), ends, mask.box.strides
    )
    size, mass = found.reshape(groupings, 2, 2).max(axis=1)[1:].T
    forming = np.zeros((2, mask.size), bool)
    forming[sides[sides < 2], voxels[sides < 2]] = True
    return Ranking(mask, method, heights, p, z, forming, Maxima(size, mass, highest[1:]))


def _cluster_forming_rank(method: Method) -> int:
    """How many groupings at a voxel can have a one-sided p below the cluster-forming level."""
    groupings = method.permutations + 1
    return int((np.arange(1, groupings + 1) / groupings < method.cluster_p).sum()) if method.by_cluster else 0


@kernel
def _largest_of_each(positions: Ints, weights: Floats, ends: Ints, strides: Ints) -> Floats:
    found, start = np.empty((len(ends), 2)), 0
    for index, end in enumerate(ends):
        found[index, 0], found[index, 1] = largest(positions[start:end], weights[start:end], strides)
        start = end
    return found


@kernel
def _rank(
    block: NDArray[np.int32],
    weights: NDArray[np.int8],
    means: Floats,
    covariances: Floats,
    rank: int,
    offset: int,
) -> tuple[Any, ...]:
    """Rank the groupings at each voxel of a block of voxels × experiments.

    An extreme is a side (2 · grouping, plus 1 for a low sum), a voxel, and its |z|.
    """
    groupings = weights.shape[1]
    p, z, highest = np.ones(len(block)), np.zeros(len(block)), np.zeros(groupings, np.float32)
    room, found = 2 * rank * len(block), 0
    sides, voxels, sizes = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    sums, scores = np.empty(groupings, np.int32), np.empty(groupings, np.float32)
    for voxel in range(len(block)):
        values = block[voxel]
        reaching = np.flatnonzero(values)
        mean = variance = squares = 0.0
        for one in reaching:
            mean += values[one] * means[one]
            squares += float(values[one]) ** 2
            for other in reaching:
                variance += float(values[one]) * values[other] * covariances[one, other]
        if variance <= 1e-9 * squares:
            continue
        sums[:] = 0
        for one in reaching:
            value, own = values[one], weights[one]
            for grouping in range(groupings):
                sums[grouping] += np.int32(value * np.int32(own[grouping]))
        centre, scale = np.float32(mean), np.float32(variance**-0.5)
        for grouping in range(groupings):
            scores[grouping] = (np.float32(sums[grouping]) - centre) * scale
            highest[grouping] = max(highest[grouping], abs(scores[grouping]))
        z[voxel] = scores[0]

        for side in range(2):
            p[voxel] = min(p[voxel], 2 * _count_from(sums, sums[0]) / groupings)
            cut, left = _cut(sums, rank)
            for start in range(0, groupings, _BLOCK):
                if not left:
                    break
                if _count_from(sums[start : start + _BLOCK], cut):
                    for grouping in range(start, min(start + _BLOCK, groupings)):
                        if sums[grouping] >= cut:
                            sides[found], voxels[found] = 2 * grouping + side, offset + voxel
                            sizes[found] = abs(scores[grouping])
                            found, left = found + 1, left - 1
            for grouping in range(groupings):
                sums[grouping] = -sums[grouping]
    return highest, p, z, sides[:found].copy(), voxels[:found].copy(), sizes[:found].copy()


@kernel
def _count_from(sums: NDArray[np.int32], least: int) -> int:
    count, bound = np.int32(0), np.int32(least)
    for index in range(len(sums)):
        count = np.int32(count + np.int32(sums[index] >= bound))
    return int(count)


@kernel
def _cut(sums: NDArray[np.int32], rank: int) -> tuple[int, int]:
    """A value that as many of the sums reach as possible, but no more than `rank`; and how many do."""
    top, floor = sums[0], sums[0]
    for index in range(len(sums)):
        top = max(top, sums[index])
    for index in range(rank + 1):
        floor = min(floor, sums[index])
    low, high, reached = int(floor), top + 1, 0
    if rank == 0 or _count_from(sums, top) > rank:
        return high, 0
    while high - low > 1 and reached < rank:
        middle = (low + high) // 2
        reaching = _count_from(sums, middle)
        low, high, reached = (middle, high, reached) if reaching > rank else (low, middle, reaching)
    return high, reached
