"""Sums of functions of counts, such as each stratum's share of a variance, without the maps of those counts.

A count is a small whole number, so a function of it is a short table. A plane's counts stay in the cache.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, repeat, store
from probdb.voxels.spheres.intersect import Region
from probdb.voxels.spheres.scatter import mark_edges

LANES, FUNCTIONS, LARGEST_COUNT = 8, 4, 2**15 - 1
_TILE = 64  # places whose counts and sums stay in the nearest cache


class Counted(NamedTuple):
    """Of so many `counts`, the c-th sums `weights` over the rows that are numbered c and hold the voxel."""

    counts: int
    numbers: Ints
    rows: Ints  # ascending, so that their runs are read in the order in which they are stored
    weights: NDArray[np.int16]  # [row, lane], with 1 or LANES lanes. A lane is a draw.


def counts_in(counted: Counted, region: Region, plane: Plane) -> NDArray[np.int16]:
    """As [count, place, lane], with one place more than the plane has."""
    counts = np.zeros((counted.counts, plane.size + 1, counted.weights.shape[1]), np.int16)
    _count((0,) * counts.shape[2], counted, region, counts)
    return counts


@kernel
def _count(like: tuple[int, ...], counted: Counted, region: Region, counts: Any) -> None:
    width, size = len(like), counts.shape[1] - 1
    mark_edges(like, counted.rows, counted.weights, region, counts, size, counted.numbers * (size + 1))
    for count in range(len(counts)):
        own = counts[count]
        running = load(own, 0, like)
        for at in range(width, size * width, width):
            running = add(running, load(own, at, like))
            store(own, at, running)


@kernel
def look_up(counts: Any, origins: Ints, tables: Floats, out: Floats, first: int) -> None:
    """Where count c is n, add `tables[lane, origins[c] + n, function]` to `out[function, lane, voxel]`."""
    size, width = counts.shape[1] - 1, counts.shape[2]
    flat, step, sums = counts.ravel(), np.uint64(counts[0].size), np.empty(_TILE * FUNCTIONS)
    for start in range(0, size, _TILE):
        places = min(_TILE, size - start)
        for lane in range(out.shape[1]):
            table = tables[lane]
            for place in range(places):
                at, total = np.uint64((start + place) * width + lane), repeat(0.0, FUNCTIONS)
                for origin in origins:
                    total = add(total, load(table, (origin + flat[at]) * FUNCTIONS, FUNCTIONS))
                    at += step
                store(sums, place * FUNCTIONS, total)
            for function in range(len(out)):
                target = out[function, lane, first + start :]
                for place in range(places):
                    target[np.uint64(place)] = sums[np.uint64(place * FUNCTIONS + function)]
