"""Whole maps of many experiments whose foci lie at voxel centres, quickly enough for permutations.

A map is summed one tile of 4 × 4 × 8 voxels at a time, which stays in the processor's registers while the
kernels that reach it are read from a small table. Their foci are found one axis at a time: first those that
reach a layer of tiles, among them those that reach a column of it, and then those that reach the tile.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.simd import (
    add,
    at_most,
    highest_lane,
    joined,
    load,
    maximum,
    multiply,
    repeat,
    store,
    subtract,
)
from probdb.voxels.weighted.activation import Shape, profile

_TILE = (4, 4, 8)
_LANES = 128  # the voxels of a tile, in the order of x, z and y
_WORD = 64  # foci that are tested at once
FOCI_PER_SWEEP = 2**15  # so that the lists of those near a tile stay in the cache
_FAR = 2**14  # voxels; no kernel reaches the mask from there
# For each byte: the places of its 1s, padded to eight, and how many there are.
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_ONES, _COUNTS = np.argsort(-_BITS, kind="stable").astype(np.uint32).ravel(), _BITS.sum(axis=1)

Chosen = NDArray[np.uint32]


class Foci(NamedTuple):
    """For each focus: its position, its experiment's number, and its kernel's number.

    A position has the voxel's steps along x, y and z from the corner of the mask's box, in 16 bits each.
    The foci of an experiment follow each other.
    """

    positions: Ints
    owners: Ints
    kinds: Ints


class Stamps(NamedTuple):
    """The kernels' bins, in cubes of one `shape`, and the tiles that they are summed in.

    `values` is [kernel, x, y, z, the 4 values from that y on]. `reaches` say how far a kernel extends: along
    x; along y, in the layer that starts at an x of its cube; and along z, in a column. All are flat.
    """

    values: NDArray[Any]
    shape: tuple[int, ...]
    reaches: tuple[NDArray[np.int16], ...]
    run: int  # how many of the values can be added without an overflow
    sweep: int  # about how many foci are summed at once
    tiles: Ints  # [x, y, z]: the number of each tile of the box, or −1 if it has no voxel of the mask
    voxels: NDArray[np.int32]  # [tile, lane], flat: the voxel's number, or −1


class _Near(NamedTuple):
    """Foci that reach the tiles whose start on the next axis is from `low` to `low + width`, modulo 2¹⁶.

    Such a start plus a `cell` is a place in the kernel's cube, on the axes so far. `positions` has the
    steps along the axes after the next.
    """

    low: NDArray[np.uint16]
    width: NDArray[np.uint16]
    cells: NDArray[Any]
    owners: NDArray[Any]
    positions: NDArray[Any]


class Stamper:
    """For the `shapes` of some experiments. Each voxel of the mask has a position, and a lane in a volume."""

    def __init__(self, shapes: Sequence[Shape], mask: Mask) -> None:
        numbers = {shape: kind for kind, shape in enumerate(dict.fromkeys(shapes))}
        self._kinds, self._mask = np.array([numbers[shape] for shape in shapes]), mask
        tiles, voxels, self.lanes, self.positions = _tiled(mask)
        cubes = _cubes([profile(shape, mask) for shape in numbers])
        values = sliding_window_view(np.pad(cubes, [(0, 0), (0, 0), (0, 3), (0, 0)]), 4, axis=2).ravel()
        run = np.iinfo(cubes.dtype).max // max(1, int(cubes.max()))
        self.stamps = Stamps(values, cubes.shape[1:], _reaches(cubes), run, FOCI_PER_SWEEP, tiles, voxels)

    def labels(self, experiments: Ints, union: bool) -> tuple[Ints, Ints]:
        """The `owners` and `kinds` of foci of these experiments. In a union, each focus adds on its own."""
        return np.arange(len(experiments)) if union else experiments, self._kinds[experiments]

    def positions_of(self, points: Floats) -> Ints:
        """The position of the nearest voxel of each point (mm), which may lie outside the mask."""
        grid = self._mask.grid
        steps = grid.steps(np.clip(points, -1e6, 1e6)) - grid.steps(self._mask.box.corner)
        return np.asarray((np.clip(steps, -_FAR, _FAR) & 0xFFFF) @ [1, 1 << 16, 1 << 32])

    def volume(self, foci: Foci) -> NDArray[np.uint32]:
        """The sum over the experiments of the maximum of their kernels, in bins. A map is at its `lanes`."""
        total = np.empty(len(self.stamps.voxels), np.uint32)
        _sweeps(foci, self.stamps, 0, total)
        return total

    def powers(self, foci: Foci, union: bool) -> Floats:
        """The sums over the experiments of their bins, and of the squares and cubes, as three maps."""
        sums = np.empty((3, len(self.stamps.voxels)), np.float32)
        _sweep(
            foci, self.stamps._replace(values=self.stamps.values.astype(np.float32)), 0, union, False, sums
        )
        return np.take(sums, self.lanes, axis=1).astype(np.float64)


def _cubes(profiles: list[Ints]) -> NDArray[Any]:
    """The kernels in cubes of one shape, with room for a tile on each side. 16 bits are twice as quick."""
    half = np.max([cube.shape for cube in profiles], axis=0) // 2 + _TILE
    dtype = np.uint16 if max(cube.max() for cube in profiles) < 2**12 else np.uint32
    margins = (half - np.array(cube.shape) // 2 for cube in profiles)
    return np.array([np.pad(cube, own[:, None]) for cube, own in zip(profiles, margins, strict=True)], dtype)


def _reaches(cubes: NDArray[Any]) -> tuple[NDArray[np.int16], ...]:
    """Within a layer or a column, a kernel is widest at the voxel that is nearest to its centre."""
    _, *middle = (size // 2 for size in cubes.shape)
    starts = (np.arange(size) for size in cubes.shape[1:3])
    x, y = (np.clip(middle[axis], own, own + _TILE[axis] - 1) for axis, own in enumerate(starts))
    chords = cubes[:, :, middle[1], middle[2]], cubes[:, x][..., middle[2]], cubes[:, x][:, :, y]
    return tuple((np.count_nonzero(chord, axis=-1).ravel() // 2).astype(np.int16) for chord in chords)


@lru_cache(maxsize=4)
def _tiled(mask: Mask) -> tuple[Ints, NDArray[np.int32], Ints, Ints]:
    """The `tiles` and `voxels` of Stamps, and the `lanes` and `positions` of a Stamper."""
    numbers = mask.box.numbers
    counts, lacking = -(-np.array(numbers.shape) // _TILE), -np.array(numbers.shape) % _TILE
    padded = np.pad(numbers, [(0, size) for size in lacking], constant_values=-1)
    split = padded.reshape(np.column_stack([counts, _TILE]).ravel())
    cut = split.transpose(0, 2, 4, 1, 5, 3).reshape(*counts, _LANES)
    is_used = cut.max(axis=3) >= 0
    tiles, voxels = np.where(is_used, is_used.cumsum().reshape(counts) - 1, -1), cut[is_used].ravel()
    lanes = np.empty(mask.size + 1, np.int64)
    lanes[voxels] = np.arange(len(voxels))
    x, y, z = np.ix_(*map(np.arange, numbers.shape))
    return tiles, voxels, lanes[:-1], (x | y << 16 | z << 32)[numbers >= 0]


@kernel
def summits(foci: Foci, stamps: Stamps, threshold: int, room: NDArray[np.uint32]) -> tuple[Ints, Floats, int]:
    """Of the map of `volume`: the voxels from `threshold` up, in order; their bins; and the top bin."""
    tiles, top = _sweeps(foci, stamps, threshold, room)
    found, count = np.empty(len(tiles) * _LANES + 1, np.int64), 0
    for place, tile in enumerate(tiles):
        for lane in range(_LANES):
            value, voxel = (
                np.int64(room[place * _LANES + lane]),
                np.int64(stamps.voxels[tile * _LANES + lane]),
            )
            found[count] = voxel << 32 | value
            count += int((voxel >= 0) & (value >= threshold))
    ordered = np.sort(found[:count])
    return ordered >> 32, (ordered & 0xFFFFFFFF).astype(np.float64), top


@kernel
def _sweeps(foci: Foci, stamps: Stamps, threshold: int, out: NDArray[np.uint32]) -> tuple[Ints, int]:
    """Sweep over some whole experiments at a time. The threshold applies to the last sums."""
    (positions, owners, kinds), first = foci, 0
    while True:
        stop = min(first + stamps.sweep, len(owners))
        while stop < len(owners) and owners[stop] == owners[stop - 1]:
            stop += 1
        some = Foci(positions[first:stop], owners[first:stop], kinds[first:stop])
        is_last = stop == len(owners)
        found = _sweep(some, stamps, threshold * is_last, False, first > 0, out)
        if is_last:
            return found
        first = stop


@kernel
def _sweep(
    foci: Foci, stamps: Stamps, threshold: int, union: bool, adds: bool, out: NDArray[Any]
) -> tuple[Ints, int]:
    """Write the tiles that may reach `threshold` one after another. Returns their numbers and the top bin.

    If it `adds`, `out` starts with earlier sums of every tile. If `out` has rows, it gets the powers.
    """
    count, tiles = len(foci.positions), stamps.tiles
    every, layer, column = _room(count), _room(count), _room(count)
    chosen = np.arange(count + _WORD).astype(np.uint32)
    given = _Near(every.low, every.width, foci.kinds, foci.owners, foci.positions)
    _narrow(given, chosen[:count], 0, stamps, 0, every)
    kept, written, top = np.empty(tiles.size, np.int64), 0, 0
    for x in range(tiles.shape[0]):
        in_layer = _choose(every, count, x * _TILE[0], chosen)
        _narrow(every, chosen[:in_layer], x * _TILE[0], stamps, 1, layer)
        for y in range(tiles.shape[1]):
            in_column = -1
            for z in range(tiles.shape[2]):
                tile, start = tiles[x, y, z], z * _TILE[2]
                if tile < 0:
                    continue
                if in_column < 0:
                    in_column = _choose(layer, in_layer, y * _TILE[1], chosen)
                    _narrow(layer, chosen[:in_column], y * _TILE[1], stamps, 2, column)
                own = chosen[: _choose(column, in_column, start, chosen)]
                if out.ndim > 1:
                    _powers(column, own, start, stamps, union, out, tile * _LANES)
                else:
                    earlier = load(out, tile * _LANES, _LANES) if adds else repeat(np.uint32(0), _LANES)
                    totals = add(earlier, _sum(column, own, start, stamps))
                    if highest_lane(totals) < min(threshold, top + 1):
                        continue
                    store(out, written * _LANES, totals)
                    sums, voxels = out[written * _LANES :], stamps.voxels[tile * _LANES :]
                    for lane in range(_LANES):
                        top = max(top, sums[lane] * (voxels[lane] >= 0))
                    kept[written] = tile
                    written += 1
    return kept[:written], top


@kernel
def _room(count: int) -> _Near:
    low, width = np.empty(count + _WORD, np.uint16), np.empty(count + _WORD, np.uint16)
    return _Near(low, width, np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.uint32))


@kernel
def _choose(near: _Near, count: int, start: int, chosen: Chosen) -> int:
    """List the foci that reach the tiles at `start`, and count them. No branch depends on a focus."""
    low, width, found, firsts = near.low, near.width, 0, repeat(np.uint32(0), 8)
    for first in range(0, count, _WORD):
        beyond = subtract(repeat(np.uint16(start), _WORD), load(low, first, _WORD))
        present = ~np.uint64(0) >> np.uint64(max(0, first + _WORD - count))
        bits = at_most(beyond, load(width, first, _WORD)) & present
        for shift in range(0, _WORD, 8):
            byte = (bits >> np.uint64(shift)) & np.uint64(255)
            store(chosen, found, add(firsts, load(_ONES, np.int64(byte) * 8, 8)))
            found, firsts = found + _COUNTS[byte], add(firsts, repeat(np.uint32(8), 8))
    return found


@kernel
def _narrow(near: _Near, chosen: Chosen, start: int, stamps: Stamps, axis: int, out: _Near) -> None:
    """Copy the foci that reach the tiles at `start`, with their ranges along `axis`."""
    (_, _, cells, owners, positions), (new_low, new_width, new_cells, new_owners, new_positions) = near, out
    reaches, size, tile = stamps.reaches[axis], stamps.shape[axis], _TILE[axis]
    for kept in range(len(chosen)):
        focus = chosen[kept]
        cell, position = cells[focus] + start, positions[focus]
        centre, reach = np.int16(position), reaches[np.uint64(cell)]
        new_low[kept], new_width[kept] = centre - reach - tile + 1, 2 * reach + tile - 1
        new_cells[kept] = cell * size + size // 2 - centre
        new_owners[kept], new_positions[kept] = owners[focus], position >> 16


@kernel
def _stamp(values: NDArray[Any], cell: int, plane: int) -> Any:
    """A kernel's values in the tile that starts at this cell of its cube."""
    at, step = 4 * cell, 4 * plane
    first = joined(load(values, at, 32), load(values, at + step, 32))
    return joined(first, joined(load(values, at + 2 * step, 32), load(values, at + 3 * step, 32)))


@kernel
def _sum(near: _Near, chosen: Chosen, start: int, stamps: Stamps) -> Any:
    """A tile's sums. `level` is the current experiment's maximum so far."""
    cells, owners, values, plane = near.cells, near.owners, stamps.values, stamps.shape[1] * stamps.shape[2]
    level = zeros = repeat(values.dtype.type(0), _LANES)
    totals, owner = repeat(np.uint32(0), _LANES), -1
    for first in range(0, len(chosen), stamps.run):
        sums = zeros
        for index in range(first, min(first + stamps.run, len(chosen))):
            focus = chosen[np.uint64(index)]
            old = multiply(level, repeat(values.dtype.type(owners[focus] == owner), _LANES))
            level = maximum(old, _stamp(values, cells[focus] + start, plane))
            sums, owner = add(sums, subtract(level, old)), owners[focus]
        totals = add(totals, sums)
    return totals


@kernel
def _powers(
    near: _Near, chosen: Chosen, start: int, stamps: Stamps, union: bool, out: NDArray[np.float32], at: int
) -> None:
    cells, owners, values, plane = near.cells, near.owners, stamps.values, stamps.shape[1] * stamps.shape[2]
    level = sums = squares = cubes = zeros = repeat(np.float32(0), _LANES)
    for index, focus in enumerate(chosen):
        stamp = _stamp(values, cells[focus] + start, plane)
        level = add(level, stamp) if union else maximum(level, stamp)
        if index + 1 == len(chosen) or owners[chosen[index + 1]] != owners[focus]:
            square = multiply(level, level)
            sums, squares, cubes = add(sums, level), add(squares, square), add(cubes, multiply(square, level))
            level = zeros
    store(out[0], at, sums)
    store(out[1], at, squares)
    store(out[2], at, cubes)
