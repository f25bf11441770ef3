"""An image of values, such as a statistical map, at a grid's voxel centres."""

from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.data_loaders.atlases.atlas_image import nearest_voxels, read_volumes
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import image_name

_ON_A_CENTRE = 1e-3  # of a voxel
# An ellipsoid that holds the MNI brain with a centimetre to spare, in mm.
_HEAD_CENTRE, _HEAD_RADII = (0, -18, 10), (85, 105, 90)
_MOST_OUTSIDE, _MOST_OFF_CENTRE_MM = 0.4, 30
_SPOT_CHECKS = 20_000


def sample_values(image: Any, grid: Grid) -> tuple[Ints, Floats]:
    """The voxels of the mask that lie in the image's box, and the values there as [volume, voxel].

    A value that is not finite becomes NaN. Whole numbers may be labels, so they are taken from the nearest
    voxel; other values are interpolated linearly.
    """
    file = image_name(image)
    affine, count, volumes = read_volumes(image)
    size = 8 * count * len(grid.coordinates())
    require_memory(3 * size, f"an image of {count:,} volumes", "Use fewer volumes")
    for number, volume in enumerate(volumes):
        if not number:
            _require_mni(volume, affine, file)
            voxels, nearest = nearest_voxels(grid, affine, volume.shape)
            corners = _corners(grid.coordinates()[voxels], affine, volume.shape)
            values = np.empty((count, len(voxels)))
        flat = volume.ravel("F").astype(np.float64)
        flat[np.isinf(flat)] = np.nan
        is_whole = not corners or not (flat != np.rint(flat))[~np.isnan(flat)].any()
        values[number] = flat[nearest] if is_whole else _interpolated(flat, nearest, corners)
    if np.isnan(values).all():
        raise Error(
            "the image has no value inside the database's mask", file=file, hint="Is it in MNI space?"
        )
    return voxels, values


def image_table(image: Any, grid: Grid) -> pa.Table:
    """The rows (x, y, z, value) of the finite values. For a 4D image they start with the volume, from 0."""
    voxels, values = sample_values(image, grid)
    volumes, places = np.nonzero(~np.isnan(values))
    columns: dict[str, NDArray[Any]] = {"volume": volumes} if len(values) > 1 else {}
    columns |= dict(zip("xyz", grid.coordinates()[voxels[places]].T, strict=True))
    columns["value"] = values[volumes, places]
    return pa.Table.from_arrays([from_numpy(column) for column in columns.values()], list(columns))


def _require_mni(volume: NDArray[Any], affine: Floats, file: str | None) -> None:
    """A header rarely says that an image is in a subject's own space, but where its values lie may."""
    hint = "Normalise it to the MNI152 template, or save it with that template's affine."
    if not affine[:3, 3].any():
        message = (
            "the image is not in MNI space: its affine puts (0, 0, 0) at its first voxel, as np.eye(4) does"
        )
        raise Error(message, file=file, hint=hint)
    present = np.flatnonzero((np.isfinite(volume) & (volume != 0)).ravel("F"))
    if not len(present):
        return
    indices = np.unravel_index(present[:: 1 + len(present) // _SPOT_CHECKS], volume.shape, order="F")
    places = np.transpose(indices) @ affine[:3, :3].T + affine[:3, 3]
    outside = np.mean(np.linalg.norm((places - _HEAD_CENTRE) / _HEAD_RADII, axis=1) > 1)
    # Values may fill the corners of an MNI image too, but then they surround the brain.
    if outside > _MOST_OUTSIDE and np.linalg.norm(places.mean(axis=0) - _HEAD_CENTRE) > _MOST_OFF_CENTRE_MM:
        raise Error(
            f"the image is not in MNI space: {outside:.0%} of its values lie outside the MNI brain",
            file=file,
            hint=hint,
        )


def _corners(points: Floats, affine: Floats, shape: tuple[int, ...]) -> list[tuple[Ints, Floats]]:
    """The eight voxels round each point, with their weights. None are needed if all points are centres."""
    inverse = np.linalg.inv(affine)
    places = np.clip(points @ inverse[:3, :3].T + inverse[:3, 3], 0, np.subtract(shape, 1))
    if (np.abs(places - np.rint(places)) < _ON_A_CENTRE).all():
        return []
    low, strides = np.floor(places).astype(np.int64), np.array([1, shape[0], shape[0] * shape[1]])
    return [
        (
            np.minimum(low + step, np.subtract(shape, 1)) @ strides,
            (1 - np.abs(low + step - places)).prod(axis=1),
        )
        for step in product((0, 1), repeat=3)
    ]


def _interpolated(flat: Floats, nearest: Ints, corners: list[tuple[Ints, Floats]]) -> Floats:
    """NaN where the nearest voxel is NaN. Other NaNs are left out, so that they don't spread."""
    sums, weights = np.zeros(len(nearest)), np.zeros(len(nearest))
    for positions, weight in corners:
        is_known = ~np.isnan(found := flat[positions])
        sums += np.where(is_known, found, 0) * weight
        weights += is_known * weight
    return sums / np.where(np.isnan(flat[nearest]), np.nan, weights)
