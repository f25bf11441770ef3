"""The false discovery rate (Benjamini and Hochberg 1995), as `fdr` defines it in SQL."""

import numpy as np

from probdb.arrays.types import Floats


def q_values(p: Floats) -> Floats:
    """NaN is no test, and stays NaN."""
    # A sort is three times as quick as an argsort, so each p carries its place in its last bits.
    places = (1 << len(p).bit_length()) - 1
    order = np.sort(np.abs(p).view(np.int64) & ~places | np.arange(len(p))) & places
    order = order[: len(p) - np.count_nonzero(np.isnan(p))]
    if ((ranked := p[order])[1:] < ranked[:-1]).any():  # some differ only in those bits
        order = order[np.argsort(ranked, kind="stable")]
        ranked = p[order]
    ranked *= len(order)
    ranked /= np.arange(1.0, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(ranked[::-1])[::-1]
    return q
