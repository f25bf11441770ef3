import itertools

import nibabel as nib
import numpy as np
import pytest

from probdb import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import read_image
from tests.store import samples


def test_default_grid_is_the_mni_brain():
    grid = Grid.default()
    assert (grid.shape, grid.origin, grid.step) == ((91, 109, 91), (-90, -126, -72), (2, 2, 2))
    assert 225_000 < grid.mask.sum() < 245_000
    assert grid.contains([[-42, -56, -16], [0, 0, 90], [500, 0, 0]]).tolist() == [True, False, False]


def test_ties_go_away_from_zero_and_nothing_is_clipped():
    snapped = samples.grid().snap([[1, -1, 3], [-3, 0.99, -0.2], [101, -101, 0]])
    assert snapped.tolist() == [[2, -2, 4], [-4, 0, 0], [102, -102, 0]]
    assert not np.signbit(snapped[snapped == 0]).any()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1)])
def test_any_orientation_agrees_with_the_affine(order, signs):
    affine = np.eye(4)
    affine[:3, :3] = np.diag(np.multiply([2.4, 3, 1.1], signs))[:, order]
    affine[:3, 3] = [-3.3, 1.7, 0.45]
    mask = np.random.default_rng(0).random((3, 4, 5)) < 0.6
    grid = Grid.from_image(nib.Nifti1Image(mask.astype(np.uint8), affine))
    centres = grid.coordinates()
    assert centres.tolist() == sorted(centres.tolist())
    assert len(centres) == mask.sum() and mask[tuple(grid.indices(centres).T)].all()
    np.testing.assert_allclose(nib.affines.apply_affine(affine, grid.indices(centres)), centres, atol=1e-12)
    assert (grid.snap(centres + 0.4) == centres).all()
    assert (grid.image(centres).get_fdata()[tuple(grid.indices(centres).T)] == centres).all()


def test_mask_counts_finite_nonzero_voxels_of_one_volume():
    values = np.array([0, np.nan, np.inf, -2, 0.1, 0, 0, 0]).reshape(2, 2, 2, 1)
    assert Grid.from_image(nib.Nifti1Image(values, np.eye(4))).mask.sum() == 2


@pytest.mark.parametrize(
    ("values", "shear", "cause"),
    [
        (np.ones((2, 2, 2)), 0.1, "oblique"),
        (np.zeros((2, 2, 2)), 0, "empty"),
        (np.ones((2,) * 4), 0, "one volume"),
    ],
)
def test_unusable_masks(values, shear, cause):
    affine = np.eye(4)
    affine[0, 1] = shear
    with pytest.raises(Error, match=cause):
        Grid.from_image(nib.Nifti1Image(values, affine))


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
def test_damaged_images_name_the_file(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(Error, match="no such file"):
        read_image(path)
    nib.save(nib.Nifti1Image(np.random.default_rng(0).random((9, 9, 9)), np.eye(4)), path)
    for content in (path.read_bytes()[:3000], b"text", b""):
        path.write_bytes(content)
        with pytest.raises(Error, match=f"{name}: can't be read as an image"):
            read_image(path)
