"""The mask as planes of equal x, which are the unit of every kernel's work."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Plane:
    """The mask's voxels at one x. A voxel's *place* is its number among them, in the order of y and z."""

    number: int  # among the planes that have voxels
    step: int  # along the lattice's x axis
    first: int  # the number of its first voxel in the whole mask
    size: int
    mask: NDArray[np.bool_]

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
class Planes:
    grid: Grid
    axes: tuple[Floats, ...]  # the image's voxel centres along x, y and z
    planes: tuple[Plane, ...]

    def __iter__(self) -> Iterator[Plane]:
        return iter(self.planes)

    @cached_property
    def voxels(self) -> int:
        return sum(plane.size for plane in self)

    @cached_property
    def numbers(self) -> Ints:
        return np.arange(self.voxels)

    @cached_property
    def place_type(self) -> type[np.unsignedinteger[Any]]:
        return np.uint16 if max(plane.size for plane in self) < 2**16 else np.uint32

    @cached_property
    def coordinates(self) -> tuple[Floats, ...]:
        """The columns of `grid.coordinates()`."""
        mask = np.ascontiguousarray(self.grid.world_view(self.grid.mask))
        return tuple(axis[mask] for axis in np.meshgrid(*self.axes, indexing="ij", copy=False))


@lru_cache(maxsize=4)
def planes_of(grid: Grid) -> Planes:
    mask = np.ascontiguousarray(grid.world_view(grid.mask))
    sizes = np.count_nonzero(mask, axis=(1, 2))
    firsts = sizes.cumsum() - sizes
    planes = tuple(
        Plane(number, step, int(firsts[step]), int(sizes[step]), mask[step])
        for number, step in enumerate(np.flatnonzero(sizes).tolist())
    )
    lattice = zip(grid.extent, grid.step, grid.origin, strict=True)
    return Planes(
        grid, tuple(np.arange(size) * step + origin + 0.0 for size, step, origin in lattice), planes
    )
