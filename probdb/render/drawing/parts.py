"""The parts of a region, each in a colour of its own, on slices through it."""

import numpy as np
from matplotlib import rc_context
from matplotlib.patches import Patch

from probdb.arrays.types import Ints
from probdb.render.drawing.colours import PALETTE
from probdb.render.drawing.figure import STYLE, Picture, new_picture
from probdb.render.drawing.slices import SLICE_X, anatomy_slices, value_slices
from probdb.voxels.geometry.grid import Grid

_SLICES = 7


def draw_parts(grid: Grid, voxels: Ints, labels: Ints) -> Picture:
    """`labels` number the parts of the `voxels` from 1."""
    shares = (np.arange(_SLICES) + 0.5) / _SLICES
    heights = np.unique(np.quantile(grid.coordinates()[voxels, 2], shares, method="nearest")).tolist()
    numbers = np.zeros(len(grid.coordinates()), np.uint8)
    numbers[voxels] = labels
    parts = value_slices(numbers, grid, heights).astype(int)
    colours = np.array(PALETTE)[:, :3]
    ground = 0.3 + 0.7 * anatomy_slices(heights)[..., None] / 255
    with rc_context(STYLE):
        picture = new_picture(1.75 + 0.2 * (labels.max() > 10))
        axes = picture.subplots()
        axes.imshow(np.where(parts[..., None] > 0, colours[parts - 1], ground))
        axes.set_axis_off()
        axes.text(4, 20, "L", size=7, va="top")
        for index, height in enumerate(heights):
            caption = f"z = {height:g}".replace("-", "−")
            axes.text((index + 0.5) * len(SLICE_X), len(parts), caption, ha="center", va="top", size=6.5)
        keys = [Patch(color=colours[part - 1], label=str(part)) for part in range(1, labels.max() + 1)]
        picture.legend(handles=keys, loc="outside lower center", ncols=10)
    return picture
