"""Correlations with maps that are known only at some voxels.

Pearson's r needs Σ x z over all voxels, where x is the centred image. Let z be known on a coarser lattice.
Reading x at the same voxels is right on average, but a small blob may fall between them. Spreading each x
over the nearest ones catches every blob, but loses what is rough in z. So the smooth part of z is weighted
in the second way, and the rest in the first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Flags, Floats
from probdb.voxels.geometry.grid import Grid

_FLAT = 1e-6  # a variance below this share of the mean square is only rounding


@dataclass(frozen=True)
class Weights:
    """As [voxel, volume]: `products` gives Σ x z for an x of length 1, and `sizes` gives Σ z."""

    products: NDArray[np.float32]
    sizes: NDArray[np.float32]

    def correlations(self, maps: NDArray[Any]) -> Floats:
        """As [map, volume]. A map that is constant has NaN."""
        z = maps.astype(np.float32)
        size, total = self.sizes.sum(axis=0, dtype=float), (z @ self.sizes).astype(float)
        products = z @ self.products - total / size * self.products.sum(axis=0, dtype=float)
        squares = np.square(z, out=z) @ self.sizes
        spread = squares - total**2 / size
        return np.asarray(
            np.clip(products / np.sqrt(np.where(spread > _FLAT * squares, spread, np.nan)), -1, 1)
        )


def lattice(grid: Grid, voxels: int) -> tuple[Flags, int]:
    """About so many of the mask's voxels, evenly spread, and the number of steps between two along an axis.

    They are the corners and the centres of cubes, which sample a smooth map better than corners alone.
    """
    steps = np.argwhere(grid.world_view(grid.mask))
    stride = max(1, round((2 * len(steps) / voxels) ** (1 / 3)))
    x, y, z = (steps % stride).T
    return (x == y) & (y == z) & ((x == 0) | (x == stride // 2)), stride


def narrowed(grid: Grid, kept: Flags) -> Grid:
    """The grid with only these of its voxels in the mask."""
    mask = np.zeros(grid.shape, bool)
    grid.world_view(mask)[grid.world_view(grid.mask)] = kept
    return Grid(grid.matrix, grid.shape, lambda: mask)


def exact_weights(images: Floats) -> Weights:
    """For maps at the voxels of `images`, which is [volume, voxel] with NaN for no value."""
    products = np.array([_standardised(image) for image in images], np.float32)
    return Weights(products.T, (~np.isnan(images)).astype(np.float32).T)


def sampled_weights(images: Floats, grid: Grid, kept: Flags, stride: int) -> Weights:
    """For maps at the voxels that `lattice` has kept."""
    inside = grid.world_view(grid.mask)
    known = np.flatnonzero(inside)[kept]
    products, sizes = np.zeros((2, len(images), len(known)), np.float32)
    valid = None
    for number, image in enumerate(images):
        x, was_valid, valid = np.zeros(inside.shape, np.float32), valid, np.zeros(inside.shape, np.float32)
        x[inside], valid[inside] = _standardised(image), ~np.isnan(image)
        if was_valid is None or (valid != was_valid).any():
            samples = np.zeros_like(valid)
            samples.flat[known] = valid.flat[known]
            spreads = (valid, stride), (samples, stride), (samples, 2 * stride)
            around, near, wide = (np.maximum(_blurred(*spread), 1e-9) for spread in spreads)
            size = _blurred(valid / near, stride) * samples
        sharpened = 2 * x - _blurred(x / around, stride) * valid  # by as much as spreading blurs it
        sampled = size * x
        missed = _blurred(sharpened / near, stride) * samples - sampled
        products[number] = (sampled + _blurred(missed / wide, 2 * stride) * samples).flat[known]
        sizes[number] = size.flat[known]
    return Weights(products.T, sizes.T)


def _standardised(image: Floats) -> Floats:
    """With mean 0 and length 1, and 0 for no value."""
    centred = np.nan_to_num(image - np.nanmean(image))
    centred /= np.abs(centred).max()  # the squares of tiny p-values would underflow
    return np.asarray(centred / np.linalg.norm(centred))


def _blurred(volume: NDArray[Any], reach: int) -> NDArray[Any]:
    """Each value is spread along each axis with weights that fall linearly, to 0 at its reach in voxels."""
    for axis in range(3):
        source = volume.swapaxes(0, axis)
        target = source.copy(order="K")
        for shift in range(1, reach):
            weighted = source * np.float32(1 - shift / reach)
            target[shift:] += weighted[:-shift]
            target[:-shift] += weighted[shift:]
        volume = target.swapaxes(0, axis)
    return volume
