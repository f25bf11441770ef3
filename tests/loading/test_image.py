"""Synthetic images as relations."""

import nibabel as nib
import numpy as np
import pytest

import probdb
from probdb.cli.load import load

AFFINE = np.array([[0, 3, 0, -20.5], [-2.5, 0, 0, 11], [0, 0, 3, -7.2], [0, 0, 0, 1]])
SLOPES = np.array([0.3, -0.2, 0.7])


def ramp():
    """A linear function of position, on a turned grid that shares no centre with the database's."""
    return nib.affines.apply_affine(AFFINE, np.indices((12, 12, 12)).transpose(1, 2, 3, 0)) @ SLOPES


def rows(db, values):
    db.add_image("Given", nib.Nifti1Image(values, AFFINE))
    return db.query("ans(x, y, z, v) :- Given(x, y, z, v)").to_pandas()


@pytest.fixture(scope="module")
def empty():
    with probdb.connect() as db:
        yield db


def test_values_are_interpolated_and_labels_are_not(empty):
    inner = rows(empty, ramp()).query("-20 <= x <= 12 and -16 <= y <= 10 and -6 <= z <= 24")
    assert len(inner) > 3000
    np.testing.assert_allclose(inner.v, inner[list("xyz")] @ SLOPES, atol=1e-5)
    assert set(rows(empty, np.where(ramp() > 5, 7.0, 0)).v) == {0, 7}


def test_an_added_image_can_be_read_at_a_voxel(empty):
    rows(empty, ramp())
    assert empty.query("ans(v) :- Given(2, 4, 6, v)").to_pandas().v.item() == pytest.approx(
        SLOPES @ [2, 4, 6]
    )
    with pytest.warns(probdb.ProbdbWarning, match="no voxel centre"):
        empty.query("ans(v) :- Given(1, 4, 6, v)")


def test_a_missing_value_has_no_row_and_does_not_spread(empty):
    values = ramp()
    values[6, 6, 6], values[2, 2, 2] = np.nan, np.inf
    holed = rows(empty, values)
    assert 2 <= len(rows(empty, ramp())) - len(holed) <= 8 and np.isfinite(holed.v).all()


def test_a_stored_image_can_be_correlated(tmp_path):
    noisy = ramp() + np.random.default_rng(0).normal(0, 9, ramp().shape)
    nib.save(nib.Nifti1Image(np.stack([ramp(), noisy, 0 * noisy], axis=3), AFFINE), tmp_path / "Maps.nii.gz")
    load([str(tmp_path / "db"), "image", str(tmp_path / "Maps.nii.gz")], standalone_mode=False)
    with probdb.connect(tmp_path / "db") as db:
        result = db.query("ans(n, corr(a, b)) :- Maps(0, x, y, z, a) & Maps(n, x, y, z, b)")
        wide = db.sql("FROM Maps").to_pandas().pivot(index=list("xyz"), columns="volume", values="value")
        assert result.to_pandas().to_numpy() == pytest.approx(np.array([[0, 1], [1, wide[0].corr(wide[1])]]))
        assert "Maps.nii.gz" in [source["file"] for source in result.provenance["sources"]]
        with pytest.raises(probdb.Error, match="corr takes two values"):
            db.query("ans(corr(v)) :- Maps(_, _, _, _, v)")


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (
            np.pad(np.ones((60, 70, 60)), 15),
            nib.affines.from_matvec(2 * np.eye(3), [2, 2, 2]),
            "outside the MNI",
        ),
        (np.pad(np.ones((40, 50, 40)), 10), np.eye(4), "not in MNI space.*first voxel"),
        (ramp(), None, "no usable affine"),
        (ramp() * np.nan, AFFINE, "no value inside the database's mask"),
        (np.ones((2, 2, 2)), nib.affines.from_matvec(np.eye(3), [80, -18, 10]), "no value inside"),
    ],
)
def test_a_bad_image_changes_nothing(empty, values, affine, message):
    before = empty.info()
    with pytest.raises(probdb.Error, match=message):
        empty.load_image(nib.Nifti1Image(values, affine), "Bad")
    assert empty.info() == before
