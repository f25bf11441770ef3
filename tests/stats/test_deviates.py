import numpy as np

from probdb import evidence
from probdb.stats.deviates import score_z
from probdb.stats.resampling import ShufflesWithin


def test_the_kernel_is_the_sql_function():
    random = np.random.default_rng(0)
    s, v, k = random.normal(size=(3, 500)) * 10.0 ** random.integers(-4, 4, (3, 500))
    v = np.maximum(v, 0)
    np.testing.assert_allclose(list(map(score_z, s, v, k)), evidence.score_z(s, v, k), rtol=1e-9)


def test_shuffles_stay_within_their_strata_whatever_the_size_of_a_block():
    strata = np.arange(30) % 4
    whole, pieces = (np.vstack(list(ShufflesWithin(strata, 9, 1).blocks(size))) for size in (9, 2))
    assert (whole == pieces).all() and len(np.unique(whole, axis=0)) == 9
    assert (strata[whole] == strata).all() and (np.sort(whole) == np.arange(30)).all()
