"""The difference of two groups' ALE maps, tested by permuting the experiments between the groups.

The scores of all experiments at a voxel have a fixed total, so the difference of the ALE values there rises
with the first group's sum alone. That sum is what gets ranked. The observed grouping is one more column
beside the permuted ones: it goes through the same code, and no voxel is chosen by looking at it first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb import settings
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats
from probdb.errors import Error, LimitError
from probdb.stats.correction import Finding, Maxima, Method, cluster_level, permutation_p, voxel_level
from probdb.stats.false_discovery import q_values
from probdb.stats.resampling import Shuffles, with_progress
from probdb.voxels.clusters import find_clusters, largest
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment, activation, ale_of, bin_width, to_bins

SUMS_PER_CHUNK = 400_000_000
_BYTES_PER_EXTREME = 64
_BLOCK = 64
_SMALL_SHARE = 0.0005  # of the mask: about the smallest cluster that survives in a whole brain


@dataclass(frozen=True, eq=False)
class Difference:
    """`p` is two-sided and uncorrected. `z` is the first group's sum in the permutations' standard units.

    `excess` is the size of the difference between the mean scores, which allows for unequal groups.
    `forming` has the voxels that form clusters, for the first group and for the second.
    """

    mask: Mask
    method: Method
    ale: Floats
    excess: Floats
    p: Floats
    z: Floats
    forming: NDArray[np.bool_]
    maxima: Maxima


def contrast(
    first: Sequence[Experiment], second: Sequence[Experiment], mask: Mask, method: Method
) -> Difference:
    count, groupings = len(first) + len(second), method.permutations + 1
    rank = _cluster_forming_rank(method)
    if method.correction == "fdr" and 2 / groupings > method.alpha:
        raise Error(
            f"{method.permutations} permutations can't give a two-sided p-value of {method.alpha:g} or less",
            hint="FDR in a contrast needs thousands of permutations. The default is 10,000.",
        )
    _check_memory(mask.size * (4 * count + 2 * rank * _BYTES_PER_EXTREME) + count * groupings)

    bins, sums = np.empty((count, mask.size), np.int32), np.zeros((2, mask.size))
    modelled = in_threads(lambda experiment: activation(experiment, mask, method.union), [*first, *second])
    for index, scores in enumerate(modelled):
        bins[index] = to_bins(scores, bin_width(mask))
        sums[int(index >= len(first))] += scores
    observed = np.arange(count) < len(first)
    (shuffled,) = Shuffles(observed, method.permutations, method.seed).blocks(method.permutations)
    in_first = np.column_stack([observed, shuffled.T]).copy(order="C")
    p, z, highest, extremes = _rank_voxels(bins, -in_first.astype(np.int8), len(first), rank, mask)

    sides, voxels, weights = extremes
    order = np.argsort(sides, kind="stable")
    sized = [
        largest(mask.box.positions[voxels[own]], weights[own].astype(float), mask.box.strides)
        for own in np.split(order, np.cumsum(np.bincount(sides, minlength=2 * groupings))[:-1])
    ]
    size, mass = np.array(sized).reshape(groupings, 2, 2).max(axis=1)[1:].T
    maxima = Maxima(size, mass, highest[1:])

    forming = np.zeros((2, mask.size), bool)
    forming[sides[sides < 2], voxels[sides < 2]] = True
    excess = np.abs(sums[0] / len(first) - sums[1] / len(second))
    return Difference(mask, method, ale_of(sums[0]) - ale_of(sums[1]), excess, p, z, forming, maxima)


def correct_difference(difference: Difference) -> list[Finding]:
    """The clusters where the first group converges more, and those where the second does."""
    mask, method, z, heights = difference.mask, difference.method, difference.z, difference.excess
    if method.by_cluster:
        candidates = [find_clusters(mask, selected, heights) for selected in difference.forming]
        return [cluster_level(clusters, np.abs(z), difference.maxima, method) for clusters in candidates]
    if method.correction == "voxel":
        corrected = permutation_p(np.abs(z), difference.maxima.voxel)
    else:
        corrected = q_values(difference.p)
    return [voxel_level(mask, np.where(side, corrected, 1), heights, method) for side in (z > 0, z < 0)]


def resolution_warnings(first: int, second: int, voxels: int, method: Method) -> list[str]:
    """Where the smallest possible p-value leaves a contrast of groups of these sizes little or no power."""
    ways = math.comb(first + second, first)
    # Equal groups can swap, which gives the same difference with the other sign.
    lowest = {"cluster": 1 / ways, "voxel": (1 + (first == second)) / ways, "fdr": 2 / ways}
    kind = method.correction.partition("-")[0]
    level = min(method.cluster_p, method.alpha) if method.by_cluster else method.alpha
    if lowest[kind] > level:
        return [
            f"Groups of {first} and {second} experiments can be formed in only {ways:,} ways, too few for a "
            f"p-value of {level:g}. So an empty contrast says nothing about the groups."
        ]
    floor = max(lowest["fdr"], 2 / (1 + method.permutations))
    if kind != "fdr" or floor / method.alpha < _SMALL_SHARE:
        return []
    return [
        f"No p-value of this contrast can be below {floor:.2g}, so FDR finds nothing unless at least "
        f"{math.ceil(voxels * floor / method.alpha):,} voxels survive together. More --permutations, or a "
        "correction by cluster, can find smaller differences."
    ]


def _cluster_forming_rank(method: Method) -> int:
    """How many groupings at a voxel can have a one-sided p below the cluster-forming level."""
    if not method.by_cluster:
        return 0
    groupings = method.permutations + 1
    rank = int((np.arange(1, groupings + 1) / groupings < method.cluster_p).sum())
    if not rank:
        raise Error(
            f"in a contrast, {method.permutations} permutations can't give a voxel a p-value below "
            f"{method.cluster_p:g}, so no cluster could form",
            hint=f"Use at least {math.floor(1 / method.cluster_p)} permutations.",
        )
    return rank


def _check_memory(needed: int) -> None:
    if needed > settings.memory():
        raise LimitError(
            f"this contrast needs {needed / 1e9:.1f} GB, and the limit is {settings.memory() / 1e9:.1f} GB",
            hint="Use a smaller mask or fewer permutations, or raise PROBDB_MEMORY.",
        )


def _rank_voxels(
    bins: NDArray[np.int32], masks: NDArray[np.int8], first_count: int, rank: int, mask: Mask
) -> tuple[Floats, Floats, Floats, list[NDArray[Any]]]:
    """p and z of each voxel, the highest |z| of each grouping, and the extremes that `_rank` finds."""

    def run(span: range) -> tuple[Any, ...]:
        block = np.ascontiguousarray(bins[:, span.start : span.stop].T)
        return _rank(block, masks, first_count, rank, span.start)

    highest, parts = np.zeros(masks.shape[1]), []
    spans = chunks(mask.size, max(1, SUMS_PER_CHUNK // masks.size))
    for own_highest, *part in with_progress("Permuting experiments", mask.size, run, spans):
        highest = np.maximum(highest, own_highest)
        parts.append(part)
    p, z, *extremes = map(np.concatenate, zip(*parts, strict=True))
    return p, z, highest, extremes


@kernel
def _rank(
    block: NDArray[np.int32], masks: NDArray[np.int8], first_count: int, rank: int, offset: int
) -> tuple[Any, ...]:
    """Rank the groupings at each voxel of a block of voxels × experiments.

    `masks` has all bits set where an experiment is in a grouping's first group. An extreme is a side
    (2 · grouping, plus 1 if the second group leads), a voxel, and its |z|.
    """
    count, groupings = masks.shape
    p, z, highest = np.ones(len(block)), np.zeros(len(block)), np.zeros(groupings, np.float32)
    room, found = 2 * rank * len(block), 0
    sides, voxels, weights = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    sums, scores = np.empty(groupings, np.int32), np.empty(groupings, np.float32)
    for voxel in range(len(block)):
        sums[:] = 0
        total = squares = 0.0
        for experiment in range(count):
            value, mask = block[voxel, experiment], masks[experiment]
            if value:
                total += value
                squares += float(value) ** 2
                for grouping in range(groupings):
                    sums[grouping] += value & mask[grouping]
        variance = first_count * (count - first_count) / (count * (count - 1)) * (squares - total**2 / count)
        if variance <= 0:
            continue
        mean, scale = np.float32(total * first_count / count), np.float32(variance**-0.5)
        for grouping in range(groupings):
            scores[grouping] = (np.float32(sums[grouping]) - mean) * scale
            highest[grouping] = max(highest[grouping], abs(scores[grouping]))
        z[voxel] = scores[0]

        for side in range(2):
            p[voxel] = min(p[voxel], 2 * _count_from(sums, sums[0]) / groupings)
            cut = _cut(sums, rank, int(total))
            for start in range(0, groupings if cut <= total else 0, _BLOCK):
                if _count_from(sums[start : start + _BLOCK], cut):
                    for grouping in range(start, min(start + _BLOCK, groupings)):
                        if sums[grouping] >= cut:
                            sides[found], voxels[found] = 2 * grouping + side, offset + voxel
                            weights[found] = abs(scores[grouping])
                            found += 1
            for grouping in range(groupings):
                sums[grouping] = np.int32(total) - sums[grouping]
    return highest, p, z, sides[:found].copy(), voxels[:found].copy(), weights[:found].copy()


@kernel
def _count_from(sums: NDArray[np.int32], least: int) -> int:
    count, bound = np.int32(0), np.int32(least)
    for index in range(len(sums)):
        count = np.int32(count + np.int32(sums[index] >= bound))
    return int(count)


@kernel
def _cut(sums: NDArray[np.int32], rank: int, total: int) -> int:
    """A value that as many of the sums reach as possible, but no more than `rank`."""
    low, high = 0, total + 1
    if rank == 0 or _count_from(sums, total) > rank:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        reaching = _count_from(sums, middle)
        if reaching == rank:
            return middle
        low, high = (middle, high) if reaching > rank else (low, middle)
    return high
