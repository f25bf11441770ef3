import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import probdb
from probdb.cli.parcellate import parcellate

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def joined(db):
    """Two synthetic regions with different partners, as the labels 1 and 2."""
    program = """Two('left_fusiform', 1)  Two('left_amygdala', 2)
        ans(x, y, z, n) :- Two(r, n) & RegionVoxel(r, x, y, z)"""
    return db.query(program).to_nifti("n").get_fdata()


def test_planted_parts_are_found_and_decoded(db, folder, joined, tmp_path):
    nib.save(db.space.grid().image(joined > 0), tmp_path / "two.nii.gz")
    out = tmp_path / "out"
    arguments = [str(folder), "--mask", tmp_path / "two.nii.gz", "-o", out]
    parcellate([*arguments, "--parts", "2..3"], standalone_mode=False)
    parts = nib.load(out / "parts_2.nii.gz").get_fdata()
    (fusiform,), (amygdala,) = (np.unique(parts[joined == label]) for label in (1, 2))
    assert {fusiform, amygdala} == {1, 2} and not parts[joined == 0].any()
    measures = pd.read_csv(out / "measures.tsv", sep="\t").set_index("parts")
    assert measures.silhouette.idxmax() == 2 and measures.agreement_of_halves[2] > 0.9
    best = pd.read_csv(out / "decoding.tsv", sep="\t").query("parts == 2").groupby("part").head(6)
    assert "words" in set(best.name[best.part == fusiform])
    assert "emotion" in set(best.name[best.part == amygdala])
    page = (out / "report.html").read_text()
    assert "patches of neighbours" in page and "words (" in page

    with pytest.raises(probdb.Error, match="not empty"):
        parcellate(arguments, standalone_mode=False)
    parcellate([*arguments, "--parts", "2", "--replace"], standalone_mode=False)
    assert np.array_equal(nib.load(out / "parts_2.nii.gz").get_fdata(), parts)
    assert not (out / "parts_3.nii.gz").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "left_insula", "parts": 1}, "from 2 to 20"),
        ({"region": "left_insula", "parts": range(6, 2)}, "no number of parts"),
        ({"region": "left_insula", "seed": -1}, "the seed"),
        ({}, "exactly one of a region and a mask"),
    ],
)
def test_bad_input_is_named(db, options, message):
    with pytest.raises(probdb.Error, match=message):
        db.parcellate(**options)


def test_a_region_needs_more_voxels_than_parts(db):
    with pytest.raises(probdb.Error, match="3 voxels, which are too few for 6 parts"):
        db.parcellate(mask=db.space.grid().image(np.arange(len(db.space.grid().coordinates())) < 3))
