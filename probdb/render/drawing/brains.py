"""Maps as slices, glass brains or the cortical surface: a panel for each, on one colour scale."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from probdb.errors import Error, LimitError
from probdb.render.drawing import surface
from probdb.render.drawing.figure import WIDTH, Options, Picture, lettering, name_of, new_picture
from probdb.render.drawing.slices import SLICE_X, anatomy_slices, slice_heights, value_slices
from probdb.render.maps import Maps

MAX_PANELS = 24
_MAX_SLICES, _SLICES_IN_A_ROW, _CAPTION_PIXELS = 40, 8, 45
_HEIGHTS_MM = (-72, 108)
_OPAQUE_FROM = 0.3  # of the largest magnitude; below it the anatomy shows through
_WARM = LinearSegmentedColormap.from_list(
    "warm", ["white", "#ffe3a0", "#fdae55", "#f4622e", "#cc181e", "#70001f"]
)

Painter = Callable[[Axes, NDArray[np.float64]], None]


def draw_brains(maps: Maps, kind: str, options: Options, notes: list[str]) -> Picture:
    options.allow(kind, "value", "label", "threshold", "centre", "max", *["slices"] * (kind == "slices"))
    if maps.count > MAX_PANELS:
        raise LimitError(
            f"the result has {maps.count:,} maps, and a picture holds {MAX_PANELS}",
            hint="Ask for fewer, or save a 4D image (.nii.gz).",
        )
    shown = ~np.isnan(maps.values)
    if options.threshold is not None:
        if not options.threshold >= 0:
            raise Error(f"threshold is a magnitude of 0 or more, not {options.threshold}")
        shown &= np.abs(maps.values) >= options.threshold
        notes = [*notes, f"Magnitudes below {options.threshold:g} are not drawn."]
    centre = options.centre or 0.0
    if not np.isfinite(centre):
        raise Error(f"centre is a finite number, not {centre}")
    if options.max is not None and not centre < options.max < np.inf:
        raise Error(f"max is a finite number above {centre:g}, not {options.max}")
    deviations = maps.values[shown] - centre
    largest = float(np.abs(deviations[np.isfinite(deviations)]).max(initial=0)) or 1.0
    top = largest if options.max is None else options.max - centre
    scale = _scale(top, diverging=options.centre is not None or bool((deviations < 0).any()))
    maps = replace(
        maps, volumes=maps.volumes[shown], indices=maps.indices[shown], values=deviations.clip(-top, top)
    )
    if kind == "slices":
        heights = slice_heights(_peak_heights(maps)) if options.slices is None else _heights(options.slices)
        painter, aspect = _slices(maps, scale, heights)
    else:
        painter, aspect = (_glass(maps, scale), 0.29) if kind == "glass" else (_surface(maps, scale), 0.2)
    across = 2 if maps.count > 4 and kind != "slices" else 1
    down, names = -(-maps.count // across), [name_of(keys) for keys in maps.labels.to_pylist()]
    panel_height = WIDTH / across * aspect + (0.22 if maps.labels.num_columns else 0)
    picture = new_picture(down * panel_height + 0.6 + 0.25 * bool(options.title) + 0.18 * bool(notes))
    panels = list(picture.subplots(down, across, squeeze=False).flat)
    for number, axes in enumerate(panels):
        axes.set_axis_off()
        if number < maps.count:
            painter(axes, maps.volume(number, np.nan))
        if number < len(names):
            axes.set_title(lettering(names[number], 100 // across, 1), pad=3)
    if maps.value and len(maps.values):
        legend = ScalarMappable(Normalize(*np.add(scale.get_clim(), centre)), scale.get_cmap())
        beyond = ("neither", "max", "min", "both")[(deviations > top).any() + 2 * (deviations < -top).any()]
        pad = 0.09 / (down * panel_height)  # as a share of the panels' height
        layout: Any = {
            "location": "bottom",
            "shrink": 0.35,
            "aspect": 26,
            "fraction": 0.3,
            "pad": pad,
        }
        bar = picture.colorbar(legend, ax=panels, extend=beyond, **layout)
        bar.set_label(options.axis_label(maps.value))
        bar.ax.locator_params(nbins=5)
    if notes:
        picture.supxlabel(lettering(" ".join(notes), 140), size=7, color="0.3")
    return picture


def _scale(top: float, diverging: bool) -> ScalarMappable:
    if diverging:
        return ScalarMappable(Normalize(-top, top), colormaps["RdBu_r"])
    return ScalarMappable(Normalize(0, top), _WARM)


def _coloured(values: NDArray[Any], ground: NDArray[Any], scale: ScalarMappable) -> NDArray[np.float64]:
    """`ground` is grey, from 0 to 1, and is all that shows where a value is NaN."""
    top, absent = scale.get_clim()[1], np.isnan(values)
    values = np.clip(np.nan_to_num(values), -top, top)
    strength = np.minimum(1, np.abs(values) / (_OPAQUE_FROM * top))
    colours = np.where(absent[..., None], 1, scale.to_rgba(values)[..., :3])
    return np.asarray(colours * (ground + (1 - ground) * strength)[..., None])


def _caption(axes: Axes, texts: list[str], places: list[float] | None = None) -> None:
    for index, text in enumerate(texts):
        place = places[index] if places else (index + 0.5) / len(texts)
        axes.text(place, 0, text, transform=axes.transAxes, ha="center", va="top", size=6.5, color="0.25")


def _heights(asked: Any) -> list[float]:
    heights = [asked] if isinstance(asked, Real | str) else list(asked)
    low, high = _HEIGHTS_MM
    if not 0 < len(heights) <= _MAX_SLICES or not all(
        isinstance(height, Real) and low <= float(height) <= high for height in heights
    ):
        raise Error(f"slices are 1 to {_MAX_SLICES} heights from {low} to {high} mm, not {asked!r}")
    return [float(height) for height in heights]


def _slices(maps: Maps, scale: ScalarMappable, heights: list[float]) -> tuple[Painter, float]:
    """The painter, and the height of its panel as a share of the width. Many slices fill several rows."""
    down = -(-len(heights) // _SLICES_IN_A_ROW)
    across = -(-len(heights) // down)
    ground = anatomy_slices(heights) / 255
    within = value_slices(np.ones(maps.grid.shape), maps.grid, heights) > 0
    width, row_height = len(SLICE_X), len(ground) + _CAPTION_PIXELS * (down > 1)

    def paint(axes: Axes, volume: NDArray[np.float64]) -> None:
        values = np.where(within, value_slices(volume, maps.grid, heights), np.nan)
        pixels = _coloured(values, 0.3 + 0.7 * ground, scale)
        spare = (0, row_height - len(ground)), (0, (down * across - len(heights)) * width), (0, 0)
        axes.imshow(np.vstack(np.hsplit(np.pad(pixels, spare, constant_values=1), down)))
        axes.text(4, 20, "L", size=7, va="top")
        axes.text(width - 4, 20, "R", size=7, va="top", ha="right")
        for index, height in enumerate(heights):
            place = (index % across + 0.5) * width, index // across * row_height + len(ground)
            axes.text(
                *place, f"z = {height:g}".replace("-", "−"), ha="center", va="top", size=6.5, color="0.25"
            )

    return paint, (0.1 + 1.3 * down) / max(across, 4)


def _peak_heights(maps: Maps) -> list[float]:
    """The heights at which there are more strong voxels than just above and below, best first."""
    axis = maps.grid.axes[2]
    finite = np.abs(np.nan_to_num(maps.values, posinf=0, neginf=0))
    weights = (finite / (finite.max(initial=0) or 1)) ** 4
    strongest = np.bincount(maps.indices[:, axis] + 1, weights, maps.grid.shape[axis] + 2)
    middle = strongest[1:-1]
    peaks = np.flatnonzero(
        (middle > strongest[:-2]) & (middle >= strongest[2:]) & (middle > middle.max() / 20)
    )
    row = maps.grid.matrix[2]
    return [
        row[axis] * peak + row[3] for peak in peaks[np.argsort(-middle[peaks], kind="stable")][:4].tolist()
    ]


def _glass(maps: Maps, scale: ScalarMappable) -> Painter:
    from nilearn.plotting import plot_glass_brain

    low, high = scale.get_clim()

    def paint(axes: Axes, volume: NDArray[np.float64]) -> None:
        volume = np.nan_to_num(volume, posinf=high, neginf=low)
        # nilearn places axes of its own, which a layout can't move, so it gets a figure of its own.
        canvas: Any = FigureCanvasAgg(Figure(figsize=(10, 2.7), dpi=210))
        display = plot_glass_brain(
            maps.grid.image(volume) if volume.any() else None,
            figure=canvas.figure,
            axes=canvas.figure.add_axes((0, 0, 1, 1)),
            display_mode="lyrz",
            cmap=scale.get_cmap(),
            vmin=low,
            vmax=high,
            threshold=high * 1e-9,
            plot_abs=False,
            colorbar=False,
            annotate=False,
            resampling_interpolation="nearest",
        )
        canvas.draw()
        axes.imshow(np.array(canvas.buffer_rgba()))
        boxes = [view.ax.get_position() for view in display.axes.values()]
        names = ["left hemisphere", "L   coronal   R", "right hemisphere", "L   axial   R"]
        _caption(axes, names, [(box.x0 + box.x1) / 2 for box in boxes])

    return paint


def _surface(maps: Maps, scale: ScalarMappable) -> Painter:
    views = [surface.view(*name) for name in surface.VIEWS]
    voxels = [view.voxels(maps.grid) for view in views]
    folds, light = np.hstack([view.folds for view in views]), np.hstack([view.light for view in views])

    def paint(axes: Axes, volume: NDArray[np.float64]) -> None:
        values = np.hstack([view.values(volume, own) for view, own in zip(views, voxels, strict=True)])
        axes.imshow(_coloured(values, folds, scale) * light[..., None])
        _caption(axes, [" ".join(name) for name in surface.VIEWS])

    return paint
