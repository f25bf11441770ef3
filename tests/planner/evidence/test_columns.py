"""The evidence columns against NumPy and SciPy, on synthetic studies."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from probdb.errors import Error
from tests.planner.evidence.sides import evidence

STUDIES = 90
STRATA = np.minimum(np.arange(STUDIES) // 22, 3) + (np.arange(STUDIES) == 0) * 9  # one has a single study
SETTINGS = {"": "", "paper": ".use(dispersion = false)", "strata": ".use(strata = 'Stratum')"}


def side(rng, trait, is_sure):
    """Events that go with a trait, against it and with nothing; one in two studies; and one in none."""
    chances = special.expit(np.outer([3, -2, 0], trait) + rng.normal(-1, 0.7, (3, STUDIES)))
    rare = np.isin(np.arange(STUDIES), rng.choice(STUDIES, 2)) * 0.999
    chances = np.vstack([chances * (rng.random(chances.shape) < 0.9), rare, np.zeros(STUDIES)])
    return rng.random(chances.shape) < chances if is_sure else chances


def one_test(a, b, setting):
    k, n, m = a @ b, b.sum(), a.sum()
    observed = np.array([[k, n - k], [m - k, STUDIES - n - m + k]]).clip(0)
    expected = stats.contingency.expected_freq(observed)
    lrt = 2 * special.xlogy(observed, observed / expected).sum()
    dispersion = 1 if "paper" in setting else np.prod([v.var() / (v.mean() * (1 - v.mean())) for v in (a, b)])
    w, excess = lrt / dispersion, k - expected[0, 0]
    if "strata" in setting:
        parts = [(a[within], b[within]) for g in set(STRATA) if (within := g == STRATA).sum() > 1]
        excess = sum((x - x.mean()) @ (y - y.mean()) for x, y in parts)
        variance = sum(len(x) ** 2 * x.var() * y.var() / (len(x) - 1) for x, y in parts)
        third = sum(
            stats.moment(x, 3) * stats.moment(y, 3) * len(x) ** 3 / (len(x) - 1) / (len(x) - 2)
            for x, y in parts
        )
        u = excess * third / variance**2
        w = excess**2 / variance * (2 * ((1 + u) * np.log1p(u) - u) / u**2 if u > 0 else 1)
    p = stats.chi2.sf(w, 1)
    with np.errstate(divide="ignore"):
        size = max(1, max(1 / (1 / table).sum() for table in (observed, expected)) / dispersion)
    log10_jab = np.log10(np.exp(w * (size - 1) / (2 * size)) / np.sqrt(size))
    words = ["none", "moderate", "strong", "very strong", "decisive"]
    grade = words[np.searchsorted([0.47, 1, 1.47, 2], abs(log10_jab), "right")]
    return {
        "prob": k / n,
        "count_both": k,
        "count_given": n,
        "count_event": m,
        "count_total": STUDIES,
        "prob_otherwise": (m - k) / (STUDIES - n),
        "lrt": lrt,
        "dispersion": float(dispersion),
        "z_score": np.sign(excess) * np.sqrt(w),
        "p_value": p,
        "log10_p": np.log10(p),
        "q_value": np.nan,
        "log10_bfb": -np.log10(-np.e * p * np.log(p)) if p < 1 / np.e else 0.0,
        "log10_jab": log10_jab,
        "grade": grade + " for null" * bool(log10_jab < 0 and grade != "none"),
    }


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("sure", list(itertools.product([True, False], repeat=2)), ids=str)
def test_each_column_has_its_formula(sure, setting):
    rng = np.random.default_rng(4)
    trait = rng.normal(size=STUDIES) + STRATA % 2
    left, right = (side(rng, trait, is_sure) for is_sure in sure)
    found = evidence(left, right, SETTINGS[setting], Stratum={"s": np.arange(STUDIES), "g": STRATA})
    wanted = pd.DataFrame(
        {"i": i, "j": j, **one_test(a.astype(float), b.astype(float), setting)}
        for (i, a), (j, b) in itertools.product(enumerate(left), enumerate(right))
        if a.any() and b.any()
    )
    wanted["q_value"] = stats.false_discovery_control(wanted.p_value)
    assert len(wanted) == 16 and (wanted.count_both == 0).any() and wanted.grade.nunique() > 1
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-8, atol=1e-10, check_dtype=False)


def test_a_study_without_a_stratum_is_refused():
    events = np.eye(4, dtype=bool)
    with pytest.raises(Error, match="'3' has none, or several"):
        evidence(events, events, SETTINGS["strata"], Stratum={"s": [0, 1, 2], "g": [0, 0, 1]})
