"""The difference of two groups' ALE maps, tested by permuting the experiments between the groups.

The scores of all experiments at a voxel have a fixed total, so the difference of the ALE values there rises
with the first group's sum alone. That sum is what gets ranked.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.methods.estimation import ADVISED_EXPERIMENTS
from probdb.analyses.ale.methods.ranking import Ranking, binned, foci_strata, ranked, shuffled, weighted_sum
from probdb.arrays.types import Floats
from probdb.stats.correction import Method
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.activation import Experiment

_SMALL_SHARE = 0.0005  # of the mask: about the smallest cluster that survives in a whole brain
_UNEQUAL_FOCI_Z = 2.5
_TERMS = 40  # of the series for the mean ALE value


@dataclass(frozen=True, eq=False)
class Difference:
    """A balanced contrast also has the `size` of its subsamples, and the mean difference of their maps."""

    ranking: Ranking
    size: int | None = None
    balanced: Floats | None = None


def subsample_size(experiments: int) -> int:
    """As in JALE: halfway from the number of experiments to 17, and at least 2 below that number."""
    return max(2, min((experiments + ADVISED_EXPERIMENTS) // 2, experiments - 2))


def contrast(
    first: Sequence[Experiment],
    second: Sequence[Experiment],
    mask: Mask,
    method: Method,
    size: int | None = None,
    stratified: bool = True,
) -> Difference:
    """With a `size` it is balanced. If `stratified`, only experiments of about as many foci swap."""
    experiments = [*first, *second]
    bins, in_first = binned(experiments, mask, method.union), np.arange(len(experiments)) < len(first)
    # The difference of the mean scores allows for unequal groups, so peaks are looked for in that.
    excess = np.abs(weighted_sum(bins, np.where(in_first, 1 / len(first), -1 / len(second))))
    strata = foci_strata(experiments) if stratified else np.zeros(len(experiments), np.int64)
    ranking = ranked(bins, shuffled(in_first.astype(np.int8), strata, method), excess, mask, method)
    if not size:
        return Difference(ranking)
    one, other = (
        size * own.mean(axis=0) if first[0].radius else _mean_ale(own, first[0].width(mask), size)
        for own in (bins[: len(first)], bins[len(first) :])
    )
    return Difference(ranking, size, one - other)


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


def foci_warnings(first: Sequence[Experiment], second: Sequence[Experiment], stratified: bool) -> list[str]:
    """Where one group reports more foci than the other, beyond chance."""
    counts = np.array([len(one.foci) for one in (*first, *second)])
    in_first = np.arange(len(counts)) < len(first)
    if (
        not np.ptp(counts)
        or np.corrcoef(np.log(counts), in_first)[0, 1] ** 2 * len(counts) < _UNEQUAL_FOCI_Z**2
    ):
        return []
    one, other = counts[in_first].mean(), counts[~in_first].mean()
    means = f"One group has {one:.1f} foci per experiment and the other {other:.1f}."
    if stratified:
        return [f"{means} The contrast compares only experiments of about as many, so it loses power."]
    return [f"{means} With --no-strata, that alone can make clusters in the contrast."]


@kernel
def _mean_ale(bins: NDArray[np.int32], width: float, size: int) -> Floats:
    """The mean ALE map of all subsamples of a size, exactly.

    By inclusion and exclusion, ALE is an alternating sum over j of the products of j MA values. A subsample
    has j given experiments with a chance that depends on j alone.
    """
    count, terms = len(bins), min(size, _TERMS)
    mean, sums = np.zeros(bins.shape[1]), np.empty(terms + 1)
    for voxel in range(len(mean)):
        sums[0], sums[1:], used = 1.0, 0.0, 0
        for value in bins[:, voxel]:
            if value:
                used, negated = min(used + 1, terms), math.expm1(-value * width)
                for j in range(used, 0, -1):
                    sums[j] += sums[j - 1] * negated * (size - j + 1) / (count - j + 1)
        mean[voxel] = 0.0 - sums[1:].sum()
    return mean
