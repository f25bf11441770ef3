import nibabel as nib
import numpy as np
import pytest
from scipy import special

import probdb
from probdb import evidence
from probdb.analyses.p_maps.convert import write_evidence_maps

pytestmark = pytest.mark.filterwarnings("error::probdb.ProbdbWarning")

AFFINE = np.array([[-2, 0, 0, 14], [0, 2, 0, -14], [0, 0, 2, -14], [0, 0, 0, 1.0]])
RADIUS = np.linalg.norm(np.indices((15, 15, 15)) - 7, axis=0)
BRAIN = RADIUS < 6.5
Z = np.where(BRAIN, 14 - 2.4 * RADIUS, np.nan)  # synthetic: one peak
P = special.ndtr(-Z)
BOUND = np.log10(evidence.bfb_ale(P))


@pytest.fixture
def save(tmp_path):
    def write(values, name="map.nii.gz", intent="none", description="", affine=AFFINE):
        image = nib.Nifti1Image(np.asarray(values, float), affine)
        image.header.set_intent(intent)
        image.header["descrip"] = description
        nib.save(image, tmp_path / name)
        return tmp_path / name

    return write


def convert(path, output="log10_bfb", **options):
    write_evidence_maps(path, path.parent / "out", **options)
    return nib.load(path.parent / "out" / f"{output}.nii.gz").get_fdata()


@pytest.mark.parametrize(
    ("values", "saved", "scale"),
    [
        (P, {}, None),
        (P[..., None], {"name": "p.img"}, None),
        (Z, {}, "z"),
        (Z, {"intent": "z score", "name": "tapping_Z.nii"}, None),
        (np.log10(P), {}, "log10p"),
        (-np.log10(P), {"name": "logp.nii.gz"}, "log10p"),
        (-np.log10(P), {"intent": "log10 p value"}, None),
    ],
)
def test_every_scale_gives_the_same_map(save, values, saved, scale):
    np.testing.assert_allclose(convert(save(values, **saved), scale=scale), BOUND, atol=1e-5)


def test_two_sided_z_counts_both_signs(save):
    jab = convert(save(-Z), "log10_jab", scale="z", two_sided=True, n=30)
    np.testing.assert_allclose(jab, evidence.log10_jab10(Z * Z, 30), atol=1e-5)


@pytest.mark.parametrize(
    ("values", "saved", "scale", "message"),
    [
        (Z, {}, None, "can't be p-values"),
        (Z, {}, "p", "can't be p-values"),
        (Z, {"intent": "p value"}, None, "can't be p-values"),
        (Z, {}, "log10p", "both signs"),
        (Z, {"description": "SPM{T_[19.0]} - contrast 1"}, None, "SPM's T statistic"),
        (Z, {"intent": "z score", "name": "logp.nii"}, None, "the name suggests log10p"),
        (P, {"intent": "estimate"}, None, "'estimate'"),
        (P, {"name": "logp_level-voxel.nii"}, None, "the name suggests log10p"),
        (1 - P, {"name": "group_vox_p_tstat1.nii"}, None, "1 − p"),
        (P / 20, {}, None, "ALE scores"),
        (BRAIN, {}, None, "a mask"),
        (P * np.nan, {}, None, "every voxel is NaN"),
        (P * 0, {}, "p", "no voxel has a p-value above 0"),
    ],
)
def test_refusals_write_nothing(save, tmp_path, values, saved, scale, message):
    with pytest.raises(probdb.Error, match=message):
        convert(save(values, **saved), scale=scale)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("scale", ["p", "z", "log10p"])
def test_zeros_are_told_apart(save, scale):
    p = np.nan_to_num(P)
    peak, ventricle = RADIUS < 1.5, (7, 7, 12)
    p[peak] = p[ventricle] = 0
    values = {"p": p, "z": -special.ndtri(p), "log10p": -special.xlogy(1, p) / np.log(10)}[scale]
    with pytest.warns(probdb.ProbdbWarning) as warned:
        bound = convert(save(values), scale=scale)
    expected = np.where(peak, BOUND[BRAIN & ~peak].max(), BOUND)
    expected[ventricle] = np.nan
    np.testing.assert_allclose(bound, expected, atol=1e-5)
    assert f" {peak.sum()} voxels" in str(warned[0].message) and "padding" in str(warned[1].message)


def test_holes_in_a_thresholded_map_are_no_evidence(save):
    shell = special.ndtr(np.abs(RADIUS - 4) * 3 - 12)
    thresholded = np.where(shell < 1e-7, shell, 0)
    with pytest.warns(probdb.ProbdbWarning, match="padding"):
        bound = convert(save(thresholded), scale="p")
    np.testing.assert_array_equal(np.isnan(bound), thresholded == 0)


def test_a_mask_sets_an_underflow_at_the_edge_apart(save):
    half = BRAIN & (np.indices(BRAIN.shape)[0] >= 7)
    source = save(np.where(half & (RADIUS > 1.5), P, 0))
    flipped = save(half[::-1], "mask.nii", affine=AFFINE * [[-1], [1], [1], [1]])
    with pytest.warns(probdb.ProbdbWarning, match="understates"):
        bound = convert(source, mask=flipped)
    np.testing.assert_array_equal(np.isfinite(bound), half)
    with pytest.raises(probdb.Error, match="on the map's grid"):
        convert(source, mask=save(BRAIN[1:], "other.nii"), replace=True)


def test_volumes_of_a_4d_map_are_independent(save):
    with pytest.warns(probdb.ProbdbWarning, match="understates"):
        bound = convert(save(np.stack([P, np.where(RADIUS == 0, 0, P)], axis=-1)))
    np.testing.assert_allclose(bound, np.stack([BOUND, BOUND], axis=-1), atol=1e-5)


@pytest.mark.parametrize(
    ("values", "saved", "options", "message"),
    [
        (P, {"name": "p_corr-FDR.nii"}, {}, "corrected p-values"),
        (Z, {"description": "SPM{T_[900.0]}"}, {"scale": "z"}, "read as z, although"),
    ],
)
def test_doubtful_maps_warn(save, values, saved, options, message):
    with pytest.warns(probdb.ProbdbWarning, match=message):
        bound = convert(save(values, **saved), **options)
    np.testing.assert_allclose(bound[BRAIN], BOUND[BRAIN], atol=1e-5)


def test_earlier_maps_are_replaced_only_on_request(save, tmp_path):
    source, folder = save(P), tmp_path / "out"
    folder.mkdir()
    write_evidence_maps(source, folder, n=20)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for spelling in folder, tmp_path / "new" / ".." / "out":
        with pytest.raises(probdb.Error, match="--replace"):
            write_evidence_maps(source, spelling, two_sided=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    write_evidence_maps(source, folder, replace=True)
    assert set(before) - set(folder.iterdir()) == {folder / "log10_jab.nii.gz"}
    with pytest.raises(probdb.Error, match="takes a folder"):
        write_evidence_maps(source, source, replace=True)


@pytest.mark.parametrize(("values", "padding", "scale"), [(P, 1, "p"), (Z, 0, "z")])
def test_padding_is_no_evidence_for_the_null(save, values, padding, scale):
    inside = np.where(RADIUS == 0, padding, values)  # the same value within the brain is a result
    expected = convert(save(inside), "log10_jab", scale=scale, n=20)
    with pytest.warns(probdb.ProbdbWarning, match="look like padding"):
        found = convert(save(np.where(BRAIN, inside, padding)), "log10_jab", scale=scale, n=20, replace=True)
    np.testing.assert_array_equal(found, expected)
    assert found[7, 7, 7] < 0


def test_command(cli, save, tmp_path):
    done = cli("evidence", save(Z), "--from", "z", "--n", 20, "-o", tmp_path / "out")
    assert done.stdout.split()[-2:] == ["decisive", str((BOUND >= 2).sum())]
    grade = nib.load(tmp_path / "out" / "bfb_grade.nii.gz")
    np.testing.assert_array_equal(grade.affine, AFFINE)
    np.testing.assert_array_equal(grade.dataobj, np.digitize(np.nan_to_num(BOUND), [0.47, 1, 1.47, 2]))
    assert "--n" in cli("evidence", save(P), "--n", "nan", "-o", tmp_path / "other", status=2).stderr


def test_gingerale_map(shared, tmp_path):
    source = shared / "data" / "gingerale" / "finger_tapping_38_P.nii.gz"
    write_evidence_maps(source, tmp_path)
    p, bound = nib.load(source).get_fdata()[..., 0], nib.load(tmp_path / "log10_bfb.nii.gz")
    expected = np.where(p < 2 / np.e, -np.log10(-np.e * p / 2 * np.log(p / 2)), 0)
    np.testing.assert_allclose(bound.get_fdata(), expected, atol=1e-5)
    assert bound.header["sform_code"] == 4
