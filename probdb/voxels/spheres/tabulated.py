"""Sums of functions of counts, such as each stratum's share of a variance, without the maps of those counts.

A count is a small whole number, so a function of it is a short table. A plane's counts stay in the cache.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, store
from probdb.voxels.spheres.intersect import Region
from probdb.voxels.spheres.scatter import mark_edges

LANES, FUNCTIONS, LARGEST_COUNT = 8, 4, 2**15 - 1
_TILE = 128  # places whose counts and sums stay in the nearest cache


class Tabulated(NamedTuple):
    """Count c sums `weights` over the rows that have the number c and hold the voxel.

    If that gives n, it adds `tables[lane, origins[c] + n]` to the voxel's sums. A lane is a draw.
    """

    numbers: Ints
    rows: Ints  # ascending, so that their runs are read in the order in which they are stored
    weights: NDArray[np.int16]  # [row, lane], with 1 or LANES lanes
    origins: Ints
    tables: Floats  # [lane, entry, function], with FUNCTIONS functions


def add_tabulated(tabulated: Tabulated, region: Region, plane: Plane, out: Floats) -> None:
    """Write the sums to `out[function, lane, voxel]`, for as many functions and lanes as it has."""
    lanes = tabulated.weights.shape[1]
    counts = np.zeros((len(tabulated.origins), (plane.size + 1) * lanes), np.int16)
    _add_tabulated((0,) * lanes, tabulated, region, counts, plane.size, out, plane.first)


@kernel
def _add_tabulated(
    like: tuple[int, ...],
    tabulated: Tabulated,
    region: Region,
    counts: Any,
    size: int,
    out: Floats,
    first: int,
) -> None:
    numbers, rows, weights, origins, tables = tabulated
    width = len(like)
    mark_edges(like, rows, weights, region, counts, size, numbers * (size + 1))
    for count in range(len(origins)):
        own = counts[count]
        running = load(own, 0, like)
        for at in range(width, size * width, width):
            running = add(running, load(own, at, like))
            store(own, at, running)
    sums = np.empty(_TILE * FUNCTIONS)
    for start in range(0, size, _TILE):
        places = min(_TILE, size - start)
        for lane in range(out.shape[1]):
            sums[:] = 0
            for count in range(len(origins)):
                table, own = tables[lane, origins[count] :], counts[count, start * width + lane :]
                for place in range(places):
                    entry = load(table, own[np.uint64(place * width)] * FUNCTIONS, FUNCTIONS)
                    store(sums, place * FUNCTIONS, add(load(sums, place * FUNCTIONS, FUNCTIONS), entry))
            for function in range(len(out)):
                target = out[function, lane, first + start :]
                for place in range(places):
                    target[np.uint64(place)] = sums[np.uint64(place * FUNCTIONS + function)]
