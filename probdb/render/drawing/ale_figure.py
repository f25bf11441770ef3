"""The figure of an ALE report: rows of axial slices through the clusters' peaks.

It is painted and lettered as pixels, since a Matplotlib figure would take as long as the analysis.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, get_data_path
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from probdb.render.drawing.colours import GRADE_COLOURS
from probdb.render.drawing.slices import SLICE_X, anatomy_slices, slice_heights, value_slices
from probdb.stats.evidence_maps import GRADES
from probdb.voxels.geometry.grid import Grid

_DPI = 300
_TITLE_PIXELS, _FOOT_PIXELS, _LEGEND_PIXELS = 64, 56, 300
_BAR_PIXELS = 30


@dataclass(frozen=True, eq=False)
class _Row:
    """`values` are drawn where they are not 0, and `outline` goes around its voxels."""

    title: str
    values: NDArray[Any]
    scale: ScalarMappable
    label: str
    words: tuple[str, ...] = ()
    outline: NDArray[np.bool_] | None = None


def draw(
    grid: Grid,
    maps: Mapping[str, NDArray[Any]],
    tables: Mapping[str, Mapping[str, list[Any]]],
    summary: Mapping[str, Any],
    brief: bool = False,
) -> bytes:
    """A PNG of an analysis. A `brief` one has only the row of what survives."""
    label = "Experiments" if summary["radius"] else "ALE"
    if summary["analysis"] == "contrast":
        title = f"{summary['first']['name'][:40]} − {summary['second']['name'][:40]}"
        rows = _signed_rows(maps, "ale", title, f"Δ {label}")
        both = maps["conjunction"]
        rows.append(
            _Row(
                "Conjunction" if both.any() else "The conjunction is empty",
                both,
                _scale(both, _warm()),
                label,
            )
        )
    elif summary["analysis"] == "covariate":
        rows = _signed_rows(maps, "r", f"Correlation with {summary['covariate'][:60]}", "r")
    else:
        ale = maps["ale_thresholded"]
        rows = [
            _Row(
                "Surviving clusters" if ale.any() else "No cluster survives", ale, _scale(ale, _warm()), label
            )
        ]
        rows += [] if brief else _evidence_rows(maps)
    rows = rows[:1] if brief else rows
    if "stability" in maps:
        title = (
            f"Share of the subsamples of {summary['subsample_size']} experiments in which a voxel survives"
        )
        rows.append(
            _Row(title, maps["stability"], ScalarMappable(Normalize(0, 1), colormaps["plasma"]), "Stability")
        )
    heights = slice_heights(
        [z for name in ("clusters", "conjunction") for z in tables.get(name, {}).get("z", [])]
    )
    anatomy = anatomy_slices(heights)
    tall, wide = anatomy.shape
    size = wide + _LEGEND_PIXELS, len(rows) * (tall + _TITLE_PIXELS) + _FOOT_PIXELS
    image = Image.new("RGB", size, "white")
    for index, row in enumerate(rows):
        top = index * (tall + _TITLE_PIXELS) + _TITLE_PIXELS
        image.paste(Image.fromarray(_painted(anatomy, row, grid, heights)), (0, top))
        _write(image, 8, top - 28, "ABCD"[index] * (len(rows) > 1), points=9, font="DejaVuSans-Bold")
        _write(image, 56 if len(rows) > 1 else 8, top - 28, row.title, points=8)
        _write(image, 8, top + 40, "L")
        _write(image, len(SLICE_X) - 36, top + 40, "R")
        if row.values.any():
            _legend(image, wide + 24, top + round(0.2 * tall), round(0.65 * tall), row)
    for index, height in enumerate(heights):
        _write(image, (index + 0.5) * len(SLICE_X), size[1] - 30, f"z = {_number(height)}", anchor="mm")
    png = BytesIO()
    image.save(png, "png", dpi=(_DPI, _DPI), compress_level=3)
    return png.getvalue()


def _evidence_rows(maps: Mapping[str, NDArray[Any]]) -> list[_Row]:
    surviving, grades = maps["clusters"] > 0, ScalarMappable(Normalize(0.5, 4.5), GRADE_COLOURS)
    decibans = np.where(surviving, 10 * maps["log10_bfb"], 0)
    within = "Weight of evidence within the clusters (upper bound)"
    overlay = "Grade of evidence in all voxels (uncorrected), with the clusters outlined"
    return [
        _Row(within, decibans, _scale(decibans, colormaps["viridis"]), "decibans"),
        _Row(overlay, maps["bfb_grade"], grades, "at most", GRADES[1:], surviving),
    ]


def _signed_rows(maps: Mapping[str, NDArray[Any]], name: str, subject: str, label: str) -> list[_Row]:
    # Without its white middle, so that small differences still show their sign.
    colours = ListedColormap(colormaps["RdBu_r"](np.r_[np.linspace(0, 0.27, 128), np.linspace(0.7, 1, 128)]))

    def diverging(title: str, values: NDArray[Any], outline: NDArray[np.bool_] | None = None) -> _Row:
        scale = ScalarMappable(Normalize(-np.abs(values).max(), np.abs(values).max()), colours)
        return _Row(title, values, scale, label, outline=outline)

    difference, surviving = maps[name], maps["clusters"] > 0
    visible = np.where(surviving | (np.abs(difference) > 0.2 * np.abs(difference).max()), difference, 0)
    found = "surviving clusters" if surviving.any() else "no cluster survives"
    return [
        diverging(f"{subject}: {found}", maps[f"{name}_thresholded"]),
        diverging("The largest differences (uncorrected), with the clusters outlined", visible, surviving),
    ]


def _warm() -> Colormap:
    return ListedColormap(colormaps["hot"](np.linspace(0.25, 0.85, 256)))


def _scale(values: NDArray[Any], colours: Colormap) -> ScalarMappable:
    shown = values[values != 0]
    return ScalarMappable(Normalize(shown.min(), shown.max()) if len(shown) else None, colours)


def _painted(anatomy: NDArray[np.uint8], row: _Row, grid: Grid, heights: list[float]) -> NDArray[np.uint8]:
    pixels = np.stack([anatomy] * 3, axis=-1)
    values = value_slices(row.values, grid, heights)
    if values.any():
        pixels[values != 0] = row.scale.to_rgba(values[values != 0], bytes=True)[:, :3]
    if row.outline is not None:
        inside = value_slices(row.outline, grid, heights)
        near = [np.roll(inside, (down, right), (0, 1)) for down in (-3, 0, 3) for right in (-3, 0, 3)]
        pixels[np.any(near, axis=0) & ~inside] = (235, 60, 0) if row.words else (0, 0, 0)
    return pixels


def _legend(image: Image.Image, left: int, top: int, tall: int, row: _Row) -> None:
    (low, high), right, pen = row.scale.get_clim(), left + _BAR_PIXELS, ImageDraw.Draw(image)
    colours = row.scale.to_rgba(np.linspace(high, low, tall)[:, None], bytes=True)
    image.paste(Image.fromarray(colours).resize((_BAR_PIXELS, tall)), (left, top))
    pen.rectangle((left, top, right, top + tall), outline="black", width=2)
    _write(image, left, top - 32, row.label)
    ticks: dict[float, str] = dict(enumerate(row.words, 1))
    if not ticks:
        numbers = MaxNLocator(4, steps=[1, 2, 5]).tick_values(low, high) if low < high else [low]
        ticks = {tick: _number(tick) for tick in numbers if low <= tick <= high}
    for tick, text in ticks.items():
        y = top + tall * (high - tick) / (high - low or 1)
        pen.line((right, y, right + 8, y), "black", 2)
        _write(image, right + 16, y, text)


def _write(
    image: Image.Image,
    x: float,
    y: float,
    text: str,
    points: int = 7,
    font: str = "DejaVuSans",
    anchor: str = "lm",
) -> None:
    face = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"{font}.ttf"), points * _DPI / 72)
    ImageDraw.Draw(image).text((x, y), text, "black", face, anchor)


def _number(value: float) -> str:
    return f"{value:.4g}".replace("-", "−")
