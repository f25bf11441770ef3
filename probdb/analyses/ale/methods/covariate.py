"""Where activation varies with a number that each experiment has, such as the mean age of its subjects.

An experiment with many foci has more activation everywhere. So the logarithm of the number of foci is
regressed out of both sides, and the number is permuted among experiments of about as many foci.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from probdb.analyses.ale.methods.ranking import Ranking, binned, foci_strata, ranked, shuffled, weighted_sum
from probdb.arrays.types import Floats
from probdb.stats.correction import Method
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import Experiment

_STEPS = 127  # weights are whole numbers up to this, so that equal sums are exactly equal


@dataclass(frozen=True, eq=False)
class Dependence:
    """`r` is the partial correlation at each voxel."""

    ranking: Ranking
    r: Floats


def dependence(experiments: Sequence[Experiment], values: Floats, mask: Mask, method: Method) -> Dependence:
    bins, nuisance = binned(experiments, mask, method.union), _nuisance(experiments)
    weights = _residuals(shuffled(_residuals(values, nuisance), foci_strata(experiments), method), nuisance)
    weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-300)
    along = weighted_sum(bins, weights[0])
    squares = np.einsum("ev,ev->v", bins, bins, dtype=float)
    left = squares - sum(weighted_sum(bins, row) ** 2 for row in nuisance)
    r = np.divide(along, np.sqrt(np.abs(left)), out=np.zeros(mask.size), where=left > 1e-9 * squares)
    whole = np.rint(weights * (_STEPS / np.abs(weights).max())).astype(np.int8)
    # r is as high at the fringe of a few kernels as at their centres, so peaks are those of the slope.
    return Dependence(ranked(bins, whole, np.abs(along), mask, method), r)


def varies(experiments: Sequence[Experiment], values: Floats) -> bool:
    """Whether anything is left of the values beside the number of foci."""
    return bool(np.linalg.norm(_residuals(values, _nuisance(experiments))) > 1e-9 * np.linalg.norm(values))


def _nuisance(experiments: Sequence[Experiment]) -> Floats:
    """Orthonormal rows: a constant and, if it varies, the logarithm of the number of foci."""
    logs = np.log([len(one.foci) for one in experiments])
    rows = np.array([np.ones(len(logs)), logs - logs.mean()][: 1 + bool(np.ptp(logs))])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _residuals(values: Floats, nuisance: Floats) -> Floats:
    return values - values @ nuisance.T @ nuisance
