"""How much each cluster depends on single experiments, and on unpublished ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.estimation import Estimate, correct, estimate
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.voxels.clusters import Cluster, numbered
from probdb.voxels.weighted.activation import Experiment, activation


@dataclass(frozen=True, eq=False)
class Contributions:
    """Arrays of clusters × experiments.

    `share` is an experiment's part of the cluster's summed scores. `ale_drop` is the jackknife: the mean
    over the cluster of the fraction of the ALE value that goes with the experiment.
    """

    foci: Ints
    share: Floats
    ale_drop: Floats


def contributions(fit: Estimate, clusters: list[Cluster]) -> Contributions:
    mask, grid = fit.mask, fit.mask.grid
    numbers = numbered(clusters, mask)
    volume = np.asarray(grid.image(numbers).dataobj)
    voxels = np.concatenate([np.empty(0, int), *(cluster.voxels for cluster in clusters)])
    sizes = np.array([len(cluster.voxels) for cluster in clusters], int)
    starts, scores = np.cumsum(sizes) - sizes, fit.scores[voxels]
    # Without an experiment's own score, ALE falls by the fraction expm1(own) / expm1(scores).
    totals, odds = np.add.reduceat(scores, starts), np.expm1(np.minimum(scores, 700))  # short of overflow

    def part_of(experiment: Experiment) -> tuple[Ints, Floats, Floats]:
        own = activation(experiment, mask, fit.method.union)[voxels]
        hit = volume[tuple(grid.indices(experiment.foci[grid.contains(experiment.foci)]).T)]
        return (
            np.bincount(hit, minlength=len(clusters) + 1)[1:],
            np.add.reduceat(own, starts) / totals,
            np.add.reduceat(np.expm1(own) / odds, starts) / sizes,
        )

    foci, share, drop = zip(*in_threads(part_of, fit.experiments), strict=True)
    return Contributions(np.array(foci).T, np.array(share).T, np.array(drop).T)


def leave_one_out(fit: Estimate, clusters: list[Cluster]) -> Floats:
    """The fraction of each cluster (rows) that survives the whole analysis without each experiment."""
    experiments = list(fit.experiments)
    retained = np.zeros((len(clusters), len(experiments)))
    with progress("Leaving one out", len(experiments)) as advance:
        for index in range(len(experiments) if clusters else 0):
            surviving = surviving_voxels(fit, experiments[:index] + experiments[index + 1 :])
            retained[:, index] = [surviving[cluster.voxels].mean() for cluster in clusters]
            advance(1)
    return retained


def fail_safe_n(fit: Estimate, clusters: list[Cluster], most: int) -> list[int]:
    """How many noise experiments, up to `most`, each cluster withstands (Acar et al. 2018).

    A cluster withstands them if any of its voxels survives the whole analysis with them added. The number
    is found by bisection: the cluster survives with it, and not with one more.
    """
    noise = noise_experiments(fit, most)

    @cache
    def withstanding(added: int) -> list[bool]:
        surviving = surviving_voxels(fit, [*fit.experiments, *noise[:added]])
        return [bool(surviving[cluster.voxels].any()) for cluster in clusters]

    found = []
    with progress("Adding noise experiments", len(clusters)) as advance:
        for index in range(len(clusters)):
            low, high = (most, most) if withstanding(most)[index] else (0, most)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if withstanding(middle)[index] else (low, middle)
            found.append(low)
            advance(1)
    return found


def noise_experiments(fit: Estimate, count: int) -> list[Experiment]:
    """Experiments with random foci, whose kernels and numbers of foci are drawn from the real ones."""
    random = np.random.default_rng(np.random.SeedSequence(fit.method.seed).spawn(1)[0])
    places, real = fit.mask.grid.coordinates(), fit.experiments
    noise = []
    for _ in range(count):
        for_kernel, for_foci = (real[index] for index in random.integers(len(real), size=2))
        foci = places[random.integers(len(places), size=len(for_foci.foci))]
        noise.append(replace(for_kernel, name="noise", foci=foci))
    return noise


def surviving_voxels(fit: Estimate, experiments: Sequence[Experiment]) -> NDArray[np.bool_]:
    clusters = correct(estimate(experiments, fit.mask, fit.method)).clusters
    return numbered(clusters, fit.mask) > 0
