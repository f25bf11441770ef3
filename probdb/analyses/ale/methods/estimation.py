"""Activation likelihood estimation for one group of experiments (Eickhoff et al. 2012)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.methods.literature import Literature, LiteratureTest
from probdb.arrays.threads import chunks
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.stats.correction import Finding, Maxima, Method, cluster_level, permutation_p, voxel_level
from probdb.stats.false_discovery import q_values
from probdb.stats.null import log_survival
from probdb.stats.resampling import EveryDraw, RandomVoxels, resample, with_progress
from probdb.voxels.clusters import find_clusters
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import Experiment, summed, to_bins
from probdb.voxels.weighted.relocation import Relocation, exposure

# With fewer, a single experiment often carries a cluster (Eickhoff et al. 2016).
ADVISED_EXPERIMENTS = 17
# Real foci crowd within an experiment and scattered ones don't, so permuted maps lie higher than the null
# distribution says. With thousands of experiments the whole mask would pass the threshold, and no cluster
# could survive. So at most this many times the nominal share of their voxels may form clusters.
MAX_EXCESS = 10
_PILOT_VOXELS = 1_000_000  # how many voxels of permuted maps that share is measured on
_EXPERIMENTS_PER_BLOCK = 20


@dataclass(frozen=True, eq=False)
class Estimate:
    """`log_null` has ln p for each bin, and `threshold` is the first bin that forms clusters.

    The bins are of the scores or, against a literature, of each voxel's z.
    """

    experiments: Sequence[Experiment]
    mask: Mask
    method: Method
    scores: Floats
    bins: Ints
    log_null: Floats
    test: LiteratureTest | None = None
    maxima: Maxima | None = None
    permuted_threshold: int | None = None

    @property
    def threshold(self) -> int:
        return int((self.log_null >= math.log(self.method.cluster_p)).sum())

    @property
    def literature(self) -> Literature | None:
        return self.test.literature if self.test else None

    @property
    def ale(self) -> Floats:
        return self.experiments[0].statistic(self.scores)

    @property
    def log10_p(self) -> Floats:
        return self.log_null[self.bins] / math.log(10)


def estimate(
    experiments: Sequence[Experiment], mask: Mask, method: Method, literature: Literature | None = None
) -> Estimate:
    """The ALE map and its null distribution, with the permutations that the correction needs."""
    return permuted(uncorrected(experiments, mask, method, literature), method.permutations, method.seed)


def uncorrected(
    experiments: Sequence[Experiment], mask: Mask, method: Method, literature: Literature | None = None
) -> Estimate:
    def model(span: range) -> tuple[Floats, list[Floats]]:
        return summed(experiments[span.start : span.stop], mask, method.union)

    scores, histograms, log_p = np.zeros(mask.size), [], math.log(method.cluster_p)
    spans = chunks(len(experiments), _EXPERIMENTS_PER_BLOCK)
    for own, shares in with_progress("Modelling activation", len(experiments), model, spans):
        scores += own
        histograms += shares
    if literature:
        test = LiteratureTest(experiments, literature)
        return Estimate(experiments, mask, method, scores, test.bins, test.log_null(log_p), test)
    bins = to_bins(scores, experiments[0].width(mask))
    with progress("Convolving the null distribution", None):
        return Estimate(
            experiments, mask, method, scores, bins, log_survival(histograms, int(bins.max()), log_p)
        )


def permuted(fit: Estimate, count: int, seed: int) -> Estimate:
    """The estimate with the maxima of `count` maps of its null, if its correction needs them."""
    if fit.method.correction == "fdr":
        return fit
    if test := fit.test:
        kept, statistic = EveryDraw(), test.maxima(fit.threshold)
        resample("Drawing studies", test.scheme(count, seed), statistic, kept, block=test.draws_per_block)
        return replace(fit, maxima=Maxima(*kept.values.T))
    relocation, voxels = Relocation(fit.experiments, fit.mask, fit.method.union), fit.mask.size

    def moved(statistic: Callable[[Ints], NDArray[Any]], draws: int) -> NDArray[Any]:
        scheme, kept = RandomVoxels(voxels, relocation.foci, draws, seed), EveryDraw()
        resample("Permuting foci", scheme, statistic, kept, block=relocation.draws_per_block)
        return kept.values

    pilot = moved(relocation.maps, min(200, math.ceil(_PILOT_VOXELS / voxels))).ravel()
    high = pilot[pilot >= fit.threshold] - np.int64(fit.threshold)
    reaching = np.cumsum(np.bincount(high)[::-1])
    threshold = fit.threshold + int((reaching > MAX_EXCESS * fit.method.cluster_p * len(pilot)).sum())
    maxima = moved(partial(relocation.maxima, threshold=threshold), count)
    return replace(fit, maxima=Maxima(*maxima.T), permuted_threshold=threshold)


def correct(fit: Estimate) -> Finding:
    mask, method = fit.mask, fit.method
    heights = fit.bins.astype(float) if fit.test else fit.scores
    if method.correction == "fdr":
        bins = fit.bins if fit.test else _evened_bins(fit)
        return voxel_level(mask, q_values(np.exp(fit.log_null[bins])), heights, method)
    assert fit.maxima
    if method.correction == "voxel":
        return voxel_level(mask, permutation_p(fit.bins, fit.maxima.voxel), heights, method)
    candidates = find_clusters(mask, fit.bins >= fit.threshold, heights)
    return cluster_level(candidates, (fit.bins - fit.threshold + 1).astype(float), fit.maxima, method)


def _evened_bins(fit: Estimate) -> Ints:
    """The bins without the advantage that a voxel has from lying deep in the mask.

    Scattered foci reach such a voxel more often than the average one, of which the null distribution is. Its
    mean and its variance are higher by at most that factor. Permutations allow for this by themselves.
    """
    typical = sorted(fit.experiments, key=lambda one: one.sigma)[len(fit.experiments) // 2]
    factor, mean = np.maximum(exposure(typical.shape, fit.mask), 1), fit.scores.mean()
    evened = mean + (fit.scores - factor * mean) / np.sqrt(factor)
    return to_bins(np.clip(evened, 0, fit.scores), typical.width(fit.mask))
