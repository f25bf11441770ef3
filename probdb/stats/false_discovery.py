"""The false discovery rate (Benjamini and Hochberg 1995), as `fdr` defines it in SQL."""

import numpy as np

from probdb.arrays.types import Floats


def q_values(p: Floats) -> Floats:
    """NaN is no test, and stays NaN."""
    tests = np.flatnonzero(~np.isnan(p))
    order = tests[np.argsort(p[tests])]  # with a NaN among them, NumPy would sort at a third of the speed
    scaled = p[order] * len(tests) / np.arange(1, len(tests) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
