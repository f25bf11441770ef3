"""The z scores of the SQL functions `score_z` and `lrt`, for kernels. Tests hold the two forms together."""

import math
from typing import NamedTuple

import numpy as np

from probdb.arrays.types import Floats, Ints
from probdb.voxels.jit import kernel


@kernel
def score_z(s: float, v: float, k: float) -> float:
    """The z score of a sum `s` whose null distribution has mean 0, variance `v` and third moment `k`."""
    if v <= 0:
        return 0.0
    u, plain = s / v * (k / v), s / math.sqrt(v)
    if u <= 0:
        return plain
    if u < 3e-3:
        return plain * math.sqrt(1 - u * (1 / 3 - u * (1 / 6 - u / 10)))
    return plain * math.sqrt(2 * ((1 + 1 / u) * math.log1p(u) - 1) / u)


@kernel
def likelihood_z(s: float, n: float, m: float, total: float, dispersion: float) -> float:
    """The signed root of `lrt` over `dispersion`, where the count of both sides is `s` above its mean."""
    deviance = 0.0
    for row, column, excess in (n, m, s), (n, total - m, -s), (total - n, m, -s), (total - n, total - m, s):
        expected = row * column / total
        if expected <= 0:
            return 0.0
        observed = expected + excess
        deviance += observed * math.log1p(excess / expected) - excess if observed > 0 else expected
    return math.copysign(math.sqrt(max(2 * deviance / dispersion, 0.0)), s)


class Tests(NamedTuple):
    """Test t compares the sum at `places[t]` with `expected[t]`.

    `constants[t]` has the further arguments of `score_z` or else of `likelihood_z`. The difference times
    `bounds[t]` is at least as far from 0 as the z score is, and much quicker to compute.
    """

    places: Ints
    expected: Floats
    bounds: Floats
    constants: Floats
    is_score: bool


def tests_of(places: Ints, expected: Floats, constants: Floats, is_score: bool) -> Tests:
    if is_score:
        variance = constants[:, 0]
    else:  # The likelihood-ratio statistic is at most twice Pearson's.
        n, m, total, dispersion = constants.T
        variance = n * m * (total - n) * (total - m) / total**3 * dispersion / 2
    bounds = np.divide(1, np.sqrt(np.abs(variance)), out=np.zeros(len(places)), where=variance > 0)
    return Tests(places, expected, bounds, constants, is_score)


@kernel
def outstanding(
    values: Floats, scale: float, tests: Tests, threshold: float, positive_only: bool
) -> tuple[float, Ints, Floats]:
    """The largest |z|, and the tests whose |z| is above the threshold, with their z.

    The sums are `values` times `scale`, and NaN is a sum of 0.
    """
    places, expected, bounds, constants, is_score = tests
    passing, scores = np.empty(len(places), np.int64), np.empty(len(places))
    count, highest, least = 0, 0.0, 0.0
    for test in range(len(places)):
        value = values[np.uint64(places[test])]
        s = (value * scale if value > 0 else 0.0) - expected[test]
        if (s if positive_only else abs(s)) * bounds[test] <= least:
            continue
        if is_score:
            z = score_z(s, constants[test, 0], constants[test, 1])
        else:
            z = likelihood_z(
                s, constants[test, 0], constants[test, 1], constants[test, 2], constants[test, 3]
            )
        highest = max(highest, abs(z))
        least = min(highest, threshold)
        if abs(z) > threshold:
            passing[count], scores[count] = test, z
            count += 1
    return highest, passing[:count].copy(), scores[:count].copy()
