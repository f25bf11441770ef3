"""Axial slices of the template and of maps, as pixels."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.voxels.geometry.grid import Grid, nilearn_template

_SLICES = 7
_SLICE_GAP_MM = 8
_USUAL_HEIGHTS = (4, 52, -24, 28, 40, -10, 16, 64, -40)
_PIXELS_PER_MM = 2
SLICE_X = np.arange(-76, 76, 1 / _PIXELS_PER_MM) + 0.5 / _PIXELS_PER_MM
SLICE_Y = -np.arange(-78, 112, 1 / _PIXELS_PER_MM) - 0.5 / _PIXELS_PER_MM


def slice_heights(peaks: list[float]) -> list[float]:
    """Slices through the peaks of the largest clusters, and others between them."""
    heights: list[float] = []
    for gap, candidates in ((_SLICE_GAP_MM * 0.75, peaks), (_SLICE_GAP_MM, _USUAL_HEIGHTS)):
        for candidate in candidates:
            if all(abs(candidate - height) >= gap for height in heights):
                heights.append(candidate)
    return sorted(heights[:_SLICES])


@cache
def _template() -> NDArray[np.float64]:
    return Grid.default().world_view(nilearn_template("t1"))


def anatomy_slices(heights: list[float]) -> NDArray[np.uint8]:
    """Pale slices of the template on white, side by side, interpolated linearly."""
    grid = Grid.default()
    x, y, z = (
        np.maximum(0, 1 - np.abs((points[:, None] - origin) / step - np.arange(extent)))
        for points, origin, step, extent in zip(
            (SLICE_X, SLICE_Y, np.array(heights)), grid.origin, grid.step, grid.extent, strict=True
        )
    )
    planes = np.hstack([y @ np.einsum("xyz,z->yx", _template(), weights) @ x.T for weights in z])
    return np.asarray(np.interp(planes, [0.1, 0.25, 1], [255, 110, 245]), np.uint8)


def value_slices(values: NDArray[Any], grid: Grid, heights: list[float]) -> NDArray[Any]:
    """The nearest voxel's value at each pixel, side by side, and 0 beyond the image."""
    volume = np.pad(grid.world_view(np.asarray(grid.image(values).dataobj)), 1).astype(values.dtype)
    x, y, z = (
        np.clip(np.floor((np.array(points) - origin) / step + 0.5), -1, extent).astype(int) + 1
        for points, origin, step, extent in zip(
            (SLICE_X, SLICE_Y, heights), grid.origin, grid.step, grid.extent, strict=True
        )
    )
    return np.hstack([volume[:, :, plane][np.ix_(x, y)].T for plane in z])
