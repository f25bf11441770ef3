import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import probdb
from probdb import evidence
from probdb.stats.evidence_maps import evidence_maps, log10_p_to_z, z_to_log10_p


def test_scalars_give_scalars():
    assert type(evidence.bfb(np.float32(0.5))) is float
    assert evidence.jab10(n=50, p=0.01) == pytest.approx(3.65, abs=0.005)
    assert evidence.evidence_grade(-1) == "strong for null"
    assert evidence.prob_or([1e-20, 1e-20]) == 2e-20


def test_arrays_broadcast():
    p, n = np.array([[0.05], [0.001]], ">f8"), np.arange(1, 7)[::2]
    np.testing.assert_allclose(evidence.jab01_bic(p, n), np.sqrt(n) * np.exp(-stats.chi2.isf(p, 1) / 2))
    assert evidence.bfb(np.empty((0, 3))).shape == (0, 3)


def test_a_large_array_keeps_its_order():
    p = np.random.default_rng(0).random((500, 400)).T
    np.testing.assert_allclose(evidence.p_to_z(p), -special.ndtri(p), rtol=1e-9)
    np.testing.assert_allclose(evidence.fdr(p), stats.false_discovery_control(p, axis=None).reshape(p.shape))


def test_missing_values_are_nan():
    for p in [1, None], np.ma.array([1, 7], mask=[False, True]), pd.Series([1, None], dtype="Float64"):
        np.testing.assert_array_equal(evidence.bfb(p), [1, np.nan])
    np.testing.assert_array_equal(evidence.fdr([0.01, np.nan, 0.04]), [0.02, np.nan, 0.04])
    assert evidence.evidence_grade([2, np.nan]).tolist() == ["decisive", None]


def test_pandas_keeps_its_labels():
    p = pd.Series([0.5, 0.25], index=["b", "a"])
    pd.testing.assert_series_equal(evidence.surprise(p), pd.Series([1.0, 2.0], p.index, name="surprise"))
    pd.testing.assert_frame_equal(
        evidence.surprise(p.to_frame("x")), pd.DataFrame({"x": [1.0, 2.0]}, p.index)
    )
    with pytest.raises(probdb.Error, match="different labels"):
        evidence.jab01(p, pd.Series([10, 20], index=["a", "b"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 1.5], 9), r"^jab01: p must be between 0 and 1, but got 1.5$"),
        (("small", 9), "jab01: p must hold real numbers"),
        ((0.5, 1j), "jab01: n must hold real numbers"),
        (([[0.5], []], 9), "jab01: p must hold real numbers"),
        (([0.5, 0.5], [1, 2, 3]), r"p has \(2,\), n has \(3,\)"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(probdb.Error, match=message):
        evidence.jab01(*arguments)


def test_functions_describe_themselves():
    assert str(inspect.signature(evidence.lrt)) == "(k, n, m, total)"
    assert "likelihood-ratio" in evidence.lrt.__doc__ and "lrt" in dir(evidence)
    with pytest.raises(AttributeError, match="Did you mean 'surprise'"):
        evidence.surprize  # noqa: B018


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(6) as pool:
        roots = list(pool.map(lambda i: evidence.jab01_max(np.full(1000, i * i)), range(1, 25)))
    np.testing.assert_array_equal(roots, np.arange(1, 25)[:, None] * np.ones(1000))


def test_maps_follow_the_scalar_functions():
    p = np.array([1e-30, 1e-3, 0.01, 0.03, 0.3, 0.6, 1])
    one, two = (evidence_maps(np.log10(p), two_sided=sides, n=20) for sides in (False, True))
    np.testing.assert_allclose(10 ** one["log10_bfb"], evidence.bfb_ale(p))
    np.testing.assert_allclose(10 ** two["log10_bfb"], evidence.bfb(p))
    np.testing.assert_allclose(one["posterior_bound"], special.expit(np.log(evidence.bfb_ale(p))))
    np.testing.assert_allclose(10 ** one["log10_jab"], evidence.jab10(np.minimum(2 * p, 1), 20))
    np.testing.assert_allclose(10 ** two["log10_jab"], evidence.jab10(p, 20))
    assert one["bfb_grade"].tolist() == [4, 3, 2, 1, 0, 0, 0]


def test_z_and_log10_p_convert_past_underflow():
    z = np.array([-8, -1, 1e-3, 3, 38, 39, 200, np.nan])
    np.testing.assert_allclose(z_to_log10_p(z), special.log_ndtr(-z) / np.log(10), rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(log10_p_to_z(special.log_ndtr(-z) / np.log(10)), z, rtol=1e-9)
