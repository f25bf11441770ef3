"""SQL functions of the tests, on NumPy arrays that broadcast. They check no arguments."""

import math
from typing import Any

import numpy as np

from probdb.arrays.types import Floats
from probdb.stats import deviates
from probdb.voxels.jit import kernel


def score_z(s: Any, v: Any, k: Any) -> Floats:
    arrays = np.broadcast_arrays(s, v, k)
    return _each_score(*(each.flatten() for each in arrays)).reshape(arrays[0].shape)


def chi2_log10_p(w: Any) -> Floats:
    from scipy.special import erfcx

    return np.asarray((np.log(erfcx(np.sqrt(w / 2))) - w / 2) / math.log(10))


@kernel
def _each_score(s: Floats, v: Floats, k: Floats) -> Floats:
    z = np.empty(len(s))
    for at in range(len(s)):
        z[at] = deviates.score_z(s[at], v[at], k[at])
    return z
