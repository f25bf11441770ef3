from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

import probdb
from probdb import Error, LimitError
from probdb.analyses.ale.methods import ranking, robustness
from probdb.analyses.ale.methods.contrast import contrast, resolution_warnings
from probdb.analyses.ale.methods.estimation import correct, estimate
from probdb.stats.correction import Method, critical_value, permutation_p
from probdb.stats.false_discovery import q_values
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.weighted import relocation, stamper
from probdb.voxels.weighted.activation import Experiment, bin_width
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import LEFT, MASK, RIGHT

CORRECTIONS = ["cluster-size", "cluster-mass", "voxel", "fdr"]


def bins_of(experiment, mask=MASK, union=False):
    return np.rint(-np.log1p(-synthetic.modelled(experiment, mask, union)) / bin_width(mask))


def largest_cluster(selected, weights, mask=MASK):
    volume = np.asarray(mask.grid.image(selected).dataobj)
    labels = ndimage.label(volume)[0][mask.grid.mask][selected]
    return np.bincount(labels).max(initial=0), np.bincount(labels, weights[selected]).max(initial=0)


def near(cluster, centre):
    return np.linalg.norm(MASK.grid.coordinates()[cluster.peaks[0]] - centre) < 7


@pytest.mark.parametrize(
    ("union", "step", "radius", "count", "sigma", "threshold"),
    [
        (False, (3, 3, 3), 30, 8, None, 1200),
        (True, (3, 3, 3), 30, 8, None, 1200),
        (False, (4, 3, 1.5), 30, 8, None, 1200),
        (True, (3, 3, 3), 9, 150, None, 2**16),  # the sums overflow 16 bits
        (False, (3, 3, 3), 9, 150, None, 40_000),  # they nearly do
        (False, (3, 3, 3), 9, 8, 2.0, 9000),  # the kernels need 32 bits
    ],
)
def test_a_permutation_is_the_ale_of_the_moved_foci(
    monkeypatch, union, step, radius, count, sigma, threshold
):
    monkeypatch.setattr(stamper, "FOCI_PER_SWEEP", 20 if count < 100 else 800)
    mask = mask_of(Grid.from_image(synthetic.sphere(step, radius)))
    made = [replace(one, sigma=sigma or one.sigma) for one in synthetic.experiments(count, noise=5)]
    draws = np.random.default_rng([5, 0]).integers(mask.size, size=(3, len(made), 6))
    maxima = relocation.Relocation(made, mask, union).maxima(draws.reshape(3, -1), threshold)
    for index, drawn in enumerate(draws):
        foci = mask.grid.coordinates()[drawn]
        if union:
            moved = [
                replace(one, foci=focus[None]) for one, own in zip(made, foci, strict=True) for focus in own
            ]
        else:
            moved = [replace(one, foci=own) for one, own in zip(made, foci, strict=True)]
        bins = sum(bins_of(one, mask) for one in moved)
        size, mass = largest_cluster(bins >= threshold, bins - threshold + 1, mask)
        assert size and tuple(maxima[index]) == (
            size,
            mass,
            bins.max(),
        )


def test_a_seed_gives_one_result_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(relocation, "ROWS_PER_BLOCK", 50_000)
    monkeypatch.setattr(ranking, "SUMS_PER_CHUNK", 1_000_000)
    made = synthetic.experiments()

    def run(threads, seed):
        monkeypatch.setenv("PROBDB_THREADS", threads)
        method = Method(permutations=100, seed=seed, cluster_p=0.02)
        fit, difference = estimate(made, MASK, method), contrast(made[:9], made[9:], MASK, method)
        return [fit.maxima.mass.tolist(), difference.ranking.maxima.mass.tolist(), fit.scores.tolist()]

    first = run("1", 1)
    assert first == run("2", 1) == run("5", 1)
    assert all(one != other for one, other in zip(first[:2], run("1", 2), strict=False))


def test_a_permutation_p_is_never_0_and_counts_ties():
    assert permutation_p([9, 3, 0], np.array([1.0, 3, 3])).tolist() == [1 / 4, 3 / 4, 1]


def test_the_critical_size_is_the_first_that_survives():
    maxima, method = np.random.default_rng(0).integers(0, 60, 199).astype(float), Method()
    size = critical_value(maxima, method)
    assert permutation_p(size, maxima) <= 0.05 < permutation_p(size - 1, maxima)


def test_one_nan_leaves_the_other_q_values_alone():
    p = np.array([0.001, 0.2, 0.03, 0.04])
    np.testing.assert_allclose(q_values(np.append(p, np.nan))[:-1], stats.false_discovery_control(p))


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_each_correction_finds_what_was_planted(correction):
    fit = estimate(synthetic.experiments(), MASK, Method(correction, 0.01, permutations=199))
    (cluster,) = correct(fit).clusters
    assert near(cluster, LEFT)
    if fit.method.by_cluster:
        assert fit.log_null[fit.threshold] < np.log(0.001) <= fit.log_null[fit.threshold - 1]
        assert (fit.log10_p[cluster.voxels] < -3).all()


def test_the_error_rate_on_random_foci():
    found = dict.fromkeys(CORRECTIONS[:3], 0)
    for seed in range(100):
        fit = estimate(
            synthetic.experiments(10, (), 4, seed), MASK, Method(alpha=0.2, permutations=19, seed=seed)
        )
        for name in found:
            found[name] += bool(correct(replace(fit, method=replace(fit.method, correction=name))).clusters)
    low, high = stats.binom.interval(0.999, 100, 0.2)
    assert all(low <= count <= high for count in found.values()), found


def test_fdr_holds_its_level_where_much_of_the_mask_is_edge():
    mask = mask_of(Grid.from_image(synthetic.sphere((4, 4, 4), 28)))
    found = 0
    for seed in range(10):
        foci = np.random.default_rng(seed).choice(mask.grid.coordinates(), (300, 10))
        fit = estimate([Experiment("", own, 5.0) for own in foci], mask, Method("fdr"))
        found += np.array([bool(correct(fit).clusters), q_values(10**fit.log10_p).min() < 0.05])
    assert found[0] <= 2 and found[1] >= 5


def test_crowded_foci_neither_hide_a_cluster_nor_make_false_ones():
    def crowded(seed, planted=()):
        made, random = synthetic.experiments(60, (), 2, seed), np.random.default_rng(seed)
        foci = [one.foci.repeat(5, axis=0) + random.normal(0, 2, (10, 3)) for one in made]
        made = [replace(one, foci=np.vstack([own, *planted])) for one, own in zip(made, foci, strict=True)]
        return estimate(made, MASK, Method(permutations=19, seed=seed))

    fit = crowded(0, [LEFT])
    assert fit.permuted_threshold > fit.threshold
    assert near(correct(fit).clusters[0], LEFT)
    assert sum(bool(correct(crowded(seed)).clusters) for seed in range(20)) <= 2


@pytest.mark.parametrize("cluster_p", [0.01, 0.1])
def test_the_contrast_is_the_permutation_test_of_the_ale_difference(cluster_p):
    first, second = synthetic.experiments(9), synthetic.experiments(14, [RIGHT], seed=1)
    difference = contrast(first, second, MASK, Method(permutations=120, cluster_p=cluster_p, seed=3))

    observed = np.arange(23)[:, None] < 9
    groupings = ranking.shuffled(observed[:, 0], np.zeros(23, int), difference.ranking.method).T
    bins = np.array([bins_of(one) for one in first + second])
    differences = np.exp(-(~groupings.T @ bins) * 1e-5) - np.exp(-(groupings.T @ bins) * 1e-5)
    tails = [stats.rankdata(sign * differences, "max", axis=0) / 121 for sign in (-1, 1)]
    np.testing.assert_allclose(difference.ranking.p, np.minimum(1, 2 * np.minimum(*tails)[0]))
    np.testing.assert_array_equal(difference.ranking.forming, [tail[0] < cluster_p for tail in tails])
    sizes = [
        max(largest_cluster(tail[row] < cluster_p, bins[0])[0] for tail in tails) for row in range(1, 121)
    ]
    assert difference.ranking.maxima.size.tolist() == sizes


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_the_contrast_finds_each_groups_own_place(correction):
    shared = (0, 24, -9)
    first, second = (
        synthetic.experiments(25, [at, shared], seed=seed) for seed, at in enumerate([LEFT, RIGHT])
    )
    method = Method(correction, permutations=2000)
    more, less = contrast(first, second, MASK, method).ranking.findings()
    assert near(more.clusters[0], LEFT) and near(less.clusters[0], RIGHT)
    assert not any(near(cluster, shared) for cluster in more.clusters + less.clusters)


def test_a_contrast_that_could_find_nothing_or_is_too_large_is_refused(monkeypatch):
    with pytest.raises(Error, match="at least 1000 permutations"):
        probdb.ale("never read", versus="nor this", permutations=999)
    with pytest.raises(Error, match="two-sided"):
        probdb.ale("never read", covariate="age", correction="fdr", permutations=30)
    monkeypatch.setenv("PROBDB_MEMORY", "1MB")
    with pytest.raises(LimitError):
        ranking.check_memory(20, MASK, Method())


@pytest.mark.parametrize(
    ("size", "method", "warning"),
    [
        (6, Method(), "only 924 ways"),
        (7, Method(), None),
        (3, Method("voxel"), "only 20 ways"),
        (20, Method("fdr", permutations=9999), "at least 800 voxels"),
        (20, Method("fdr", permutations=100_000), None),
    ],
)
def test_a_contrast_with_too_coarse_p_values_is_pointed_out(size, method, warning):
    found = resolution_warnings(size, size, 200_000, method)
    assert [warning in text for text in found] == ([True] if warning else [])


def test_more_foci_alone_make_no_cluster_in_a_contrast():
    busy = [
        replace(one, foci=one.foci[: 3 + 17 * (index > 3)])
        for index, one in enumerate(synthetic.experiments(24, (), 20))
    ]
    quiet = [
        replace(one, foci=one.foci[: 3 + 17 * (index < 4)])
        for index, one in enumerate(synthetic.experiments(24, (), 20, 1))
    ]
    method = Method(permutations=200, cluster_p=0.02)
    within, free = (
        contrast(busy, quiet, MASK, method, stratified=flag).ranking.findings() for flag in (True, False)
    )
    assert free[0].clusters and not within[0].clusters


def test_contributions_are_the_jackknife():
    made = [*synthetic.experiments(12), Experiment("elsewhere", np.array([[30.0, 0, 0], [500, 0, 0]]), 4.0)]
    fit = estimate(made, MASK, Method(permutations=50))
    clusters = correct(fit).clusters
    parts, voxels = robustness.contributions(fit, clusters), clusters[0].voxels
    without = [synthetic.ale_map(made[:index] + made[index + 1 :])[voxels] for index in range(13)]
    np.testing.assert_allclose(parts.ale_drop[0], (1 - without / fit.ale[voxels]).mean(axis=1), atol=1e-6)
    assert parts.share[0].sum() == pytest.approx(1)
    assert parts.foci[0, -1] == 0 and parts.foci[0].sum() >= 10


def test_a_cluster_of_few_experiments_is_the_less_robust():
    made = synthetic.experiments(16, noise=1)
    made[:4] = [replace(one, foci=np.vstack([one.foci, RIGHT])) for one in made[:4]]
    fit = estimate(made, MASK, Method("voxel", permutations=39))
    strong, weak = clusters = correct(fit).clusters
    assert near(strong, LEFT) and near(weak, RIGHT)

    retained = robustness.leave_one_out(fit, clusters)
    assert retained[0].min() > 0.6
    assert retained[1, :4].mean() < 0.6 < retained[1, 4:].mean()

    firm, frail = robustness.fail_safe_n(fit, clusters, 100).T
    assert (firm == 100).all() and frail.min() < frail.max()
    noise = robustness.noise(fit, 100, frail.argmin())
    for added, survives in ((frail.min(), True), (frail.min() + 1, False)):
        left = correct(estimate(made + noise[:added], MASK, fit.method)).clusters
        assert any(np.isin(cluster.voxels, weak.voxels).any() for cluster in left) == survives

    shares = robustness.stability(fit, 8, 30).shares
    assert shares[strong.peaks[0]] == 1 and 0 < shares[weak.peaks[0]] < 0.9
    assert (shares > 0.5).mean() < 0.05
