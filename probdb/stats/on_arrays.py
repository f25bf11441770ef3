"""The SQL functions of the evidence columns, on NumPy arrays that broadcast. They check no arguments.

SQL takes ten times as long over a map. Tests hold the two forms together.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats
from probdb.sql.functions import FUNCTIONS
from probdb.stats import deviates
from probdb.stats.evidence_maps import GRADES
from probdb.voxels.jit import kernel

SIGNED_GRADES = (*(f"{grade} for null" for grade in GRADES[:0:-1]), *GRADES)
_LEAST_OF_GRADES = (0.47, 1, 1.47, 2)
_LN_10 = math.log(10)
# The SQL macro `_tail_divisor` is 1 + z * above(z) / (1 + z * below(z)). The coefficients of those two
# polynomials are read from its text, so that they are written once. The highest power comes first.
_ABOVE, _BELOW = (
    tuple(map(float, reversed(re.findall(r"\d\.\d+e-?\d", half))))
    for half in FUNCTIONS["_tail_divisor"].body.split("/")
)


def lrt(k: Any, n: Any, m: Any, total: Any) -> Any:
    not_n, not_m, deviance = total - n, total - m, 0
    excess = (k * (not_n - (m - k)) - (n - k) * (m - k)) / total
    for row, column, more in (n, m, excess), (n, not_m, -excess), (not_n, m, -excess), (not_n, not_m, excess):
        expected = row / total * column
        share = np.maximum(more / expected, -1 + 1e-16)
        deviance += expected * ((1 + share) * np.log1p(share) - share)
    return np.fmax(2 * deviance, 0)  # It is NaN if a row or a column of the table is empty.


def score_z(s: Any, v: Any, k: Any) -> Floats:
    arrays = np.broadcast_arrays(s, v, k)
    return _each_score(*(each.flatten() for each in arrays)).reshape(arrays[0].shape)


def chi2_log10_p(w: Any) -> Any:
    divisors = _tail_divisors(w.flatten()).reshape(w.shape)
    return (np.log(divisors) + w / 2) / -_LN_10 + 0.0  # Adding 0 turns the -0.0 of p = 1 into 0.0.


def pow(base: Any, exponent: Any) -> Any:
    return np.exp(np.log(base) * exponent)


def log10_bfb(log10_p: Any) -> Any:
    surprise = np.maximum(-_LN_10 * log10_p, 1)
    return (surprise - 1 - np.log(surprise)) / _LN_10


def log10_jab10(w: Any, n: Any) -> Any:
    return (w * ((n - 1) / n) - np.log(n)) / (2 * _LN_10)


def evidence_grade(log10_bf: Floats) -> NDArray[np.int8]:
    """Indices into SIGNED_GRADES."""
    grades = np.full(len(log10_bf), len(_LEAST_OF_GRADES), np.int8)
    for least in _LEAST_OF_GRADES:
        grades += log10_bf >= least
        grades -= log10_bf <= -least
    return grades


@kernel
def _each_score(s: Floats, v: Floats, k: Floats) -> Floats:
    z = np.empty(len(s))
    for at in range(len(s)):
        z[at] = deviates.score_z(s[at], v[at], k[at])
    return z


@kernel
def _tail_divisors(statistics: Floats) -> Floats:
    divisors = np.empty(len(statistics))
    for at in range(len(statistics)):
        z, above, below = min(math.sqrt(statistics[at]), 1e30), 0.0, 0.0
        for coefficient in _ABOVE:
            above = above * z + coefficient
        for coefficient in _BELOW:
            below = below * z + coefficient
        divisors[at] = 1 + z * above / (1 + z * below)
    return divisors
