"""Whole maps of many experiments whose foci lie at voxel centres, quickly enough for permutations.

The volume is stored in bricks of 2 × 4 × 4 voxels, each of which is one aligned vector. A kernel is cut into
bricks once for each place that its centre can have within a brick, so a focus takes about 90 vector steps.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, highest_lane, load, maximum, multiply, repeat, store, subtract
from probdb.voxels.weighted.activation import Experiment, Shape, profile

LANES = 32
_SCANNED = 256
_BRICK = np.array([2, 4, 4])
SLAB_VOXELS = 130_000  # their sums and levels fit in a core's own cache


class Foci(NamedTuple):
    """For each focus: its position in the volume, its experiment's number, and its kernel's number."""

    positions: Ints
    owners: Ints
    kinds: Ints


class _Stamps(NamedTuple):
    """`first[kind · LANES + lane, margin + step]` is the first brick `step` or more planes from the focus."""

    bricks: NDArray[Any]
    offsets: Ints  # from the brick of the focus, in the volume
    first: NDArray[np.uint64]
    top: int  # the highest value of any brick
    plane: int  # the length of a plane of bricks in the volume


class _Room(NamedTuple):
    """Where a slab of `thickness` planes is summed, with a spare plane on either side.

    `levels` holds the current experiment's maximum plus `floor[0]`. The next experiment's floor is higher by
    the top of the stamps. That hides the earlier values without the cost of clearing them. `sums` are as
    narrow as the levels, which is quicker. Where wider `totals` are needed, the sums move there whenever the
    floor starts again, so they can't overflow. Otherwise the two are one array.
    """

    sums: NDArray[Any]
    totals: NDArray[Any]
    levels: NDArray[Any]
    floor: Ints
    thickness: int


class Stamper:
    """`kinds` has each experiment's kernel. With `beyond`, foci may also lie outside the mask's box."""

    def __init__(self, experiments: Sequence[Experiment], mask: Mask, *, beyond: bool = False) -> None:
        numbers = {shape: kind for kind, shape in enumerate(dict.fromkeys(one.shape for one in experiments))}
        self.kinds = np.array([numbers[one.shape] for one in experiments])
        cut = [_cut(shape, mask) for shape in numbers]
        self._mask, self._reach = mask, np.max([reach for reach, _, _, _ in cut], axis=0)
        margin = -(-int(self._reach[0]) // 2)
        self._before = np.array([2 * margin + 2, *(self._reach[1:] * beyond)])
        self._extent = -(-(self._before + mask.box.numbers.shape + self._reach) // _BRICK)
        self._strides = LANES * np.array([self._extent[1] * self._extent[2], self._extent[2], 1])
        self._planes = margin + 1, margin + 1 - (-len(mask.box.numbers) // 2)
        self.size = int((self._extent[0] + margin + 1) * self._strides[0])
        self.positions = _positions(mask, tuple(self._before), tuple(self._strides))

        lanes = np.concatenate([kind * LANES + own for kind, (_, own, _, _) in enumerate(cut)])
        steps, bricks = (np.concatenate([part[index] for part in cut]) for index in (2, 3))
        wide = 2 * margin + 2
        edges = np.arange(len(cut) * LANES * wide).reshape(-1, wide)
        first = np.searchsorted(lanes * wide + steps[:, 0] + margin, edges).astype(np.uint64)
        self.top = int(bricks.max(initial=0))
        values = _aligned(bricks.size, np.uint16 if 16 * self.top < 2**16 else np.uint32)
        values[:] = bricks.ravel()
        self._stamps = _Stamps(values, steps @ self._strides, first, self.top, int(self._strides[0]))
        # For each experiment: the sum of the values of one focus.
        self.masses = np.array([own.sum() / LANES for _, _, _, own in cut])[self.kinds]

    def positions_of(self, points: Floats) -> Ints:
        """The nearest voxel of each point (mm), or −1 where no kernel reaches the mask's box from there."""
        grid, box = self._mask.grid, self._mask.box
        steps = grid.steps(np.clip(points, -1e6, 1e6)) - grid.steps(box.corner)
        near = ((steps >= -self._reach) & (steps < self._reach + box.numbers.shape)).all(axis=1)
        return np.where(near, _position(steps + self._before, self._strides), -1)

    def volumes(self, draws: Iterable[Foci], sum_type: Any) -> Iterator[NDArray[Any]]:
        """For each draw, the sum over its experiments of the maximum of their kernels, in bins.

        It is one array that is filled anew, and it is right at `positions` only.
        """
        total, room = np.zeros(self.size, sum_type), self._room(sum_type)
        for foci in draws:
            _volume(foci, self._stamps, self._planes, room, total)
            yield total

    def summits(
        self, draws: Iterable[Foci], sum_type: Any, threshold: int
    ) -> Iterator[tuple[Ints, Floats, int]]:
        """Of the same maps: the voxels from `threshold` up, in order; their bins; and the top bin."""
        room = self._room(sum_type)
        return (_summits(foci, self._stamps, self._planes, room, self._numbers, threshold) for foci in draws)

    @cached_property
    def _numbers(self) -> NDArray[np.int32]:
        numbers = np.full(self.size, -1, np.int32)
        numbers[self.positions] = self._mask.numbers
        return numbers

    def _room(self, sum_type: Any) -> _Room:
        thickness = max(1, SLAB_VOXELS // self._stamps.plane)
        size = (thickness + 2) * self._stamps.plane
        sums, levels = (_aligned(size, self._stamps.bricks.dtype) for _ in range(2))
        totals = _aligned(size, sum_type) if np.dtype(sum_type).itemsize > sums.itemsize else sums
        return _Room(sums, totals, levels, np.zeros(1, np.int64), thickness)

    def powers(self, foci: Foci, union: bool) -> Floats:
        """The sums over the experiments of their bins, and of the squares and cubes, as three maps."""
        sums = _aligned(3 * self.size, np.float32)
        stamps = self._stamps._replace(bricks=self._stamps.bricks.astype(np.float32))
        _add_powers(foci, stamps, self._planes, union, _aligned(self.size, np.float32), sums)
        return np.take(sums.reshape(3, -1), self.positions, axis=1).astype(np.float64)


def _aligned(size: int, dtype: Any) -> NDArray[Any]:
    """Zeros that start at a cache line."""
    room = np.zeros(size + 64, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]


def _position(steps: Ints, strides: Any) -> Ints:
    bricks, within = np.divmod(steps, _BRICK)
    return np.asarray(bricks @ strides + within @ [16, 4, 1])


@lru_cache(maxsize=8)
def _positions(mask: Mask, before: tuple[int, ...], strides: tuple[int, ...]) -> Ints:
    """A position is a sum of one part for each axis."""
    x, y, z = (
        _position(np.outer(np.arange(size) + start, axis), strides)
        for size, start, axis in zip(mask.box.numbers.shape, before, np.eye(3, dtype=np.int64), strict=True)
    )
    return np.asarray((x[:, None, None] + y[:, None] + z)[mask.box.numbers >= 0])


@lru_cache(maxsize=64)
def _cut(shape: Shape, mask: Mask) -> tuple[Ints, Ints, Ints, NDArray[np.uint32]]:
    """A kernel's reach in voxels and, for each of its bricks, the focus's lane, the steps and the values."""
    cube = profile(shape, mask).astype(np.uint32)
    reach = np.array(cube.shape) // 2
    around = -(-reach // _BRICK)
    counts = 2 * around + 1
    padded = np.pad(cube, np.column_stack([around * _BRICK - reach + _BRICK - 1] * 2))
    windows = sliding_window_view(padded, tuple(counts * _BRICK))[::-1, ::-1, ::-1]  # one for each lane
    split = windows.reshape(LANES, *np.column_stack([counts, _BRICK]).ravel())
    bricks = split.transpose(0, 1, 3, 5, 2, 4, 6).reshape(LANES, -1, LANES)
    lanes, kept = np.nonzero(bricks.any(axis=2))
    return reach, lanes, np.column_stack(np.unravel_index(kept, counts)) - around, bricks[lanes, kept]


@kernel
def _volume(foci: Foci, stamps: _Stamps, planes: tuple[int, int], room: _Room, total: NDArray[Any]) -> None:
    own_planes = foci.positions // stamps.plane
    for slab in range(planes[0], planes[1], room.thickness):
        sums = _slab(foci, own_planes, stamps, slab, min(slab + room.thickness, planes[1]), room)
        target = total[slab * stamps.plane :]
        for index in range(len(sums)):
            target[index] = sums[index]


@kernel
def _summits(
    foci: Foci,
    stamps: _Stamps,
    planes: tuple[int, int],
    room: _Room,
    numbers: NDArray[np.int32],
    threshold: int,
) -> tuple[Ints, Floats, int]:
    """Each slab is searched while it is in the cache."""
    own_planes, found, count, top = foci.positions // stamps.plane, np.empty(1024, np.int64), 0, 0
    for slab in range(planes[0], planes[1], room.thickness):
        sums = _slab(foci, own_planes, stamps, slab, min(slab + room.thickness, planes[1]), room)
        for start in range(0, len(sums), _SCANNED):
            if _highest(sums[start : start + _SCANNED]) < min(threshold, top + 1):
                continue
            if count + _SCANNED > len(found):
                found = np.concatenate((found, found))
            for brick in range(start, min(start + _SCANNED, len(sums)), LANES):
                if _highest(sums[brick : brick + LANES]) < min(threshold, top + 1):
                    continue
                for at in range(brick, brick + LANES):
                    value, voxel = np.int64(sums[at]), np.int64(numbers[slab * stamps.plane + at])
                    top = max(top, int(value * (voxel >= 0)))
                    found[count] = voxel << 32 | value
                    count += int((voxel >= 0) & (value >= threshold))
    ordered = np.sort(found[:count])
    return ordered >> 32, (ordered & 0xFFFFFFFF).astype(np.float64), top


@kernel
def _highest(values: NDArray[Any]) -> int:
    """Their number is a multiple of LANES."""
    highest = load(values, 0, LANES)
    for at in range(LANES, len(values), LANES):
        highest = maximum(highest, load(values, at, LANES))
    return int(highest_lane(highest))


@kernel
def _slab(foci: Foci, own_planes: Ints, stamps: _Stamps, slab: int, end: int, room: _Room) -> NDArray[Any]:
    """The sums of the planes from `slab` to `end`. `own_planes` has the plane of each focus."""
    (positions, owners, kinds), (bricks, offsets, first_bricks, top, plane) = foci, stamps
    sums, levels, margin = room.sums, room.levels, first_bricks.shape[1] // 2 - 1
    highest_floor = (1 << 8 * levels.itemsize) - 1 - top  # with np.iinfo, loading this would import SciPy
    near, count = np.empty(len(positions) + 1, np.int64), 0
    for focus in range(len(positions)):
        near[count] = focus
        count += (own_planes[focus] >= slab - margin) & (own_planes[focus] < end + margin)
    owner, floor, inner = -1, room.floor[0], room.totals[plane : (end - slab + 1) * plane]
    inner[:] = 0
    for focus in near[:count]:
        if owners[focus] != owner:
            owner, floor = owners[focus], floor + top
        if floor > highest_floor:
            _carry(room)
            levels[:] = 0
            floor = 0
        lane, shift = positions[focus] & (LANES - 1), margin - own_planes[focus]
        centre, row = positions[focus] - lane - (slab - 1) * plane, kinds[focus] * LANES + lane
        first, stop = max(slab + shift, 0), min(end + shift, 2 * margin + 1)
        floors = repeat(levels.dtype.type(floor), LANES)
        for brick in range(first_bricks[row, first], first_bricks[row, stop]):
            at = centre + offsets[brick]
            old = maximum(load(levels, at, LANES), floors)
            new = maximum(old, add(floors, load(bricks, np.int64(brick) * LANES, LANES)))
            store(sums, at, add(load(sums, at, LANES), subtract(new, old)))
            store(levels, at, new)
    room.floor[0] = floor
    _carry(room)
    return inner


@kernel
def _carry(room: _Room) -> None:
    sums, totals = room.sums, room.totals
    if totals.itemsize > sums.itemsize:
        for index in range(len(sums)):
            totals[index] += sums[index]
        sums[:] = 0


@kernel
def _add_powers(
    foci: Foci,
    stamps: _Stamps,
    planes: tuple[int, int],
    union: bool,
    levels: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    """An experiment's bricks are stamped, and then each is added and cleared, so that none counts twice."""
    (positions, owners, kinds), (bricks, offsets, first_bricks, _, plane) = foci, stamps
    margin, size, zeros = first_bricks.shape[1] // 2 - 1, len(levels), repeat(np.float32(0), LANES)
    is_listed, listed, count = np.zeros(size // LANES, np.uint8), np.empty(size // LANES + 1, np.int64), 0
    for focus in range(len(positions)):
        lane, shift = positions[focus] & (LANES - 1), margin - positions[focus] // plane
        centre, row = positions[focus] - lane, kinds[focus] * LANES + lane
        first, stop = max(planes[0] + shift, 0), min(planes[1] + shift, 2 * margin + 1)
        if first < stop:
            for brick in range(first_bricks[row, first], first_bricks[row, stop]):
                at = centre + offsets[brick]
                old, new = load(levels, at, LANES), load(bricks, np.int64(brick) * LANES, LANES)
                store(levels, at, add(old, new) if union else maximum(old, new))
                listed[count] = at
                count += 1 - is_listed[at // LANES]
                is_listed[at // LANES] = 1
        if focus + 1 < len(positions) and owners[focus + 1] == owners[focus]:
            continue
        for at in listed[:count]:
            level = power = load(levels, at, LANES)
            for place in range(at, at + 3 * size, size):
                store(sums, place, add(load(sums, place, LANES), power))
                power = multiply(power, level)
            store(levels, at, zeros)
            is_listed[at // LANES] = 0
        count = 0
