"""Where nothing goes with anything, tests must reject at their nominal rate. All studies are synthetic."""

import numpy as np
import pytest

from tests.planner.evidence.sides import evidence

EVENTS = 80  # on each side, so that there are 6,400 tests


def assert_calibrated(p_values):
    for level in 0.5, 0.05, 0.01:
        error = np.sqrt(level * (1 - level) / len(p_values))
        assert (p_values < level).mean() == pytest.approx(level, abs=3 * error + 0.05 * level)


@pytest.mark.parametrize("probabilistic", [0, 1, 2], ids=["neither", "one", "both"])
def test_p_values_are_uniform_on_shuffled_studies(probabilistic):
    rng = np.random.default_rng(probabilistic)
    trait = rng.random(400)

    def side(is_probabilistic):
        chances = rng.beta(0.4 + trait, 4, (EVENTS, len(trait)))  # skewed, as topic loadings are
        return chances if is_probabilistic else rng.random(chances.shape) < 0.1 + 0.5 * trait

    left, right = side(probabilistic > 0), side(probabilistic > 1)
    assert (evidence(left[:20], right[:20]).p_value < 0.05).mean() > 0.2
    shuffled = rng.permuted(right, axis=1)
    assert_calibrated(evidence(left, shuffled).p_value)
    if probabilistic:
        assert (evidence(left[:40], shuffled[:40], ".use(dispersion = false)").p_value < 0.05).mean() < 0.005


@pytest.mark.parametrize("probabilistic", [False, True])
def test_strata_calibrate_random_studies_that_are_matched_in_peak_count(probabilistic):
    rng = np.random.default_rng(0)
    counts = rng.lognormal(2.8, 0.8, 1200).astype(int) + 1
    studies = np.arange(len(counts)).repeat(counts)
    regions = np.zeros((EVENTS + 1, len(counts)), bool)
    regions[rng.integers(len(regions), size=len(studies)), studies] = True
    seed, reported = regions[0], regions[1:]
    matched = np.tile(seed, (EVENTS, 1))
    for count in np.unique(counts):
        matched[:, counts == count] = rng.permuted(matched[:, counts == count], axis=1)
    left = reported * rng.random(reported.shape) if probabilistic else reported
    place = rng.normal(0, 30, (3, len(studies)))
    tables = {
        "Study": {"s": np.arange(len(counts))},
        "Peak": dict(zip("xyzs", (*place, studies), strict=True)),
    }
    assert (evidence(left, matched, **tables).p_value < 0.05).mean() > 0.5
    assert_calibrated(evidence(left, matched, ".use(strata = 'PeakCountBand')", **tables).p_value)
