"""Activation likelihood estimation for one group of experiments (Eickhoff et al. 2012)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.stats.correction import Finding, Maxima, Method, cluster_level, permutation_p, voxel_level
from probdb.stats.false_discovery import q_values
from probdb.stats.null import log_survival
from probdb.stats.resampling import EveryDraw, RandomVoxels, resample
from probdb.voxels.clusters import at_least, find_clusters
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import Experiment, activation, ale_of, bin_width, to_bins
from probdb.voxels.weighted.relocation import Relocation

# Real foci crowd within an experiment and scattered ones don't, so permuted maps lie higher than the null
# distribution says. With thousands of experiments the whole mask would pass the threshold, and no cluster
# could survive. So at most this many times the nominal share of their voxels may form clusters.
MAX_EXCESS = 10
_PILOT_VOXELS = 1_000_000  # how many voxels of permuted maps that share is measured on


@dataclass(frozen=True, eq=False)
class Estimate:
    """`log_null` has ln p for each bin, and `threshold` is the first bin that forms clusters."""

    experiments: Sequence[Experiment]
    mask: Mask
    method: Method
    scores: Floats
    bins: Ints
    log_null: Floats
    threshold: int
    maxima: Maxima | None = None
    permuted_threshold: int | None = None

    @property
    def ale(self) -> Floats:
        return ale_of(self.scores)

    @property
    def log10_p(self) -> Floats:
        return self.log_null[self.bins] / math.log(10)


def estimate(experiments: Sequence[Experiment], mask: Mask, method: Method) -> Estimate:
    """The ALE map and its null distribution, with the permutations that the correction needs."""
    fit = uncorrected(experiments, mask, method)
    if method.correction == "fdr":
        return fit
    relocation = Relocation(experiments, mask, method.union)

    def permuted(statistic: Callable[[Ints], NDArray[Any]], count: int) -> NDArray[Any]:
        scheme, kept = RandomVoxels(mask.size, relocation.foci, count, method.seed), EveryDraw()
        resample("Permuting foci", scheme, statistic, kept, block=relocation.draws_per_block)
        return kept.values

    pilot = permuted(relocation.maps, min(200, math.ceil(_PILOT_VOXELS / mask.size))).ravel()
    reaching = np.cumsum(np.bincount(pilot)[::-1])
    threshold = max(fit.threshold, int((reaching > MAX_EXCESS * method.cluster_p * len(pilot)).sum()))
    maxima = permuted(partial(relocation.maxima, threshold=threshold), method.permutations)
    return replace(fit, maxima=Maxima(*maxima.T), permuted_threshold=threshold)


def uncorrected(experiments: Sequence[Experiment], mask: Mask, method: Method) -> Estimate:
    width = bin_width(mask)

    def model(experiment: Experiment) -> tuple[Floats, Floats]:
        own = activation(experiment, mask, method.union)
        return own, np.bincount(to_bins(own, width)) / mask.size

    scores, histograms = np.zeros(mask.size), []
    with progress("Modelling activation", len(experiments)) as advance:
        for own, shares in in_threads(model, experiments):
            scores += own
            histograms.append(shares)
            advance(1)
    bins, log_p = to_bins(scores, width), math.log(method.cluster_p)
    with progress("Convolving the null distribution", None):
        log_null = log_survival(histograms, int(bins.max()), log_p)
    return Estimate(experiments, mask, method, scores, bins, log_null, int((log_null >= log_p).sum()))


def correct(fit: Estimate) -> Finding:
    mask, method = fit.mask, fit.method
    if method.correction == "fdr":
        return voxel_level(mask, q_values(10**fit.log10_p), fit.scores, method)
    assert fit.maxima
    if method.correction == "voxel":
        return voxel_level(mask, permutation_p(fit.bins, fit.maxima.voxel), fit.scores, method)
    above, _ = at_least(mask.box.volume(fit.bins.astype(np.uint32)), mask.box.inside, fit.threshold)
    selected = np.zeros(mask.size, bool)
    selected[np.searchsorted(mask.box.positions, above)] = True
    candidates = find_clusters(mask, selected, fit.scores)
    return cluster_level(candidates, (fit.bins - fit.threshold + 1).astype(float), fit.maxima, method)
