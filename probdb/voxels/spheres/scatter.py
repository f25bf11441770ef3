"""Maps from runs: add a row's counts where a run starts, take them away where it stops, and sum up."""

from typing import Any

import numpy as np

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, store, subtract
from probdb.voxels.spheres.fixed_point import Blocks
from probdb.voxels.spheres.intersect import Region

_CACHE_LINE = 64
_ONE, _TWO = np.uint64(1), np.uint64(2)


def add_blocks(blocks: Blocks, region: Region, plane: Plane, out: Floats, first: int) -> None:
    """Add each row's lanes to `out[map, first + place]`, at the places of the row's region."""
    width = blocks.counts.shape[1]
    space = np.zeros((plane.size + 1) * width + _CACHE_LINE, blocks.counts.dtype)
    changes = space[-space.ctypes.data % _CACHE_LINE // space.itemsize :]
    _add_blocks((0,) * width, blocks, region, changes, plane.size, out, first)


@kernel
def _add_blocks(
    like: tuple[int, ...], blocks: Blocks, region: Region, changes: Ints, size: int, out: Floats, first: int
) -> None:
    block_starts, rows, counts, totals, maps, units = blocks
    width, positive = len(like), region.positive
    for block in range(len(maps)):
        own = slice(block_starts[block], block_starts[block + 1])
        span = mark_edges(like, rows[own], counts[own], region, changes, size, None)
        low, high = span if positive else (0, size)
        for lane in range(width):
            target, unit, inside = maps[block, lane], units[block, lane], 0
            if target < 0:
                break
            for place in range(low, high):
                inside += changes[np.uint64(place * width + lane)]
                count = inside if positive else totals[block, lane] - inside
                if count:  # The unit may be infinite.
                    out[np.uint64(target), np.uint64(first + place)] += count * unit
        for index in range(low * width, (high + 1) * width):
            changes[np.uint64(index)] = 0


@kernel
def mark_edges(
    like: tuple[int, ...],
    rows: Ints,
    counts: Any,
    region: Region,
    changes: Any,
    size: int,
    shifts: Ints | None,
) -> tuple[int, int]:
    """Mark the rows' runs in `changes`, each so many places further on. Gives the span of the runs."""
    (starts, edges), groups, _ = region
    width, low, high = len(like), size, 0
    for index in range(np.uint64(len(rows))):
        group = np.uint64(groups[np.uint64(rows[index])])
        edge, end = np.uint64(starts[group]), np.uint64(starts[group + _ONE])
        if edge == end:
            continue
        low, high = min(low, int(np.int64(edges[edge]))), max(high, int(np.int64(edges[end - _ONE])))
        lanes, shift = load(counts, np.int64(index) * width, like), 0 if shifts is None else shifts[index]
        while edge < end:
            start, stop = (shift + edges[edge]) * width, (shift + edges[edge + _ONE]) * width
            store(changes, start, add(load(changes, start, like), lanes))
            store(changes, stop, subtract(load(changes, stop, like), lanes))
            edge += _TWO
    return low, high
