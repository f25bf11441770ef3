"""The lattice offsets within a sphere, in shells of equal distance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.grid import Grid


class Stencil(NamedTuple):
    """A *slab* is the offsets with one dx, nearest first. Its first n shells end at `ends[slab, n]`."""

    slabs: Ints  # at [x of a plane, layer], the slab that leads there from a centre, or -1
    layers: NDArray[np.uint32]  # for each centre, the number of its x among the distinct ones
    ends: Ints
    dy: Ints
    dz: Ints
    jumps: Ints  # dy and dz as one step through a plane of the image
    columns: Ints  # where each offset's weight is in a profile's table
    margin: int  # the largest dy or dz


class Shells(NamedTuple):
    squares: Floats  # the squared length of each shell's offsets
    of_column: Ints
    shifts: Floats | None  # where each column is one offset, their x, y and z in mm


def build_stencil(steps: Ints, bound: float, grid: Grid, *, apart: bool) -> tuple[Stencil, Shells]:
    """The offsets within a squared distance that lead from these centres into the image.

    A shell has one column of weights. With `apart`, for centres off the lattice, each offset has its own.
    """
    centres = [_distinct(axis) for axis in steps.T]
    leading = [np.arange(size)[:, None] - axis for size, axis in zip(grid.extent, centres, strict=True)]
    offsets = [
        np.unique(axis[np.square(axis * step) <= bound])
        for axis, step in zip(leading, grid.step, strict=True)
    ]
    size = np.prod([float(len(axis)) for axis in offsets])
    require_memory(80 * size, "the distances in a sphere", "Use a smaller radius")
    x2, y2, z2 = (np.square(axis * step) for axis, step in zip(offsets, grid.step, strict=True))
    all_squares = x2[:, None, None] + y2[:, None] + z2
    x, y, z = np.nonzero(all_squares <= bound)
    squares, shells = np.unique(all_squares[x, y, z], return_inverse=True)
    require_memory(24 * len(x2) * len(squares), "the distances in a sphere", "Use a smaller radius")
    position = x * (len(squares) + 1) + shells + 1
    ends = (
        np.bincount(position, minlength=len(x2) * (len(squares) + 1)).cumsum().reshape(-1, len(squares) + 1)
    )
    order = np.argsort(position, kind="stable")
    dy, dz = offsets[1][y[order]], offsets[2][z[order]]
    slabs = np.where(np.isin(leading[0], offsets[0]), np.searchsorted(offsets[0], leading[0]), -1)
    layers = np.searchsorted(centres[0], steps[:, 0]).astype(np.uint32)
    margin = int(np.abs([dy, dz]).max(initial=0))
    columns, shifts = shells[order], None
    if apart:  # in the stencil's order, so that a slab's weights lie together
        columns, shifts = np.arange(len(order)), (np.array([offsets[0][x[order]], dy, dz]).T * grid.step).T
    stencil = Stencil(slabs, layers, ends, dy, dz, dy * grid.extent[2] + dz, columns, margin)
    return stencil, Shells(squares, shells[order] if apart else np.arange(len(squares)), shifts)


def _distinct(steps: Ints) -> Ints:
    """`np.unique`, without a sort for the usual centres, which lie in or near the image."""
    low, high = int(steps.min(initial=0)), int(steps.max(initial=0))
    return np.flatnonzero(np.bincount(steps - low)) + low if high - low < 2**16 else np.unique(steps)
