import nibabel as nib
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.long

# The highest peaks of the ALE paper's clusters, in Talairach mm and decibans. Cluster 2 has no near match.
PAPER_PEAKS = [
    ((-40, -26, 50), 410),
    ((-4, -8, 52), 320),
    ((-22, -8, 4), 122),
    ((16, -50, -20), 234),
    ((-22, -54, -24), 122),
    ((22, -8, 4), 51),
]


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_finger_tapping_has_the_papers_peaks_and_datalog_gives_the_same_map(run):
    run("probdb ale")
    peaks = pd.read_table("tapping_ale/peaks.tsv")
    for place, decibans in PAPER_PEAKS:
        distances = np.linalg.norm(peaks[["tal_x", "tal_y", "tal_z"]].to_numpy() - place, axis=1)
        assert distances.min() < 5
        assert peaks.decibans[distances.argmin()] == pytest.approx(decibans, rel=0.25)

    run("load tapping")
    rows = run("ale_kernel.png")
    image = nib.load("tapping_ale/ale.nii.gz")
    indices = nib.affines.apply_affine(np.linalg.inv(image.affine), rows[["x", "y", "z"]]).round().astype(int)
    ale = image.get_fdata()[tuple(indices.T)]
    assert (ale > 0).sum() > 150_000
    assert np.abs(rows.prob - ale)[ale > 0].max() < 2e-5  # the program cuts its kernel off at 25 mm


def test_jab_is_within_a_factor_of_three_of_jzs_but_for_tiny_samples(run):
    run("load t_tests")
    rows = run("jab_against_jzs.png")
    published = pd.read_csv("published_t_tests.csv").drop_duplicates(["t", "p", "n1", "n2"])

    assert np.sort(rows.log10_JZS) == pytest.approx(np.sort(-np.log10(published.jzs_bf01)), abs=1e-4)
    assert np.sort(rows.log10_jab) == pytest.approx(np.sort(-np.log10(published.jab01_from_p)), abs=1e-9)
    assert sorted(rows.n[abs(rows.log10_jab - rows.log10_JZS) > np.log10(3)]) == [1.5, 4, 4]


def test_the_evidence_of_a_p_value_rises_and_then_falls_with_sample_size(run):
    jab = 10 ** run("jab_by_sample_size.png").set_index(["p", "effective_sample_size"]).log10_jab

    assert jab[0.005].idxmax() == pytest.approx(8, abs=0.5)
    assert jab[0.005].max() == pytest.approx(11.11, abs=0.01)
    assert 1 / jab[0.05][100] == pytest.approx(1.5, abs=0.01)
    assert 1 / jab[0.01][10_000] == pytest.approx(3.63, abs=0.01)
