from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, stats

from probdb.analyses.ale.methods.estimation import uncorrected
from probdb.stats.correction import Method
from probdb.stats.null import log_survival
from probdb.voxels.clusters import find_clusters, largest, numbered
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.weighted.activation import Experiment
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import MASK


@pytest.mark.parametrize("union", [False, True])
@pytest.mark.parametrize("step", [(3, 3, 3), (2, 3, 4)])
def test_ale_is_the_formula(union, step):
    mask, made = mask_of(Grid.from_image(synthetic.sphere(step))), synthetic.experiments()
    fit = uncorrected(made, mask, Method(union=union))
    np.testing.assert_allclose(fit.ale, synthetic.ale_map(made, mask, union), rtol=0, atol=2e-9)


def test_the_orientation_of_the_mask_changes_nothing():
    turned = synthetic.MASK_IMAGE.as_reoriented([[2, -1], [0, 1], [1, -1]])
    images = []
    for mask in (synthetic.MASK_IMAGE, turned):
        grid = Grid.from_image(mask)
        fit = uncorrected(synthetic.experiments(), mask_of(grid), Method())
        images.append(nib.as_closest_canonical(grid.image(fit.ale)).get_fdata())
    np.testing.assert_array_equal(*images)


@pytest.mark.parametrize("x", [45, -45, 90, 130, -1e3, 1e30])
def test_a_focus_beyond_the_image_reaches_only_what_is_near(x):
    made = [Experiment("far", np.array([[x, 0.0, 0.0]]), 4.0)] * 2
    fit = uncorrected(made, MASK, Method())
    np.testing.assert_allclose(fit.ale, synthetic.ale_map(made), rtol=0, atol=1e-9)
    assert fit.ale.any() == (abs(x) == 45)


def test_mirrored_foci_give_mirrored_maps():
    made = [replace(one, foci=np.round(one.foci / 1.5) * 1.5) for one in synthetic.experiments()]
    mirrored = [replace(one, foci=one.foci * [-1, 1, 1]) for one in made]
    left, right = (uncorrected(group, MASK, Method()) for group in (made, mirrored))
    for name in ("ale", "log10_p"):
        one, other = (MASK.grid.image(getattr(fit, name)).get_fdata() for fit in (left, right))
        np.testing.assert_allclose(one, other[::-1], atol=1e-9)


@pytest.mark.parametrize(("count", "width"), [(1, 30), (2, 300), (5, 40), (40, 100), (150, 20)])
def test_the_null_is_the_convolution_in_the_whole_tail(count, width):
    random = np.random.default_rng(count)
    histograms, direct = [], np.zeros(1)
    for _ in range(count):
        counts = random.integers(0, 3, random.integers(width // 2, width)).astype(float)
        counts[0], counts[-1] = 2e5, 1
        histograms.append(counts / counts.sum())
        longer = np.full(len(direct) + len(counts) - 1, -np.inf)
        for shift in np.flatnonzero(counts):
            part = longer[shift : shift + len(direct)]
            np.logaddexp(part, direct + np.log(histograms[-1][shift]), out=part)
        direct = longer
    expected = np.logaddexp.accumulate(direct[::-1])[::-1]
    np.testing.assert_allclose(log_survival(histograms, len(expected) - 1, -7), expected, rtol=0, atol=1e-4)


def test_the_null_of_many_experiments_is_binomial():
    found = log_survival([np.array([0.7, 0.3])] * 2000, 2000, -7)
    expected = np.logaddexp.accumulate(stats.binom.logpmf(np.arange(2001), 2000, 0.3)[::-1])[::-1]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.9])
def test_one_labelling_serves_permutations_and_tables(share):
    mask = mask_of(Grid.from_image(nib.Nifti1Image(np.ones((9, 7, 8), np.uint8), np.eye(4))))
    values = np.random.default_rng(0).integers(0, 100, mask.size).astype(np.uint32)
    threshold = int(100 - 100 * share)
    expected, count = ndimage.label((values >= threshold).reshape(9, 7, 8))

    clusters = find_clusters(mask, values >= threshold, values.astype(float))
    assert len(clusters) == count
    assert len(set(zip(numbered(clusters, mask), expected.ravel(), strict=True))) == count + 1

    above = mask.box.positions[values >= threshold]
    assert largest(above, np.ones(len(above)), mask.box.strides) == (len(clusters[0].voxels),) * 2


def test_peaks_are_local_maxima_that_lie_apart():
    made = [Experiment("", np.array([[x, 0.0, 0.0]]), 4.0) for x in (-6, -6, -6, 9, 9)]
    heights = synthetic.ale_map(made)
    (cluster,) = find_clusters(MASK, heights > 0.005, heights)
    assert MASK.grid.coordinates()[cluster.peaks].tolist() == [[-6, 0, 0], [9, 0, 0]]
