"""A mask laid out for kernels. Maps are vectors in the order of `Grid.coordinates()`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Lattice:
    """The mask's bounding box as a flat volume, where a fixed offset leads to the same neighbour everywhere.

    Up to `margin` steps along each axis from any voxel of the mask stay in the volume, and never wrap
    around to another part of the mask.
    """

    grid: Grid
    margin: int = 1

    @cached_property
    def slots(self) -> NDArray[np.int32]:
        """The bounding box, with each voxel's place in a map, or −1 outside the mask."""
        box = self.grid.world_view(self.grid.mask)[self._bounds]
        slots = np.full(box.shape, -1, np.int32)
        slots[box] = np.arange(box.sum())
        return slots

    @cached_property
    def corner(self) -> Floats:
        """The centre of the box's first voxel, in mm."""
        first = np.array([bound.start for bound in self._bounds])
        return np.asarray(first * self.grid.step + self.grid.origin, float)

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        margin = self.margin
        return np.pad(self.slots >= 0, [(margin + 1, margin + 1), (0, margin), (0, margin)]).ravel()

    @cached_property
    def positions(self) -> Ints:
        """Where each voxel of a map lies in the flat volume."""
        return np.flatnonzero(self.inside)

    @cached_property
    def strides(self) -> Ints:
        _, rows, columns = (size + self.margin for size in self.slots.shape)
        return np.array([rows * columns, columns, 1])

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def voxel_mm3(self) -> float:
        return float(np.prod(self.grid.step))

    def volume(self, values: NDArray[Any]) -> NDArray[Any]:
        volume = np.zeros(len(self.inside), values.dtype)
        volume[self.positions] = values
        return volume

    @cached_property
    def _bounds(self) -> tuple[slice, ...]:
        mask = self.grid.world_view(self.grid.mask)
        used = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        return tuple(slice(axis[0], axis[-1] + 1) for axis in used)
