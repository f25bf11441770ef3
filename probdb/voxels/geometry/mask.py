"""A mask, laid out for kernels.

The voxels of a mask are numbered in the order of x, y and z, and a *map* is a vector with a value for each.
Kernels see the mask as planes of equal x, or as a flat volume in which a fixed offset leads to a neighbour.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Flags, Floats, Ints
from probdb.voxels.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Plane:
    """The mask's voxels at one x. A voxel's *place* is its number among them, in the order of y and z."""

    number: int  # among the planes that have voxels
    step: int  # along the lattice's x axis
    first: int  # the number of its first voxel in the whole mask
    size: int
    mask: Flags

    @cached_property
    def before(self) -> NDArray[np.uint32]:
        """At [y, z], how many of the plane's voxels come earlier. z goes one past the image."""
        counts = np.zeros((self.mask.shape[0], self.mask.shape[1] + 1), np.uint32)
        counts[:, 1:] = self.mask
        return counts.cumsum(dtype=np.uint32).reshape(counts.shape)

    @cached_property
    def places(self) -> NDArray[np.uint32]:
        """The place of each of the image's voxels in this plane, or `size` if it is outside the mask."""
        return np.where(self.mask, self.before[:, :-1], np.uint32(self.size)).ravel()


@dataclass(frozen=True, eq=False)
class Box:
    """The mask's bounding box. `numbers` has each voxel's number, or −1 outside the mask.

    The box is also padded and flattened. In that flat volume, a step along each axis from a voxel of the
    mask stays in the volume, and never wraps around to another part of the mask.
    """

    numbers: NDArray[np.int32]
    corner: Floats  # the centre of the first voxel, in mm

    @cached_property
    def inside(self) -> Flags:
        """Which positions of the flat volume are in the mask."""
        return np.pad(self.numbers >= 0, [(2, 2), (0, 1), (0, 1)]).ravel()

    @cached_property
    def positions(self) -> Ints:
        """Where each voxel of a map lies in the flat volume."""
        return np.flatnonzero(self.inside)

    @cached_property
    def strides(self) -> Ints:
        _, rows, columns = (size + 1 for size in self.numbers.shape)
        return np.array([rows * columns, columns, 1])

    def volume(self, values: NDArray[Any]) -> NDArray[Any]:
        """A map as a flat volume."""
        volume = np.zeros(len(self.inside), values.dtype)
        volume[self.positions] = values
        return volume


class Mask:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.voxel_mm3 = float(np.prod(grid.step))
        lattice = zip(grid.extent, grid.step, grid.origin, strict=True)
        # The image's voxel centres along x, y and z. Adding 0 clears a -0.0.
        self.axes = tuple(np.arange(size) * step + origin + 0.0 for size, step, origin in lattice)
        self._inside = np.ascontiguousarray(grid.world_view(grid.mask))
        sizes = np.count_nonzero(self._inside, axis=(1, 2))
        self.size = int(sizes.sum())
        self.planes = tuple(
            Plane(number, step, int(sizes[:step].sum()), int(sizes[step]), self._inside[step])
            for number, step in enumerate(np.flatnonzero(sizes).tolist())
        )
        self.place_type = np.uint16 if sizes.max() < 2**16 else np.uint32

    @cached_property
    def numbers(self) -> Ints:
        """Every voxel's number. Callers recognise a whole map by this very array."""
        return np.arange(self.size)

    @cached_property
    def coordinates(self) -> tuple[Floats, ...]:
        """The x, the y and the z of every voxel, in mm."""
        return tuple(axis[self._inside] for axis in np.meshgrid(*self.axes, indexing="ij", copy=False))

    @cached_property
    def box(self) -> Box:
        used = [np.flatnonzero(self._inside.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        inside = self._inside[tuple(slice(steps[0], steps[-1] + 1) for steps in used)]
        numbers = np.full(inside.shape, -1, np.int32)
        numbers[inside] = self.numbers
        return Box(numbers, np.array([axis[steps[0]] for axis, steps in zip(self.axes, used, strict=True)]))

    def numbers_at(self, xyz: Sequence[Floats] | Floats) -> Ints:
        """The numbers of some voxels of the mask, from their x, their y and their z in mm."""
        axes = zip(xyz, self.box.corner, self.grid.step, strict=True)
        steps = tuple(np.rint((axis - corner) / step).astype(np.int64) for axis, corner, step in axes)
        return np.asarray(self.box.numbers[steps], np.int64)


@lru_cache(maxsize=4)
def mask_of(grid: Grid) -> Mask:
    return Mask(grid)
