import json
import warnings
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import probdb
from probdb.render import ale_report
from probdb.voxels.geometry.talairach import mni_to_talairach
from probdb.voxels.weighted.activation import Experiment
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import LEFT, MASK_IMAGE, RIGHT

HOSTILE = '=cmd()<script>alert("x")</script>'


def page_of(result):
    return ale_report.report([ale_report.Section("", result.summary, result.tables, b"")])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def analyse(made=None, **options):
        path = synthetic.sleuth(tmp_path_factory.mktemp("ale") / "foci.txt", made or synthetic.experiments())
        permutations = {} if options.get("correction") == "fdr" else {"permutations": 40}
        with warnings.catch_warnings(action="ignore", category=probdb.ProbdbWarning):
            return probdb.ale(path, **{"mask": MASK_IMAGE, **permutations, **options})

    return analyse


@pytest.fixture(scope="module")
def plain(run):
    return run()


def test_the_folder(run, tmp_path):
    made = synthetic.experiments()
    made[0] = replace(made[0], name=HOSTILE)
    halves = nib.Nifti1Image(1 + (np.indices(MASK_IMAGE.shape)[0] > 13).astype(np.int16), MASK_IMAGE.affine)
    (tmp_path / "labels.csv").write_text("index,name\n1,<b>left</b>\n2,right\n")
    folder = run(made, atlas=halves, labels=tmp_path / "labels.csv", fail_safe=2).save(tmp_path / "a" / "b")

    maps = {path.name.split(".")[0]: nib.load(path) for path in folder.glob("*.nii.gz")}
    assert len(maps) == 9 and maps["p"].get_data_dtype() == np.float64
    assert all(np.isfinite(image.get_fdata()).all() for image in maps.values())
    assert maps["p"].get_fdata()[0, 0, 0] == 1
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["experiments"], summary["foci"]) == (20, 80)
    assert summary["subjects"] == sum(one.subjects for one in made)

    clusters, peaks, parts = (
        pd.read_csv(folder / f"{n}.tsv", sep="\t") for n in ("clusters", "peaks", "contributions")
    )
    assert (
        clusters.volume_mm3[0] == (maps["clusters"].get_fdata() == 1).sum() * 27 >= summary["min_cluster_mm3"]
    )
    assert clusters.corrected_p[0] == pytest.approx(1 / 41)
    top = peaks.iloc[0]
    assert top.ale == pytest.approx(synthetic.ale_map(made).max())
    assert top.decibans == pytest.approx(-10 * np.log10(-np.e * top.p / 2 * np.log(top.p / 2)))
    assert (top.grade, top.region) == ("at most decisive", "<b>left</b>")
    np.testing.assert_allclose(
        [top.tal_x, top.tal_y, top.tal_z], mni_to_talairach([top.x, top.y, top.z]), atol=0.05
    )
    assert "'" + HOSTILE in set(parts.experiment)

    page = (folder / "report.html").read_text("utf-8")
    assert "<script" not in page and "<b>left" not in page and "&lt;script&gt;" in page
    assert "40 permutations" in page and "≥ 2" in page and "://" not in page


def test_a_folder_is_only_overwritten_when_asked(run, tmp_path):
    other = synthetic.sleuth(tmp_path / "other.txt", synthetic.experiments(centres=[RIGHT], seed=1))
    folder = tmp_path / "out"
    folder.mkdir()
    run(versus=other, permutations=1000).save(folder)
    assert "foci against other" in (folder / "report.html").read_text("utf-8")
    assert (folder / "first" / "report.html").exists()
    (folder / "notes.txt").write_text("mine")

    nothing = run(synthetic.experiments(centres=()), correction="fdr", alpha=1e-6)
    with pytest.raises(probdb.Error, match="not empty"):
        nothing.save(folder)
    with pytest.raises(probdb.Error, match="is a file"):
        nothing.save(folder / "notes.txt" / "below")
    nothing.save(folder, replace=True)
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "first").exists() and not (folder / "conjunction.tsv").exists()
    assert "No cluster survives FDR" in (folder / "report.html").read_text("utf-8")
    assert pd.read_csv(folder / "peaks.tsv", sep="\t").empty


def test_stability_is_a_map_a_column_and_a_row_of_the_figure(run, plain, tmp_path):
    result = run(stability=True, subsamples=4)
    assert (result.summary["subsample_size"], result.summary["subsamples"]) == (18, 4)
    assert result.table().stability[0] == 1 and set(result.maps["stability"]) <= {0, 0.25, 0.5, 0.75, 1}
    folder = result.save(tmp_path / "out")
    assert nib.load(folder / "stability.nii.gz").get_fdata().max() == 1
    assert "4 random subsamples" in " ".join((folder / "report.html").read_text("utf-8").split())
    assert "stability" in repr(result) and "stability" not in repr(plain)
    with pytest.raises(probdb.Error, match="there is no map 'stability'"):
        plain.image("stability")


def test_the_conjunction_is_where_both_groups_converge(run, tmp_path):
    other = synthetic.sleuth(tmp_path / "other.txt", synthetic.experiments(centres=[LEFT, RIGHT], seed=1))
    result = run(versus=other, permutations=1000)
    assert (result.table("conjunction").x < 0).tolist() == [True]
    assert result.table().direction.tolist() == ["second > first"]
    assert result.table().x[0] > 0 > result.table().difference[0]


def test_the_strongest_voxel_stays_the_strongest_where_p_underflows(run):
    made = synthetic.experiments(400, noise=0) + synthetic.experiments(300, [RIGHT], noise=0, seed=1)
    result = run(made, permutations=19)
    peaks = result.table("peaks").nlargest(2, "ale")
    assert (peaks.p == 0).all() and peaks.log10_p.iloc[0] < peaks.log10_p.iloc[1] < -400
    for name in ("z", "log10_bfb"):
        assert (
            np.isfinite(result.maps[name]).all() and result.maps[name].argmax() == result.maps["ale"].argmax()
        )


@pytest.mark.parametrize(
    "option",
    [
        {"union": True},
        {"fwhm": 12},
        {"sample_size": 6},
        {"cluster_p": 0.01},
        {"alpha": 0.4},
        {"seed": 1},
        {"permutations": 90},
        {"correction": "cluster-mass"},
        {"correction": "voxel"},
        {"leave_one_out": True},
        {"mask": synthetic.sphere(radius=33)},
    ],
)
def test_an_option_changes_the_result(run, plain, option):
    changed = run(**option)
    outcomes = [(result.tables, result.summary["min_cluster_mm3"]) for result in (plain, changed)]
    assert outcomes[0] != outcomes[1]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"fwhm": 10, "sample_size": 10}, "give one"),
        ({"correction": "voxel", "cluster_p": 0.01}, "no effect"),
        ({"correction": "fdr", "permutations": 100}, "no --permutations"),
        ({"correction": "fdr", "seed": 3}, "no effect"),
        ({"correction": "tfce"}, "no correction"),
        ({"kernel": "cube"}, "no kernel 'cube'"),
        ({"versus": pd.DataFrame({"x": [1]}), "permutations": 1000}, "Save a DataFrame with to_csv"),
        ({"labels": "labels.csv"}, "needs an --atlas"),
        ({"studies": "ans(s) :- Study(s)"}, "needs a --database"),
        ({"database": "lit"}, "not both"),
        ({"permutations": 10}, "at least 19"),
        ({"permutations": 0}, "whole number"),
        ({"permutations": 10**9}, "limit"),
        ({"fail_safe": 10**9}, "limit"),
        ({"sample_size": 10**400}, "limit"),
        ({"seed": -1}, "whole number"),
        ({"alpha": float("nan")}, "between 0 and 1"),
        ({"cluster_p": 0}, "between 0 and 1"),
        ({"fwhm": 0}, "above 0"),
        ({"fwhm": 1}, "too narrow"),
    ],
)
def test_an_option_is_refused(run, option, message):
    with pytest.raises(probdb.Error, match=message):
        run(**option)


def test_foci_that_all_miss_the_mask_are_refused(run):
    with pytest.raises(probdb.Error, match="no focus lies in the mask"):
        run([replace(one, foci=one.foci + 500) for one in synthetic.experiments(3)])


def test_a_source_without_any_sample_size_says_so(run):
    with pytest.raises(probdb.Error, match="this source has none"):
        run([replace(one, subjects=None) for one in synthetic.experiments(3)])


@pytest.mark.parametrize(
    ("ages", "message"), [([20] * 10, "the same for all"), ([20, 30, *[None] * 8], "only 2 experiments")]
)
def test_a_covariate_must_vary_in_enough_experiments(run, tmp_path, ages, message):
    made = synthetic.experiments(10)
    pd.DataFrame({"study": [one.name for one in made], "age": ages}).to_csv(
        tmp_path / "sheet.csv", index=False
    )
    with pytest.raises(probdb.Error, match=message):
        run(made, annotations=tmp_path / "sheet.csv", covariate="age", permutations=1000)


def test_an_empty_database_gives_neither_studies_nor_a_decoding(run):
    with probdb.connect() as db:
        with pytest.raises(probdb.Error, match="has no studies"):
            probdb.ale(database=db, fwhm=10)
        with pytest.raises(probdb.Error, match="no terms and no topics"):
            run(decode=db)


def test_experiments_of_one_name_stay_apart_and_one_group_can_be_pooled(run):
    made = synthetic.experiments()
    made[1] = replace(made[1], name=made[0].name, subjects=made[0].subjects)
    apart, pooled = run(made).summary, run(made, pool=True)
    assert apart["experiments"] == 20 and "--pool" in apart["warnings"][0]
    assert (pooled.summary["experiments"], pooled.summary["warnings"]) == (19, [])
    joined = [replace(made[0], foci=np.vstack([made[0].foci, made[1].foci])), *made[2:]]
    np.testing.assert_allclose(pooled.maps["ale"], synthetic.ale_map(joined), atol=1e-8)


def test_doubtful_input_is_pointed_out(tmp_path):
    made = synthetic.experiments(5)
    made += [
        replace(made[0], name="Copy", foci=made[0].foci[::-1]),
        Experiment("Far", np.array([[99, 0, 0]]), 0, 9),
    ]
    path = synthetic.sleuth(tmp_path / "foci.txt", made)
    with pytest.warns(probdb.ProbdbWarning) as caught:
        probdb.ale(path, versus=path, mask=MASK_IMAGE, correction="voxel", permutations=19)
    text = " ".join(str(warning.message) for warning in caught)
    assert all(part in text for part in ("only 7", "= 'Copy'", "(99, 0, 0) in 'Far'", "Both groups"))


def test_a_region_of_interest_as_the_mask_is_pointed_out(run):
    [warning] = run(mask=synthetic.sphere(radius=21)).summary["warnings"]
    assert "not a region of interest" in warning


def test_ctrl_c_while_saving_leaves_the_earlier_result(plain, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "summary.json").write_text("earlier")
    monkeypatch.setattr("nibabel.Nifti1Image.to_filename", interrupt)
    with pytest.raises(KeyboardInterrupt):
        plain.save(folder, replace=True)
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]


def test_missing_sample_sizes_need_a_fixed_kernel(run):
    made = synthetic.experiments()
    made[3] = replace(made[3], subjects=None)
    with pytest.raises(probdb.Error, match=r"(?s)Synthetic0x3.*--fwhm"):
        run(made)
    assert run(made, fwhm=10).summary["subjects"] is None


def test_a_conversion_from_talairach_leaves_a_trace(plain, tmp_path):
    made = [replace(one, foci=mni_to_talairach(one.foci)) for one in synthetic.experiments()]
    result = probdb.ale(
        synthetic.sleuth(tmp_path / "tal.txt", made, "Talairach"), mask=MASK_IMAGE, permutations=19
    )
    np.testing.assert_allclose(result.maps["ale"], plain.maps["ale"], atol=1e-8)
    assert "Talairach space (80) were converted" in page_of(result)


@pytest.mark.parametrize(
    ("log10_p", "text"),
    [(-1, "0.1"), (-4.0001, "1.0 × 10<sup>−4</sup>"), (-1000.5, "3.2 × 10<sup>−1001</sup>")],
)
def test_small_probabilities_are_written_from_their_logarithm(log10_p, text):
    assert ale_report.power_of_ten(log10_p) == text


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_gingerale_and_the_papers_clusters(shared):
    stem = shared / "data" / "gingerale" / "finger_tapping"
    result = probdb.ale(f"{stem}_38.txt", mask=f"{stem}_38_ALE.nii.gz")
    ale, p = (nib.load(f"{stem}_38_{name}.nii.gz").get_fdata().squeeze() for name in ("ALE", "P"))
    np.testing.assert_allclose(result.image("ale").get_fdata(), ale, rtol=0, atol=3e-8)
    tail = (ale > 0) & (p < 0.05)
    np.testing.assert_allclose(
        result.image("log10_p").get_fdata()[tail], np.log10(p[tail]), rtol=0, atol=0.006
    )
    assert result.summary["min_cluster_mm3"] == pytest.approx(1136, rel=0.1)

    clusters = probdb.ale(
        f"{stem}_73.txt", mask=shared / "data" / "masks" / "mni152_2mm_brain.nii.gz"
    ).table()
    assert len(clusters) == 7
    assert clusters.loc[0, ["x", "y", "z", "ale"]].tolist() == pytest.approx(
        [-38, -24, 54, 0.10505], abs=1e-5
    )
    assert clusters.log10_p[0] == pytest.approx(np.log10(1.8e-42), abs=0.02)
