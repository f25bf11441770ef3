import json

import nibabel as nib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import probdb
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid


def result_of(db, **columns):
    return probdb.Result(pa.table(columns), db.store.snapshot(), {"program": "ans(1)"})


def at(image, *xyz):
    index = np.rint(nib.affines.apply_affine(np.linalg.inv(image.affine), xyz)).astype(int)
    return image.get_fdata()[tuple(index)]


def test_voxels_land_at_their_coordinates_with_full_precision(db, tmp_path):
    result_of(db, x=[-42, 10], y=[-56, 0], z=[-16, 4], prob=[1e-200, 0.1]).save(tmp_path / "a.nii.gz")
    image = nib.load(tmp_path / "a.nii.gz")
    assert (at(image, -42, -56, -16), at(image, 10, 0, 4)) == (1e-200, 0.1)
    assert image.shape == (91, 109, 91) and np.count_nonzero(image.get_fdata()) == 2
    assert json.loads(image.header.extensions[0].get_content())["program"] == "ans(1)"


def test_the_value_column(db):
    result = result_of(db, x=[0], y=[0], z=[0], prob=[0.5], z_score=[3.0], p_value=[0.01], grade=["none"])
    assert at(result.to_nifti(), 0, 0, 0) == 3
    assert at(result.to_nifti("prob"), 0, 0, 0) == 0.5
    assert np.isnan(at(result.to_nifti("p_value"), 2, 0, 0))
    assert at(result_of(db, x=[0], y=[0], z=[0]).to_nifti(), 0, 0, 0) == 1
    with pytest.raises(probdb.Error, match="Did you mean 'z_score'"):
        result.to_nifti("zscore")


def test_further_keys_make_labelled_volumes(db, tmp_path):
    result = result_of(db, t=list("baa"), year=[1, 2, 1], x=[0] * 3, y=[0] * 3, z=[0] * 3, d=[0.1, 0.2, 0.3])
    result.save(tmp_path / "a.nii")
    assert at(nib.load(tmp_path / "a.nii"), 0, 0, 0).tolist() == [0.3, 0.2, 0.1]
    labels = pd.read_csv(tmp_path / "a_volumes.tsv", sep="\t")
    assert labels.to_dict("list") == {"volume": [0, 1, 2], "t": list("aab"), "year": [1, 2, 1]}
    assert result.volume_labels().to_dict("list") == labels.to_dict("list")


def test_regions_are_known_by_their_values_even_after_closing(demo_folder):
    with probdb.connect(demo_folder) as db:
        result = db.query("ans(place, count(x, y, z)) :- RegionVoxel(place, x, y, z)")
    sizes, image = dict(result.to_pandas().to_numpy()), result.to_nifti()
    assert at(image, -42, -56, -16) == sizes["left_fusiform"]
    assert np.count_nonzero(image.get_fdata()) == sum(sizes.values())


def test_an_empty_map_is_an_empty_image(db):
    assert not db.query("ans(x, y, z) :- Voxel(x, y, z) & x > 900").to_nifti().get_fdata().any()


def test_rows_outside_the_image_are_counted(db):
    with pytest.warns(probdb.ProbdbWarning, match="1 of 2 rows"):
        assert result_of(db, x=[0, 200], y=[0, 0], z=[0, 0]).to_nifti().get_fdata().sum() == 1


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1.2], "y": [0], "z": [0]}, r"\(1.2, 0, 0\) is no voxel centre; the nearest is \(2, 0, 0\)"),
        ({"x": [0, None], "y": [0, 0], "z": [0, 0]}, "no voxel centre"),
        ({"x": [0, 0], "y": [0, 0], "z": [0, 0], "prob": [0.1, 0.2]}, "several rows"),
        ({"topic": ["reading"], "prob": [0.1]}, "needs columns x, y and z"),
    ],
)
def test_what_cannot_be_an_image(db, columns, message):
    with pytest.raises(probdb.Error, match=message):
        result_of(db, **columns).to_nifti()


def test_the_programs_atlas_paints_regions_that_several_atlases_name(tmp_path):
    (tmp_path / "labels.csv").write_text("label,name\n1,A\n")
    Store.create(tmp_path / "db", Grid.from_image(nib.Nifti1Image(np.ones((3, 3, 3)), np.diag([2, 2, 2, 1]))))
    with probdb.connect(tmp_path / "db") as db:
        for name, x in (("left", 0), ("right", 4)):
            mask = db.sql(f"SELECT {x} AS x, 0 AS y, 0 AS z").to_nifti()
            db.load_atlas(mask, tmp_path / "labels.csv", name=name)
        painted = db.query(".use(atlas = 'right') ans(r, 2.5) :- Region(r)")
        assert (at(painted.to_nifti(), 0, 0, 0), at(painted.to_nifti(), 4, 0, 0)) == (0, 2.5)
        with pytest.raises(probdb.Error, match="several atlases"):
            db.query("ans('A', 2.5)").to_nifti()
