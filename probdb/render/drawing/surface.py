"""Views of the inflated cortex (nilearn's fsaverage5), as pixels that know their place in the brain."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from probdb.voxels.geometry.grid import Grid

VIEWS = (("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral"))
_PIXELS, _MARGIN = 520, 10
_DEPTHS = (0.5, 0.2, 0.8, -0.3, 1.3)  # from the white to the pial surface, in the order that they are tried
_NEAR_CORTEX_MM, _CORTICAL_SHARE = 6.0, 0.95


@dataclass(frozen=True, eq=False)
class View:
    """`white` and `pial` have a point (mm) for each pixel that is `covered`."""

    covered: NDArray[np.bool_]
    white: NDArray[np.float64]
    pial: NDArray[np.float64]
    folds: NDArray[np.float64]
    light: NDArray[np.float64]

    def voxels(self, grid: Grid) -> list[NDArray[np.int64]]:
        """At each depth, each pixel's place in a flat volume that has a border of one voxel."""
        padded = tuple(size + 2 for size in grid.shape)
        points = (self.white + depth * (self.pial - self.white) for depth in _DEPTHS)
        return [np.ravel_multi_index(tuple(grid.indices(xyz).T + 1), padded, mode="clip") for xyz in points]

    def values(self, volume: NDArray[np.float64], voxels: list[NDArray[np.int64]]) -> NDArray[np.float64]:
        """The value at mid-thickness or, where that is NaN, at the nearest depth that has one."""
        flat, values = np.pad(volume, 1, constant_values=np.nan).ravel(), np.full(len(self.white), np.nan)
        for places in voxels:
            values = np.where(np.isnan(values), flat[places], values)
        pixels = np.full(self.covered.shape, np.nan)
        pixels[self.covered] = values
        return pixels


@cache
def view(hemisphere: str, side: str) -> View:
    points, faces = _arrays("infl", hemisphere)
    towards = 1 if (hemisphere == "right") == (side == "lateral") else -1
    plane = points[:, 1:] * (towards, -1)
    plane = (plane - plane.min(axis=0)) * (_PIXELS - 2 * _MARGIN) / np.ptp(plane[:, 0]) + _MARGIN
    canvas = Image.new("I", (_PIXELS, int(0.72 * _PIXELS)), -1)
    pen, corners = ImageDraw.Draw(canvas), plane[faces].reshape(-1, 6).tolist()
    for face in np.argsort(towards * points[faces, 0].mean(axis=1)).tolist():
        pen.polygon(corners[face], fill=face)
    seen = np.asarray(canvas)
    covered = seen >= 0
    vertices = faces[seen[covered]]
    weights = _barycentric(plane[vertices], np.argwhere(covered)[:, ::-1] + 0.5)

    def at_pixels(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.einsum("pc,pc...->p...", weights, values[vertices]), float)

    folds, light = np.ones(seen.shape), np.ones(seen.shape)
    folds[covered] = np.interp(at_pixels(_arrays("sulc", hemisphere)[0]), (-0.3, 0.3), (0.93, 0.76))
    light[covered] = 0.62 + 0.38 * np.abs(at_pixels(_normals(points, faces)[:, 0]))
    white, pial = (at_pixels(_arrays(name, hemisphere)[0]) for name in ("white", "pial"))
    return View(covered, white, pial, folds, light)


def is_cortical(xyz: NDArray[np.float64]) -> bool:
    """Whether a picture of the surface would show nearly all of these points."""
    from scipy.spatial import KDTree

    cortex = np.vstack([_arrays(name, side)[0] for name in ("white", "pial") for side in ("left", "right")])
    distances, _ = KDTree(cortex).query(xyz[:: max(1, len(xyz) // 5000)])
    return bool(np.mean(distances < _NEAR_CORTEX_MM) > _CORTICAL_SHARE)


@cache
def _arrays(name: str, hemisphere: str) -> list[NDArray[Any]]:
    # Importing nilearn takes seconds, and only its files are needed.
    package = find_spec("nilearn")
    assert package and package.origin
    path = Path(package.origin).parent / "datasets" / "data" / "fsaverage5" / f"{name}_{hemisphere}.gii.gz"
    return [array.data for array in nib.GiftiImage.from_filename(path).darrays]


def _barycentric(corners: NDArray[Any], points: NDArray[Any]) -> NDArray[np.float64]:
    rays = corners - points[:, None]
    one, other = np.roll(rays, -1, axis=1), np.roll(rays, -2, axis=1)
    areas = one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
    inside = np.maximum(areas * np.sign(areas.sum(axis=1, keepdims=True)), 1e-9)
    return np.asarray(inside / inside.sum(axis=1, keepdims=True))


def _normals(points: NDArray[Any], faces: NDArray[Any]) -> NDArray[np.float64]:
    first, second, third = points[faces].transpose(1, 0, 2)
    normals = np.zeros(points.shape)
    np.add.at(normals, faces, np.cross(second - first, third - first)[:, None])
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))
