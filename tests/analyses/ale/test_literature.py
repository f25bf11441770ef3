from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

import probdb
from probdb.analyses.ale.methods.estimation import correct, estimate, uncorrected
from probdb.analyses.ale.methods.literature import Literature, peak_bands
from probdb.evidence import score_z
from probdb.render.ale_report import Section, report
from probdb.stats.correction import Method
from probdb.voxels.weighted.activation import bin_width
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import LEFT, MASK, MASK_IMAGE, RIGHT

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")]

# Every synthetic study reports LEFT, and a few have a focus beyond the mask.
STUDIES = [
    replace(one, sigma=4.0, foci=np.vstack([one.foci, *[(3, 45, 0), (0, 900, 0)][: index % 3]]))
    for noise in (1, 5)
    for index, one in enumerate(synthetic.experiments(60, noise=noise, seed=noise))
]
FOCI = [one.foci for one in STUDIES]


def bins_of(one, union):
    parts = one.foci[:, None] if union else [one.foci]
    maps = [synthetic.modelled(replace(one, foci=MASK.grid.snap(foci))) for foci in parts]
    return np.rint(-np.log1p(-np.array(maps)) / bin_width(MASK)).sum(axis=0)


@pytest.mark.parametrize("union", [False, True])
def test_z_is_the_stratified_test_and_a_draw_is_another_choice_of_studies(union):
    literature, method = Literature(FOCI, MASK, union), Method(union=union)
    fit, chosen = uncorrected(STUDIES[::5], MASK, method, literature), np.arange(120) % 5 == 0
    bins, bands, sums = np.array([bins_of(one, union) for one in STUDIES]), peak_bands(FOCI), 0
    for band in np.unique(bands):
        a, b = (side[bands == band] - side[bands == band].mean(axis=0) for side in (bins, chosen * 1.0))
        n = len(b)
        third = (a**3).sum(axis=0) * (b**3).sum() * n / ((n - 1) * (n - 2))
        sums += np.array([b @ a, (a**2).sum(axis=0) * (b @ b) / (n - 1), third])
    np.testing.assert_allclose(fit.log10_p, stats.norm.logsf(score_z(*sums)) / np.log(10), atol=0.003)

    (drawn,) = fit.test.scheme(3, 0).blocks(3)
    assert (bands[drawn] == bands[chosen]).all() and all(len(set(row)) == 24 for row in drawn)
    for row, (size, _, top) in zip(drawn, fit.test.maxima(7500)(drawn), strict=True):
        other = uncorrected([STUDIES[index] for index in row], MASK, method, literature)
        labels, _ = ndimage.label(np.asarray(MASK.grid.image(other.bins >= 7500).dataobj))
        assert (size, top) == (np.bincount(labels[labels > 0]).max(), other.bins.max())


def test_random_studies_give_clusters_at_the_level():
    literature, found = Literature(FOCI, MASK, False), 0
    for seed in range(60):
        chosen = [STUDIES[index] for index in np.random.default_rng(seed).choice(120, 20, replace=False)]
        method = Method("voxel", 0.2, permutations=19, seed=seed + 100)
        found += bool(correct(estimate(chosen, MASK, method, literature)).clusters)
    low, high = stats.binom.interval(0.999, 60, 0.2)
    assert low <= found <= high


def test_the_literature_is_the_default_for_studies_picked_from_one(demo_folder):
    options = {"database": demo_folder, "fwhm": 10, "permutations": 19}
    result = probdb.ale(studies="ans(s) :- TopicLoading('emotion', s, w) & w > 0.3", **options)
    assert result.summary["null"] == "literature" and len(result.table())
    assert "null hypothesis was the literature" in report([Section("", result.summary, result.tables, b"")])
    with pytest.raises(probdb.Error, match="these are all of it"):
        probdb.ale(null="literature", **options)


def test_foci_of_a_file_are_set_against_a_database(tmp_path):
    mine = synthetic.sleuth(tmp_path / "mine.txt", synthetic.experiments(20, [LEFT, RIGHT], 4, seed=9))
    options = {"mask": MASK_IMAGE, "permutations": 39}
    with probdb.connect(tmp_path / "lit", create=True) as db:
        db.load_corpus(synthetic.sleuth(tmp_path / "lit.txt", STUDIES))
        assert probdb.ale(database=db, **options).summary["null"] == "uniform"
        against = probdb.ale(mine, database=db, null="literature", **options)
    assert sorted(np.sign(probdb.ale(mine, **options).table().x)) == [-1, 1]
    assert np.sign(against.table().x).tolist() == [1]


def test_mkda_counts_the_experiments_within_a_sphere(tmp_path):
    made = [replace(one, subjects=None) for one in synthetic.experiments()]
    path = synthetic.sleuth(tmp_path / "foci.txt", made)
    result = probdb.ale(path, mask=MASK_IMAGE, kernel="sphere", radius=9, permutations=39)
    distances = [
        np.linalg.norm(MASK.grid.coordinates()[:, None] - (np.rint(one.foci / 3 + 13) - 13) * 3, axis=2)
        for one in made
    ]
    within = np.array([(own <= 9).any(axis=1) for own in distances])
    np.testing.assert_array_equal(result.maps["ale"], within.sum(axis=0))
    null = np.ones(1)
    for share in within.mean(axis=1):
        null = np.convolve(null, [1 - share, share])
    np.testing.assert_allclose(result.maps["p"], np.cumsum(null[::-1])[::-1][within.sum(axis=0)], rtol=1e-4)
    assert len(result.table()) == 1 and 1 < np.median(result.fit.maxima.voxel) < 9
    assert "MKDA" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")
