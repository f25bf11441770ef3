import html

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import ndimage, stats

import probdb
from probdb.results.clusters import highest_peaks

CORNER, SIDE = np.array([-40, -30, 0]), 16


def noise(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(SIDE,) * 3), 1.2)
    return 3 * field / field.std()


def map_of(db, fields, made=(), drop=()):
    x, y, z = (2 * np.argwhere(np.ones((SIDE,) * 3)) + CORNER).T
    frame = pd.concat(
        pd.DataFrame({"t": name, "x": x, "y": y, "z": z, "z_score": field.ravel()})
        for name, field in fields.items()
    ).sample(frac=1, random_state=0)
    frame["q_value"] = 2 * stats.norm.sf(frame.z_score.abs())
    table = pa.Table.from_pandas(frame.drop(columns=list(drop)), preserve_index=False)
    return probdb.Result(table, db.store.snapshot(), {"program": "ans(1)", "test": "some test", **dict(made)})


def volumes(field, least_z):
    sizes = [np.bincount(ndimage.label(sign * field > least_z)[0].ravel())[1:] for sign in (1, -1)]
    return sorted(8 * np.concatenate(sizes), reverse=True)


def test_each_map_has_clusters_of_both_signs(db):
    fields = {"one": noise(1), "two": noise(2)}
    clusters = map_of(db, fields).clusters.to_pandas()
    for name, own in clusters.groupby("t"):
        assert list(own.volume_mm3) == volumes(fields[name], stats.norm.isf(0.025))
        assert list(own.cluster) == list(range(1, len(own) + 1))
        assert (own.z_score.min(), own.z_score.max()) == (fields[name].min(), fields[name].max())


def test_the_highest_peaks_are_of_either_sign():
    peaks = pa.table({"cluster": [1, 1, 2, 2], "z_score": [5.0, 3.0, -6.0, -4.0]})
    assert highest_peaks(peaks, 3).to_pydict() == {"cluster": [2, 1, 2], "z_score": [-6, 5, -4]}


def test_local_peaks_are_maxima_that_lie_apart(db):
    field = np.abs(noise(3)) + 2
    result = map_of(db, {"one": field})
    peaks = result.peaks.to_pandas()
    steps = tuple(((peaks[list("xyz")] - CORNER) // 2).to_numpy().T)
    assert len(result.clusters) == 1 < len(peaks) and peaks.z_score.is_monotonic_decreasing
    np.testing.assert_array_equal(peaks.z_score, ndimage.maximum_filter(field, 3)[steps])
    xyz = peaks[list("xyz")].to_numpy()
    assert np.sort(np.linalg.norm(xyz[:, None] - xyz, axis=2))[:, 1].min() >= 8


def test_without_q_the_missing_voxels_count_as_tests(db):
    field = noise(4)
    p = np.ones(len(db.space.grid().coordinates()))
    p[: field.size] = 2 * stats.norm.sf(np.abs(field.ravel()))
    least = np.abs(field.ravel())[stats.false_discovery_control(p)[: field.size] < 0.05].min()
    clusters = map_of(db, {"one": field}, drop=["q_value"]).clusters.to_pandas()
    assert list(clusters.volume_mm3) == volumes(field, least - 1e-9)


def test_a_saved_map_has_its_large_clusters_and_its_methods(db, tmp_path):
    result = map_of(db, {"one": noise(5)}).without_clusters_below(400)
    names = [path.name for path in result.save(tmp_path / "a.nii.gz")]
    assert {"a_clusters.tsv", "a_peaks.tsv"} <= set(names)
    saved = pd.read_csv(tmp_path / "a_clusters.tsv", sep="\t").volume_mm3
    assert list(saved) == [volume for volume in volumes(noise(5), stats.norm.isf(0.025)) if volume >= 400]
    assert "at least 400 mm³" in result.plot().get_supxlabel()
    result.save(tmp_path / "a.html")
    assert (
        html.escape(result.methods()) in (tmp_path / "a.html").read_text() and "some test" in result.methods()
    )
    assert len(result.clusters.save(tmp_path / "b.parquet")) == 1


@pytest.mark.parametrize(
    "columns", [{"x": [0], "y": [0], "z": [0]}, {"x": [0.3], "y": [0], "z": [0], "z_score": [9.0]}]
)
def test_other_results_have_no_clusters(db, columns, tmp_path):
    result = probdb.Result(pa.table(columns), db.store.snapshot(), {})
    assert len(result.save(tmp_path / "a.parquet")) == 1
    with pytest.raises(probdb.Error, match="only a map with a test"):
        len(result.clusters)
