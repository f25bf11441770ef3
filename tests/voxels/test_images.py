import nibabel as nib
import numpy as np
import pytest

from probdb.data_loaders.atlases.atlas_image import mask_voxels, sample_atlas
from probdb.errors import Error, ProbdbWarning
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import read_image
from probdb.voxels.geometry.talairach import talairach_to_mni
from tests.data_loaders.atlases.images import GRID, image


def saved(folder, shape, sform, qform):
    made = image(np.ones(shape, np.uint8), origin=(40, -20, 50))
    made.header.set_sform(made.affine, sform)
    made.header.set_qform(made.affine, qform)
    nib.Nifti1Image(made.dataobj, None, made.header).to_filename(folder / "image.nii")
    return folder / "image.nii"


@pytest.mark.parametrize("shape", [(4, 4, 4), (4, 4, 4, 2)])
def test_an_image_without_a_space_is_refused(tmp_path, shape):
    path = saved(tmp_path, shape, 0, 0)
    for source in (path, nib.load(path)):
        with pytest.raises(Error, match="no place in any space"):
            sample_atlas(source, GRID, labelled=False)
    assert read_image(path, in_mni=False).shape == shape


@pytest.mark.parametrize("codes", [(3, 3), (3, 0), (0, 3)])
def test_a_talairach_image_moves_as_foci_do(tmp_path, codes):
    with pytest.warns(ProbdbWarning, match="Talairach"):
        affine = read_image(saved(tmp_path, (4, 4, 4), *codes)).affine
    np.testing.assert_allclose(nib.affines.apply_affine(affine, (1, 2, 3)), talairach_to_mni((42, -16, 56)))


def test_a_talairach_code_on_an_mni_grid_is_refused(tmp_path):
    with pytest.raises(Error, match="shape of an MNI template"):
        read_image(saved(tmp_path, (91, 109, 91), 3, 3))


def test_a_talairach_image_gives_no_grid(tmp_path):
    with pytest.raises(Error, match="must be in MNI space"):
        Grid.from_image(saved(tmp_path, (4, 4, 4), 3, 3))


def test_an_analyze_image_needs_an_origin(tmp_path):
    made = nib.Spm2AnalyzeImage(np.ones((4, 4, 4), np.uint8), None)
    made.to_filename(tmp_path / "nowhere.img")
    with pytest.raises(Error, match="no origin"):
        read_image(tmp_path / "nowhere.img")
    made.header["origin"][:3] = (2, 3, 4)
    made.to_filename(tmp_path / "placed.img")
    assert read_image(tmp_path / "placed.img").affine[:3, 3].tolist() == [1, -2, -3]


def test_a_continuous_map_is_no_mask():
    grid = Grid.from_image(image(np.ones((20, 20, 20))))
    blob = np.exp(-((np.indices((20, 20, 20)) - 10) ** 2).sum(axis=0) / 8)
    inside = blob > 0.3
    for mask in (inside * 1.0, inside * 255.0, np.where(inside, blob, np.nan), -blob * inside):
        assert len(mask_voxels(image(mask), grid)) == inside.sum()
    for values in (blob, blob - 0.3, 1 + blob, np.rint(100 * blob), blob * (blob > 0.01)):
        with pytest.raises(Error, match="continuous map"):
            mask_voxels(image(values), grid)


def test_nifti_2_is_read_without_complaints(tmp_path, caplog):
    made = image(np.ones((4, 4, 4, 2), np.uint8))
    nib.Nifti2Image(made.dataobj, made.affine).to_filename(tmp_path / "two.nii")
    assert sample_atlas(tmp_path / "two.nii", GRID, labelled=False).image_labels == [1, 2]
    assert not caplog.records
