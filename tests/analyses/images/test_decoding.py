"""Decoding synthetic images, against correlations with the maps of `db.map`."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import probdb
from probdb.analyses.images import decoding
from probdb.analyses.images.sampling import lattice, sampled_weights
from probdb.cli.everyday import decode
from probdb.voxels.geometry.grid import Grid

TOPICS, TERMS = "synthetic-topics", "synthetic-terms"


def z_map(db, name, source):
    return db.map(name, source=source).to_nifti("z_score").get_fdata()


@pytest.fixture(scope="module")
def faces(db):
    return z_map(db, "faces", TOPICS)


def image_of(db, values):
    return nib.Nifti1Image(values, db.space.grid().affine)


@pytest.mark.parametrize("missing", [0, 0.2, 0.9])
def test_r_is_the_correlation_with_the_z_map(db, faces, missing):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(faces.shape) < missing, np.nan, faces + rng.normal(size=faces.shape))
    frame = db.decode(image=image_of(db, values)).to_pandas()
    assert frame.r.is_monotonic_decreasing and frame.r.iloc[-1] < 0 and frame.name[0] == "faces"
    assert len(frame) == len(
        db.sql("SELECT topic FROM topics UNION ALL SELECT DISTINCT term FROM term_weights")
    )
    kept = db.space.grid().mask & ~np.isnan(values)
    for row in frame.groupby("kind").nth([1]).itertuples():
        wanted = np.corrcoef(values[kept], z_map(db, row.name, row.source)[kept])[0, 1]
        assert row.r == pytest.approx(wanted, abs=1e-4)


def test_voxels_outside_the_box_count_as_zero(db, faces):
    cut = faces.copy()
    cut[:, :, 12:] = 0
    whole, slab = (db.decode(image=image_of(db, each)).to_pandas() for each in (cut, faces[:, :, :12]))
    pd.testing.assert_frame_equal(whole, slab)


def test_each_volume_has_a_column_and_a_panel(db, folder, faces, tmp_path):
    image = image_of(db, np.stack([faces, -faces], axis=3))
    nib.save(image, tmp_path / "two.nii.gz")
    options = ["--image", tmp_path / "two.nii.gz", "--source", TOPICS, "-o", tmp_path / "a.csv"]
    decode([str(folder), *options], standalone_mode=False)
    frame = pd.read_csv(tmp_path / "a.csv")
    assert frame.r_0[0] == pytest.approx(1, abs=1e-5) and np.allclose(frame.r_0, -frame.r_1)
    bars = [axes.patches[0].get_width() for axes in db.decode(image=image, source=TOPICS).plot().axes]
    assert bars == pytest.approx([frame.r_0.max(), frame.r_1.max()])


def test_stored_maps_follow_the_data_and_survive_damage(db, folder, faces, tmp_path, monkeypatch):
    exact = db.decode(image=image_of(db, faces), source=TERMS).to_pandas().set_index("name")
    monkeypatch.setattr(decoding, "MOST_EXACT", 5)
    with probdb.connect(shutil.copytree(folder, tmp_path / "lit")) as copy:

        def decoded():
            return copy.decode(image=image_of(db, faces), source=TERMS).to_pandas().set_index("name")

        first = decoded()
        pd.testing.assert_frame_equal(first, exact, atol=2e-3, check_like=True)
        (file,) = (tmp_path / "lit").glob("cache/*/term-maps-*")
        written, content = file.stat().st_mtime_ns, bytearray(file.read_bytes())
        assert decoded().equals(first) and file.stat().st_mtime_ns == written
        content[len(content) // 2] ^= 128
        file.unlink()
        file.write_bytes(content)
        assert decoded().equals(first) and file.read_bytes() != content
        (tmp_path / "more.txt").write_text("// Reference=MNI\n// Synthetic 2020\n// Subjects=20\n0 0 0\n")
        copy.load_corpus(tmp_path / "more.txt", append=True)
        assert decoded().equals(first)  # the new study has no terms, so it takes no part
        assert {path.name for path in (tmp_path / "lit").glob("cache/*/term-maps-*")} - {file.name}


def test_a_sample_of_voxels_gives_nearly_the_same_r():
    grid, rng = Grid.default(), np.random.default_rng(0)
    inside, xyz = grid.world_view(grid.mask), grid.coordinates()
    fields = [ndimage.uniform_filter(rng.normal(size=inside.shape), 7)[inside] for _ in range(3)]
    blobs = [1.0 * (np.linalg.norm(xyz - (-22, -4, -16), axis=1) < mm) for mm in (1, 4, 10)]
    maps = np.array([*fields, fields[0] + blobs[2]])
    images = np.array([*maps, *blobs, rng.normal(size=len(xyz)), np.where(xyz[:, 2] > 0, maps[0], np.nan)])
    kept, stride = lattice(grid, 57_000)
    found = sampled_weights(images, grid, kept, stride).correlations(maps[:, kept])
    wanted = pd.DataFrame(np.vstack([maps, images]).T).corr().to_numpy()[: len(maps), len(maps) :]
    assert 0.2 < kept.mean() < 0.3 and np.abs(found - wanted).max() < 0.02


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda values: 0 * values + 2.5, {}, "the image is constant: it is 2.5"),
        (lambda values: np.stack([values, 0 * values], axis=3), {}, "volume 1 of the image is constant"),
        (lambda values: values, {"region": "limbic"}, "region is no option"),
        (lambda values: values, {"source": "nothing"}, "no source 'nothing'"),
    ],
)
def test_bad_input_is_named(db, faces, change, options, message):
    with pytest.raises(probdb.Error, match=message):
        db.decode(image=image_of(db, change(faces)), **options)
