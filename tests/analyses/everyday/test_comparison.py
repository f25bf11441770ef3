import numpy as np
import pandas as pd
import pytest

import probdb
from probdb.cli.everyday import decode

LEFT, RIGHT = (-42, -56, -16), (40, -52, -18)


def by_voxel(result):
    return result.to_pandas().set_index(list("xyz")).sort_index()


def test_a_map_against_another_has_both_directions(db):
    result = db.map("reading", versus="pain", source="synthetic-topics")
    frame, other = by_voxel(result), by_voxel(db.map("pain", source="synthetic-topics"))
    np.testing.assert_allclose(frame.prob_otherwise, other.prob[frame.index], atol=1e-12)
    clusters = result.clusters.to_pandas().sort_values("z_score")
    assert "fusiform" in clusters.regions.iloc[-1] and clusters.z_score.iloc[0] < -4
    assert f"versus pain (about {other.count_given.iloc[0]:.0f} studies)" in result.provenance["question"]
    low, high = result.plot().axes[-1].get_xlim()
    assert low == -high and "two conditions" in result.methods()


def test_permutations_guard_both_directions(db):
    clusters = db.map(
        "reading", versus="pain", source="synthetic-topics", permutations=39
    ).clusters.to_pandas()
    assert clusters.z_score.min() < 0 < clusters.z_score.max() and clusters.cluster_p_fwe.max() <= 0.05


def test_the_order_of_the_seeds_only_changes_the_sign(db):
    one, other = (
        db.coactivation(LEFT, versus={"region": "left_amygdala"}),
        db.coactivation(region="left_amygdala", versus=LEFT),
    )
    np.testing.assert_allclose(by_voxel(one).z_score, -by_voxel(other).z_score, atol=1e-8)
    assert one.plot().axes[-1].get_xlim()[1] < by_voxel(one).association.agg(["min", "max"]).abs().min()


def test_decoding_two_seeds_shows_the_best_of_each(db):
    result = db.decode(region="left_fusiform", versus="left_amygdala")
    names = list(result.to_pandas().name)
    assert "words" in names[:6] and "emotion" in names[-6:]
    shown = [label.get_text() for axes in result.plot(top=4).axes for label in axes.get_yticklabels()]
    assert any(names[0] in label for label in shown) and any(names[-1] in label for label in shown)
    mask = db.query("ans(x, y, z) :- RegionVoxel('left_amygdala', x, y, z)").to_nifti()
    pd.testing.assert_frame_equal(
        db.decode(region="left_fusiform", versus=mask).to_pandas(), result.to_pandas()
    )


def test_the_command_reads_a_second_point(db, folder, tmp_path):
    decode(
        [str(folder), "--at=-42,-56,-16", "--versus=40,-52,-18", "-o", tmp_path / "a.csv"],
        standalone_mode=False,
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "a.csv").z_score, db.decode(LEFT, versus=RIGHT).to_pandas().z_score
    )


@pytest.mark.parametrize(
    ("versus", "message"),
    [
        ({"name": "heat", "threshold": 50}, "no study with peaks counts as about heat"),
        ((500, 0, 0), r"no study has a peak within 10 mm of \(500, 0, 0\)"),
        ("haet", "no term or topic 'haet'"),
        ({"name": "heat", "atlas": "synthetic"}, "versus can't be given by name, atlas"),
        ("Words", "both sets of studies are the same: words"),
        ((1, 2), "a point is three numbers"),
    ],
)
def test_a_bad_second_set_is_named(db, versus, message):
    with pytest.raises(probdb.Error, match=message):
        db.map("words", versus=versus)
