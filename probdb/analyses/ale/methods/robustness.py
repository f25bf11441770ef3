"""How much each cluster depends on single experiments, on the sample, and on unpublished ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.methods.estimation import Estimate, correct, estimate, permuted, uncorrected
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.stats.correction import Maxima
from probdb.voxels.clusters import Cluster, numbered
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import Experiment, activation, all_foci

_FAIL_SAFE_DRAWS = 5
_PERMUTATIONS_PER_SUBSAMPLE = 25


@dataclass(frozen=True, eq=False)
class Contributions:
    """Arrays of clusters × experiments.

    `share` is an experiment's part of the cluster's summed scores. `ale_drop` is the jackknife: the mean
    over the cluster of the fraction of the ALE value that goes with the experiment.
    """

    foci: Ints
    share: Floats
    ale_drop: Floats


@dataclass(frozen=True, eq=False)
class Stability:
    """The share of the subsamples, each of `size` experiments, in which each voxel survives."""

    shares: Floats
    size: int
    subsamples: int


def foci_inside(experiments: Sequence[Experiment], clusters: list[Cluster], mask: Mask) -> Ints:
    """How many foci each cluster (rows) has of each experiment."""
    grid, (foci, owners) = mask.grid, all_foci([one.foci for one in experiments])
    inside, counts = grid.contains(foci), np.zeros((len(clusters) + 1, len(experiments)), np.int64)
    numbers = numbered(clusters, mask)[mask.numbers_at(grid.snap(foci[inside]).T)]
    np.add.at(counts, (numbers, owners[inside]), 1)
    return counts[1:]


def contributions(fit: Estimate, clusters: list[Cluster]) -> Contributions:
    numbers, ale = numbered(clusters, fit.mask), fit.ale
    is_count = bool(fit.experiments[0].radius)
    # Without an experiment, ALE falls by the odds of its MA times the odds against the ALE value.
    against = (np.where(is_count, 1, np.exp(-fit.scores)) / np.maximum(ale, 1e-300))[numbers > 0]

    def terms(places: Ints, own: Floats) -> list[Floats]:
        return [own, (own if is_count else np.expm1(own)) * against.take(places)]

    shares, drops = _cluster_means(fit.experiments, numbers, fit.mask, fit.method.union, terms)
    foci = foci_inside(fit.experiments, clusters, fit.mask)
    return Contributions(foci, shares / shares.sum(axis=1, keepdims=True), drops)


def mean_activation(
    experiments: Sequence[Experiment], clusters: list[Cluster], mask: Mask, union: bool
) -> tuple[Ints, Floats]:
    """For each cluster (rows) and experiment: its foci inside, and the mean of its modelled activation."""
    numbers, statistic = numbered(clusters, mask), experiments[0].statistic
    (means,) = _cluster_means(experiments, numbers, mask, union, lambda _, own: [statistic(own)])
    return foci_inside(experiments, clusters, mask), means


def _cluster_means(
    experiments: Sequence[Experiment],
    numbers: NDArray[np.int32],
    mask: Mask,
    union: bool,
    terms: Callable[[Ints, Floats], list[Floats]],
) -> Floats:
    """As [term, cluster, experiment]. `terms` gets places among the clusters' voxels, and scores there."""
    among, labels = mask.box.positions[numbers > 0], numbers[numbers > 0].astype(np.int64) - 1
    sizes = np.bincount(labels)

    def means(one: Experiment) -> list[Floats]:
        places, own = activation(one, mask, union, among)
        inside = labels.take(places)
        return [np.bincount(inside, term, len(sizes)) / sizes for term in terms(places, own)]

    return np.moveaxis(np.array(list(in_threads(means, experiments))), 0, 2)


def leave_one_out(fit: Estimate, clusters: list[Cluster]) -> Floats:
    """The fraction of each cluster (rows) that survives the whole analysis without each experiment."""
    experiments = list(fit.experiments)
    retained = np.zeros((len(clusters), len(experiments)))
    with progress("Leaving one out", len(experiments)) as advance:
        for index in range(len(experiments) if clusters else 0):
            surviving = _surviving(fit, experiments[:index] + experiments[index + 1 :])
            retained[:, index] = [surviving[cluster.voxels].mean() for cluster in clusters]
            advance(1)
    return retained


def fail_safe_n(fit: Estimate, clusters: list[Cluster], most: int) -> Ints:
    """How many noise experiments, up to `most`, each cluster withstands (Acar et al. 2018).

    A cluster withstands them if any of its voxels survives the whole analysis with them added. The number
    is found by bisection: the cluster survives with it, and not with one more. It depends on the noise, so
    there is a row for each of several draws.
    """
    noises = [noise(fit, most, draw) for draw in range(_FAIL_SAFE_DRAWS)]

    @cache
    def withstanding(draw: int, added: int) -> list[bool]:
        surviving = _surviving(fit, [*fit.experiments, *noises[draw][:added]])
        return [bool(surviving[cluster.voxels].any()) for cluster in clusters]

    found = np.zeros((len(noises), len(clusters)), np.int64)
    with progress("Adding noise experiments", found.size) as advance:
        for draw, index in np.ndindex(found.shape):
            low, high = (most, most) if withstanding(draw, most)[index] else (0, most)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if withstanding(draw, middle)[index] else (low, middle)
            found[draw, index] = low
            advance(1)
    return found


def stability(fit: Estimate, size: int, subsamples: int) -> Stability:
    """Each subsample has a null distribution of its own, and all share the permutations of some of them."""
    method, random = fit.method, np.random.default_rng([fit.method.seed, size])

    def subsample() -> Estimate:
        chosen = np.sort(random.choice(len(fit.experiments), size, replace=False))
        return uncorrected([fit.experiments[index] for index in chosen], fit.mask, method, fit.literature)

    spans = [] if fit.maxima is None else chunks(method.permutations, _PERMUTATIONS_PER_SUBSAMPLE)
    surviving, parts = np.zeros(fit.mask.size), []
    with progress("Subsampling", len(spans) + subsamples) as advance:
        for span in spans:
            own = permuted(subsample(), len(span), int(random.integers(2**62))).maxima
            assert own
            parts.append([own.size, own.mass, own.voxel])
            advance(1)
        maxima = Maxima(*np.hstack(parts)) if parts else None
        for _ in range(subsamples):
            surviving += numbered(correct(replace(subsample(), maxima=maxima)).clusters, fit.mask) > 0
            advance(1)
    return Stability(surviving / subsamples, size, subsamples)


def noise(fit: Estimate, count: int, draw: int) -> list[Experiment]:
    """Experiments with random foci, whose kernels and numbers of foci are drawn from the real ones."""
    random = np.random.default_rng(np.random.SeedSequence(fit.method.seed).spawn(draw + 1)[draw])
    places, real = fit.mask.grid.coordinates(), fit.experiments
    made = []
    for _ in range(count):
        for_kernel, for_foci = (real[index] for index in random.integers(len(real), size=2))
        foci = places[random.integers(len(places), size=len(for_foci.foci))]
        made.append(replace(for_kernel, name="noise", foci=foci))
    return made


def _surviving(fit: Estimate, experiments: Sequence[Experiment]) -> NDArray[np.bool_]:
    clusters = correct(estimate(experiments, fit.mask, fit.method, fit.literature)).clusters
    return numbered(clusters, fit.mask) > 0
