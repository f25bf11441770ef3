"""The SQL function `score_z` for kernels, which can't call SQL. A test holds the two together."""

import math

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
