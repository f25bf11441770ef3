import nibabel as nib
import numpy as np
import pytest

from probdb.data_loaders.atlases.atlas import read_atlas
from probdb.data_loaders.atlases.atlas_image import mask_voxels
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from tests.data_loaders.atlases.images import GRID, image, rows, slabs, soft_slabs


def voxels(source, grid=GRID):
    return rows(read_atlas(source, None, grid, "roi").region_voxels, "x", "y", "z", "region")


def test_an_oblique_atlas_is_sampled_as_nilearn_resamples_it():
    from nilearn.image import resample_img

    grid = Grid.from_image(image(np.ones((8, 9, 10), np.uint8), origin=(-7, -8, -9)))
    axes = nib.eulerangles.euler2mat(0.3, 0.2, -0.4) * 3.1
    affine = nib.affines.from_matvec(axes, axes @ [-20.25, -19.9, -20.3])
    atlas = nib.Nifti1Image(np.random.default_rng(0).integers(0, 9, (40, 40, 40), np.int16), affine)
    resampled = resample_img(atlas, grid.affine, grid.shape, "nearest", force_resample=True, copy_header=True)
    expected = zip(grid.coordinates().tolist(), np.asarray(resampled.dataobj).ravel(), strict=True)
    assert voxels(atlas, grid) == [(*xyz, str(label)) for xyz, label in expected if label]


@pytest.mark.parametrize("turn", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_orientation_changes_nothing_even_at_ties(turn):
    atlas = image(np.random.default_rng(0).integers(1, 9, (5, 3, 3), np.int16), origin=(-1, -1, -1))
    assert len(voxels(atlas)) == 16
    assert voxels(atlas.as_reoriented(np.array(turn))) == voxels(atlas)


def test_an_atlas_is_cut_to_the_mask():
    atlas = read_atlas(slabs(1, 2, 2, 3), None, Grid.from_image(slabs(0, 1, 0, 1)), "cut")
    assert rows(atlas.region_voxels, "x", "region", "weight", "strongest") == [
        (2, "2", 1, True),
        (6, "3", 1, True),
    ]
    assert "No voxel in the mask: 1 region, such as '1'." in atlas.notes


@pytest.mark.parametrize("inside", [1, 255, 0.5])
def test_a_mask_is_one_region_with_the_name_of_the_atlas(inside):
    mask = slabs(np.nan, inside, 0, inside, dtype=np.float32)
    assert {(x, region) for x, _, _, region in voxels(mask)} == {(2, "roi"), (6, "roi")}
    assert mask_voxels(mask, GRID).tolist() == [list(voxel[:3]) for voxel in voxels(mask)]


def test_labels_stored_as_scaled_integers_are_rounded(tmp_path):
    scaled = slabs(0, 1, 7, 400, dtype=np.float64)
    scaled.set_data_dtype(np.int16)
    scaled.to_filename(tmp_path / "scaled.nii")
    assert voxels(tmp_path / "scaled.nii") == voxels(slabs(0, 1, 7, 400))


def test_soft_maps_keep_every_weight_and_mark_the_strongest(tmp_path):
    soft_slabs([0.5, 0.25, 0, -0.5], [0.75, 0.25, np.nan, 0]).to_filename(tmp_path / "soft.nii.gz")
    atlas = read_atlas(tmp_path / "soft.nii.gz", None, GRID, "soft")
    assert rows(atlas.region_voxels, "x", "region", "weight", "strongest") == [
        (0, "1", 0.5, False),
        (0, "2", 0.75, True),
        (2, "1", 0.25, True),
        (2, "2", 0.25, False),
        (6, "1", -0.5, False),
    ]


@pytest.mark.parametrize(
    ("volumes", "weights"),
    [
        ([[100, 60, 0], [0, 0, 25]], [0.25, 0.6, 1]),
        ([[1, 0, 0], [0, 2, 0], [0, 0, 3]], [1]),
        ([[255, 0], [0, 255]], [1]),
        ([[10, 4, 0], [0, 0, 7]], [4, 7, 10]),
    ],
    ids=["percentages", "numbered masks", "byte masks", "counts"],
)
def test_whole_numbers_in_a_4d_image(volumes, weights):
    atlas = read_atlas(soft_slabs(*volumes, dtype=np.uint8), None, GRID, "soft")
    assert rows(atlas.region_voxels, "weight") == [(weight,) for weight in weights]


def test_a_stack_of_parcellations_is_not_taken_for_soft_maps():
    stack = soft_slabs([1] * 2 + [2] * 9, [1] * 3 + [2] * 4 + [3] * 4, dtype=np.uint8)
    with pytest.raises(Error, match="parcellation of its own"):
        read_atlas(stack, None, GRID, "stack")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (slabs(0, 1.5, 2.5, 3, dtype=np.float32), "continuous map"),
        (slabs(0, 0.001, 0.002, dtype=np.float32), "continuous map"),
        (slabs(-2, 0, 3), "continuous map"),
        (slabs(*range(100)), "continuous map"),
        (slabs(0, 0), "empty"),
        (slabs(0, 0, 0, 0, 1), "MNI space"),
    ],
)
def test_what_is_no_atlas_is_refused(source, cause):
    with pytest.raises(Error, match=cause):
        read_atlas(source, None, GRID, "bad")


def test_soft_maps_that_are_cut_short_are_refused(tmp_path):
    path = tmp_path / "soft.nii.gz"
    image(np.random.default_rng(0).random((20, 20, 20, 8))).to_filename(path)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(Error, match="cut short"):
        read_atlas(path, None, GRID, "soft")


def test_a_mask_of_several_volumes_is_refused():
    with pytest.raises(Error, match="one volume"):
        mask_voxels(soft_slabs([1], [1]), GRID)


@pytest.mark.parametrize(
    ("name", "labels", "regions", "first", "schemes"),
    [
        ("schaefer400", "schaefer400_labels.tsv", 400, "LH_VisCent_1", {"network7", "network17"}),
        ("schaefer100", "schaefer100_labels.csv", 100, "LH_Vis_1", set()),
        (
            "difumo64",
            "difumo64_labels.csv",
            64,
            "Superior frontal sulcus",
            {"Yeo_networks7", "Yeo_networks17"},
        ),
        ("yeo7_1mm", None, 7, "1", set()),
    ],
)
def test_published_atlases(shared, name, labels, regions, first, schemes):
    folder = shared / "data" / "atlases"
    grid = Grid.from_image(shared / "data" / "masks" / "mni152_2mm_brain.nii.gz")
    atlas = read_atlas(folder / f"{name}.nii.gz", labels and folder / labels, grid, name)
    assert len(atlas.region_voxels["region"].unique()) == atlas.regions.num_rows == regions
    assert atlas.regions["region"][0].as_py() == first
    assert set(atlas.network_regions["scheme"].to_pylist()) == schemes
    assert "No network found" not in atlas.network_regions["network"].to_pylist()
    assert atlas.warnings == ()


def test_the_labels_of_a_finer_version_are_pointed_out(tmp_path):
    (tmp_path / "finer.csv").write_text("index,name\n" + "".join(f"{n},area {n}\n" for n in range(1, 9)))
    [warning] = read_atlas(slabs(1, 2, 3, 4), tmp_path / "finer.csv", GRID, "coarse").warnings
    assert "another version" in warning
    assert not read_atlas(slabs(1, 2, 7, 8), tmp_path / "finer.csv", GRID, "part").warnings
