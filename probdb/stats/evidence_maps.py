"""Voxelwise evidence from p-values. Everything starts from log10 p, which doesn't underflow."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probdb import evidence

GRADES = ("none", "moderate", "strong", "very strong", "decisive")

# A one-sided p of 1/2 or more shows no effect in the tested direction.
_ONE_SIDED_W = "CASE WHEN log10_p >= -log10(2) THEN 0 ELSE log10_p_to_chi2(log10_p + log10(2)) END"


def evidence_maps(
    log10_p: ArrayLike, *, two_sided: bool = False, n: float | None = None
) -> dict[str, NDArray[Any]]:
    """`log10_bfb`, `posterior_bound`, `bfb_grade` (an index into GRADES) and, given `n`, `log10_jab`.

    A one-sided p gets the bound of `bfb_ale`. Where log10 p is NaN, the grade is 0 and the rest is NaN.
    """
    log10_p = np.asarray(log10_p, np.float64)
    inside = ~np.isnan(log10_p)
    # Padding and ties are most of a map, so each distinct value is computed once.
    distinct, places = np.unique(log10_p[inside], return_inverse=True)
    bound = "log10_bfb(log10_p)" if two_sided else "log10_bfb(log10_p - log10(2))"
    columns = evidence.select(
        "SELECT bound AS log10_bfb, posterior_bound(pow(10, bound)) AS posterior_bound,"
        f" _grade_level(bound)::UTINYINT AS bfb_grade FROM (SELECT {bound} AS bound FROM arguments)",
        log10_p=distinct,
    )
    if n is not None:
        statistic = "log10_p_to_chi2(log10_p)" if two_sided else _ONE_SIDED_W
        query = f"SELECT log10_jab10({statistic}, n) AS log10_jab FROM arguments"
        columns |= evidence.select(query, log10_p=distinct, n=np.full(distinct.shape, float(n)))
    maps = {}
    for name, values in columns.items():
        maps[name] = np.full(log10_p.shape, 0 if name == "bfb_grade" else np.nan, values.dtype)
        maps[name][inside] = values[places]
    return maps


def z_to_log10_p(z: ArrayLike, *, two_sided: bool = False) -> NDArray[np.float64]:
    """log10 of the upper normal tail, or of both tails."""
    if two_sided:
        return _apply("chi2_log10_p(z * z)", "z", z)
    return _apply("CASE WHEN z > 0 THEN chi2_log10_p(z * z) - log10(2) ELSE log10(z_to_p(z)) END", "z", z)


def log10_p_to_z(log10_p: ArrayLike) -> NDArray[np.float64]:
    """The z score of a one-sided p; −inf at p = 1."""
    lower_half = "-p_to_z(-expm1(log10_p * ln(10)))"
    score = f"CASE WHEN log10_p >= -log10(2) THEN {lower_half} ELSE sqrt({_ONE_SIDED_W}) END"
    return _apply(score, "log10_p", log10_p)


def _apply(expression: str, name: str, values: ArrayLike) -> NDArray[np.float64]:
    column = np.asarray(values, np.float64)
    result = evidence.select(f"SELECT {expression} AS value FROM arguments", **{name: column})
    return result["value"].reshape(column.shape)
