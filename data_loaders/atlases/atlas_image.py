"""An image of labels, soft maps or a mask, sampled at a grid's voxel centres."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.data_loaders.files import reading
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import image_name, mni_affine, read_image

_TIE_BREAK_MM = 1e-4  # just more than a float32 header's rounding
_SCALING_ERROR = 0.02  # how far labels stored as scaled integers can be from whole numbers
# In a parcellation most voxels have their neighbour's value; in a map of whole percentages they don't.
_MOST_BORDERS = 0.35
_FEW_VALUES = 16
_LOWEST_THRESHOLD = 0.1  # of the highest value: a map that was not thresholded comes nearer to zero
_LARGEST_SEED = 0.25  # of the brain


@dataclass(frozen=True)
class Sample:
    """One entry per voxel and region. `voxels` indexes `Grid.coordinates()`.

    `image_labels` lists the regions of the whole image: the values of a 3D image, or 1 to the number of
    volumes of a soft one.
    """

    voxels: NDArray[np.int64]
    labels: NDArray[np.int64]
    weights: NDArray[np.float64]
    image_labels: list[int]
    soft: bool
    looks_like_parcellations: bool = False


def sample_atlas(image: Any, grid: Grid, *, labelled: bool) -> Sample:
    """Sample by nearest neighbour. A labels file (`labelled`) vouches that whole numbers are labels."""
    affine, count, volumes = read_volumes(image)
    first = next(volumes)
    voxels, positions = nearest_voxels(grid, affine, first.shape)
    if count > 1:
        return _sample_maps(chain([first], volumes), count, voxels, positions)
    image_labels, volume = _as_labels(first, labelled, image_name(image))
    values = volume.ravel("F")[positions].astype(np.int64)
    inside = np.flatnonzero(values)
    inside = inside[np.argsort(values[inside], kind="stable")]
    return Sample(voxels[inside], values[inside], np.ones(len(inside)), image_labels, soft=False)


def mask_voxels(image: Any, grid: Grid) -> NDArray[np.float64]:
    """The centres (n×3, mm) of the grid's voxels at which an image is finite and not zero."""
    affine, count, volumes = read_volumes(image)
    if count > 1:
        raise Error(f"a mask is one volume, but this image has {count}", file=image_name(image))
    volume = next(volumes)
    voxels, positions = nearest_voxels(grid, affine, volume.shape)
    values = volume.ravel("F")[positions]
    present = _present(values)
    if not present.any():
        raise outside_the_mask(image)
    centres = grid.coordinates()
    _refuse_a_map(volume, np.count_nonzero(present) / len(centres), image_name(image))
    return centres[voxels[present]]


def _refuse_a_map(volume: NDArray[Any], covered: float, file: str | None) -> None:
    """A mask has one value, or else covers a small part of the brain with labels or a thresholded map."""
    present = _present(volume)
    values = np.unique(volume[present]).astype(np.float64)
    if values[-1] - values[0] <= _SCALING_ERROR * abs(values[0]):
        return
    sizes = np.abs(values)
    is_thresholded = sizes.min() >= _LOWEST_THRESHOLD * sizes.max()
    is_whole = (values == np.rint(values)).all()
    is_labels = is_whole and _border_share(np.where(present, volume, 0)) <= _MOST_BORDERS
    if covered <= _LARGEST_SEED and values[0] * values[-1] > 0 and (is_thresholded or is_labels):
        return
    raise Error(
        f"this is a continuous map or an atlas, not a mask: it has {len(values):,} different values from "
        f"{values[0]:.4g} to {values[-1]:.4g}, and is not zero in {covered:.0%} of the brain",
        file=file,
        hint="Make a mask of it, with 1 in the voxels that count and 0 elsewhere, as "
        "nilearn.image.math_img('img > 3.1', img=FILE) does. `decode --image` takes a whole map.",
    )


def outside_the_mask(image: Any) -> Error:
    return Error(
        "the image is zero at every voxel centre of the database's mask",
        file=image_name(image),
        hint="Is it in MNI space, and larger than a voxel?",
    )


def read_volumes(source: Any) -> tuple[NDArray[np.float64], int, Iterator[NDArray[Any]]]:
    """The affine, the number of volumes, and each in turn: a thousand soft maps would fill the memory."""
    import nibabel as nib

    stack: Any = None
    if file := image_name(source):
        with suppress(Exception):  # read_image names the cause
            stack = nib.load(file, keep_file_open=True)
    if (
        file
        and isinstance(stack, nib.Nifti1Image)
        and stack.ndim == 4
        and stack.get_data_dtype().kind in "iuf"
    ):
        return mni_affine(stack, file), stack.shape[3], _stored_volumes(stack.dataobj, Path(file))
    image = read_image(source)
    data = np.asarray(image.dataobj).reshape(*image.shape[:3], -1)
    return image.affine, data.shape[3], iter(np.moveaxis(data, 3, 0))


def _stored_volumes(stack: Any, path: Path) -> Iterator[NDArray[Any]]:
    with reading(path, "a NIfTI file"):
        for volume in range(stack.shape[3]):
            yield stack[..., volume]


def nearest_voxels(
    grid: Grid, affine: NDArray[np.float64], shape: tuple[int, ...]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The grid's voxels that an image covers, and where the nearest of its own is in its flat volume."""
    centres = grid.coordinates()
    # A tie goes away from 0 mm, as for peaks, so that the image's orientation doesn't matter.
    nudged = centres + np.where(centres < 0, -_TIE_BREAK_MM, _TIE_BREAK_MM)
    inverse = np.linalg.inv(affine)
    indices = np.rint(nudged @ inverse[:3, :3].T + inverse[:3, 3]).astype(np.int64)
    covered = np.flatnonzero(((indices >= 0) & (indices < shape)).all(axis=1))
    return covered, indices[covered] @ np.array([1, shape[0], shape[0] * shape[1]])


def _sample_maps(
    volumes: Iterable[NDArray[Any]], count: int, voxels: NDArray[np.int64], positions: NDArray[np.int64]
) -> Sample:
    inside, weights, parcellations = [], [], True
    for volume in volumes:
        parcellations = parcellations and _is_parcellation(volume)
        values = volume.ravel("F")[positions]
        kept = _present(values)
        inside.append(voxels[kept])
        weights.append(values[kept].astype(np.float64))
    numbers = np.arange(1, count + 1)
    labels = np.repeat(numbers, [len(part) for part in inside])
    covered = np.concatenate(inside)
    # Parcellations divide the same voxels, whereas the maps of regions each have a place of their own.
    parcellations = parcellations and 2 * min(map(len, inside)) > len(np.unique(covered))
    return Sample(covered, labels, np.concatenate(weights), numbers.tolist(), True, parcellations)


def _is_parcellation(volume: NDArray[Any]) -> bool:
    present = _present(volume)
    values = np.unique(volume[present])
    if len(values) < 2 or values[0] < 0 or (values != np.rint(values)).any():
        return False
    numbered = values[-1] - values[0] < 2 * len(values)
    return bool(numbered) and _border_share(np.where(present, volume, 0)) <= _MOST_BORDERS


def _as_labels(volume: NDArray[Any], labelled: bool, file: str | None) -> tuple[list[int], NDArray[Any]]:
    """The labels of a 3D image, and the image with 0 wherever it has none."""
    present = _present(volume)
    values = np.unique(volume.ravel("F")[present.ravel("F")]).astype(np.float64)
    if not len(values):
        raise Error("the image is empty: it has no finite non-zero voxel", file=file)
    rounded = np.rint(values)
    whole = np.abs(values - rounded).max() <= _SCALING_ERROR and rounded.any() and rounded.max() < 2**53
    if len(values) == 1 and not (whole and values[0] > 0):
        return [1], present
    if whole and rounded.min() >= 0:
        labels = np.rint(np.where(present, volume, 0)) if volume.dtype.kind == "f" else volume
        if labelled or len(values) <= _FEW_VALUES or _border_share(labels) <= _MOST_BORDERS:
            return [int(value) for value in np.unique(rounded) if value], labels
    raise Error(
        f"this looks like a continuous map, not like labels: it has {len(values):,} different values "
        f"from {values[0]:.4g} to {values[-1]:.4g}",
        file=file,
        hint="Labels are whole numbers from 1, with 0 for no region. Threshold a map to make a mask of it, "
        "resample an atlas by nearest neighbour only, or name these values in a labels file.",
    )


def _border_share(labels: NDArray[Any]) -> float:
    """Of the pairs of neighbouring labelled voxels, the share with two different labels."""
    here, beside = labels[:-1], labels[1:]
    pairs = (here != 0) & (beside != 0)
    return int(np.count_nonzero(pairs & (here != beside))) / max(1, int(np.count_nonzero(pairs)))


def _present(values: NDArray[Any]) -> NDArray[np.bool_]:
    present: NDArray[np.bool_] = np.isfinite(values) & (values != 0)
    return present
