import json

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import probdb


def result_of(db, **columns):
    return probdb.Result(pa.table(columns), db.store.snapshot(), {"program": "ans('<b>')"})


def blobs(db, **extra):
    """A positive cube on the left and a weaker negative one on the right, in the lateral cortex."""
    cube = np.mgrid[-6:8:2, -6:8:2, -6:8:2].reshape(3, -1).T
    x, y, z = np.vstack([cube + np.array([-50, -20, 44]), cube + np.array([50, -20, 44])]).T
    sides = {name: np.repeat(values, len(cube)) for name, values in {"delta": [2.0, -1.5], **extra}.items()}
    return result_of(db, x=x, y=y, z=z, **sides)


def red_and_blue_columns(picture):
    pixels = np.asarray(picture.axes[0].images[0].get_array(), float)
    redness = (pixels[..., 0] - pixels[..., 2]) / pixels.max()
    return np.nonzero(redness > 0.15)[1], np.nonzero(redness < -0.15)[1]


def test_bars_are_ranked_by_evidence_with_intervals_and_grades(db):
    picture = result_of(
        db,
        name=["$a^$", "b", "c"],
        prob=[0.2, 0.9, 0.5],
        prob_low=[0.1, 0.8, 0.4],
        prob_high=[0.3, 1.0, 0.6],
        z_score=[9.0, -9.0, 1.0],
        grade=["decisive", "decisive", "none"],
    ).plot()
    (axes,) = picture.axes
    assert [bar.get_width() for bar in axes.patches] == [0.2, 0.5, 0.9]
    assert axes.collections[-1].get_segments()[0][:, 0].tolist() == [0.1, 0.3]
    legend = [text.get_text() for text in picture.legends[0].texts]
    assert legend == ["evidence: decisive", "evidence: none", "lower than otherwise", "95% interval"]
    assert picture._repr_png_().startswith(b"\x89PNG")


def test_groups_get_panels_and_top_limits_them(db):
    picture = result_of(db, t=list("abcabc"), n=list("xxxyyy"), prob=[0.1, 0.2, 0.3, 0.6, 0.5, 0.4]).plot(
        top=2
    )
    bars = {axes.get_title("left"): [bar.get_width() for bar in axes.patches] for axes in picture.axes}
    assert bars == {"x": [0.3, 0.2], "y": [0.6, 0.5]}


def test_a_scatter_plot_pairs_two_groups(db):
    (axes,) = result_of(db, t=list("abba"), n=list("xxyy"), prob=[0.1, 0.2, 0.3, 0.4]).plot("scatter").axes
    assert sorted(axes.lines[0].get_xydata().tolist()) == [[0.1, 0.4], [0.2, 0.3]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Probability: x", "Probability: y")


def test_curves_of_evidence_are_not_mistaken_for_keys(db):
    curves = {"p": [0.01] * 5 + [0.05] * 5, "n": [1.0, 2, 3, 4, 5] * 2, "log10_jab": np.arange(10.0)}
    (axes,) = result_of(db, **curves).plot().axes
    assert [line.get_ydata().tolist() for line in axes.lines] == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    with pytest.raises(probdb.Error, match="same p"):
        result_of(db, **curves).plot("lines", "n", x="p")


def test_a_numeric_key_gives_lines(db):
    (axes,) = result_of(db, year=[5, 4, 3, 2, 1], prob=[0.1, 0.5, 0.2, 0.4, 0.3]).plot().axes
    assert axes.lines[0].get_ydata().tolist() == [0.3, 0.4, 0.2, 0.5, 0.1]


@pytest.mark.parametrize("kind", [None, "surface", "glass"])
def test_left_is_on_the_left_on_a_diverging_scale(db, kind):
    picture = blobs(db).plot(kind)
    red, blue = red_and_blue_columns(picture)
    assert red.min() < blue.min() and red.max() < blue.max()
    assert picture.axes[-1].get_xlim() == (-2, 2)


@pytest.mark.parametrize(("extra", "options"), [({"q_value": [0.01, 0.2]}, {}), ({}, {"threshold": 1.8})])
def test_what_does_not_pass_is_not_drawn(db, extra, options):
    picture = blobs(db, **extra).plot(**options)
    red, blue = red_and_blue_columns(picture)
    assert len(red) and not len(blue)
    assert "drawn" in picture.get_supxlabel().lower()


def test_a_scale_can_diverge_about_another_value(db):
    picture = blobs(db, delta=[0.9, 0.2]).plot(centre=0.5)
    assert all(map(len, red_and_blue_columns(picture)))
    assert picture.axes[-1].get_xlim() == pytest.approx((0.1, 0.9))


def test_the_scale_and_the_slices_can_be_chosen(db):
    heights = list(range(0, 72, 8))
    picture = blobs(db).plot(max=1, slices=heights)
    assert picture.axes[-1].get_xlim() == (-1, 1) and all(map(len, red_and_blue_columns(picture)))
    assert [text.get_text() for text in picture.axes[0].texts[2:]] == [f"z = {z}" for z in heights]
    for options in (
        {"max": 0},
        {"slices": []},
        {"slices": [500]},
        {"slices": "4"},
        {"kind": "glass", "slices": [4]},
    ):
        with pytest.raises(probdb.Error, match=list(options)[-1]):
            blobs(db).plot(**options)


def test_deep_regions_are_not_put_on_the_surface(db):
    (axes, _) = result_of(db, r=["left_striatum", "left_amygdala"], prob=[0.2, 0.4]).plot().axes
    assert any(text.get_text().startswith("z =") for text in axes.texts)


def test_maps_get_a_panel_each(db):
    assert [axes.get_title("left") for axes in blobs(db, t=["one", "two"]).plot().axes[:2]] == ["one", "two"]


def test_pictures_record_how_they_were_made(db, tmp_path):
    result = result_of(db, name=["<i>"], prob=[0.5])
    for suffix in ("png", "svg", "pdf", "html"):
        result.save(tmp_path / f"a.{suffix}")
    assert json.loads(Image.open(tmp_path / "a.png").info["Description"]) == result.provenance
    assert "ans('&lt;b&gt;')" in (tmp_path / "a.svg").read_text()
    assert b"program" in (tmp_path / "a.pdf").read_bytes()
    page = (tmp_path / "a.html").read_text()
    assert "data:image/png" in page and "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "no picture"),
        ({"kind": "glass"}, "needs columns x, y and z"),
        ({"kind": "scatter"}, "two groups"),
        ({"kind": "lines"}, "run along"),
        ({"threshold": 1}, "does not apply"),
        ({"top": True}, "top is a number"),
        ({"top": 0}, "number of bars"),
        ({"x": "name", "y": "prob"}, "no column of numbers"),
    ],
)
def test_options_that_do_not_fit_are_refused(db, options, message):
    with pytest.raises(probdb.Error, match=message):
        result_of(db, name=list("abc"), prob=[0.1, 0.2, 0.3]).plot(**options)


def test_lines_and_points_carry_their_intervals(db):
    prob = np.array([0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    columns = {"prob": prob, "prob_low": prob - 0.1, "prob_high": prob + 0.05}
    (axes,) = result_of(db, year=range(2000, 2006), **columns).plot("lines", y="prob").axes
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.1, 0.75))
    (axes,) = result_of(db, name=list("abcabc"), group=list("uuuvvv"), **columns).plot("scatter").axes
    across, upwards = (np.array(lines.get_segments()) for lines in axes.collections)
    assert sorted(across[:, 0, 0]) == pytest.approx(prob[:3] - 0.1)
    assert sorted(upwards[:, 1, 1]) == pytest.approx(prob[3:] + 0.05)


@pytest.mark.parametrize("options", [{"threshold": -1}, {"centre": np.inf}], ids=str)
def test_a_brain_refuses_a_scale_that_makes_no_sense(db, options):
    with pytest.raises(probdb.Error, match=next(iter(options))):
        blobs(db).plot(**options)
