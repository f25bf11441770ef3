"""Each group's spheres, merged into runs of consecutive voxels."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.groups import Groups
from probdb.arrays.memory import recall, remember, require_memory
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.centres import Centres
from probdb.voxels.geometry.mask import Mask, Plane
from probdb.voxels.jit import kernel
from probdb.voxels.simd import trailing_zeros

_BUFFER = 2**21
_FEW_SPHERES = 0.2  # Below this share, building just the needed ones is quicker than building all to keep.
_ONE = np.uint64(1)
_ALL = ~np.uint64(0)


class PlaneRuns(NamedTuple):
    """`edges[starts[g]:starts[g + 1]]` are the places at which group g's runs start and stop, in turn."""

    starts: Ints
    edges: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Runs:
    groups: Groups
    planes: tuple[PlaneRuns, ...]
    nbytes: int  # of this process's own memory


def plane_runs(starts: Ints, edges: NDArray[Any]) -> PlaneRuns:
    """Make the arrays read-only, as those from a file are, so that numba compiles each kernel only once."""
    starts.flags.writeable = edges.flags.writeable = False
    return PlaneRuns(starts, edges)


def runs_of(centres: Centres, mask: Mask, key: Hashable, needed: Ints | None, deadline: float) -> Runs:
    """Build the runs, or recall them under `key`. Groups that are not `needed` may be left without runs."""
    known: Runs | None = recall(key)
    if known:
        return replace(known, groups=centres.groups)
    if needed is not None:
        wanted = np.bincount(needed, minlength=centres.groups.count + 1).astype(bool)
        spheres = wanted.repeat(np.diff(centres.starts))
        if np.count_nonzero(spheres) < _FEW_SPHERES * len(spheres):
            return build_runs(centres.only(spheres), mask, deadline)
    return remember(key, build_runs(centres, mask, deadline))


def build_runs(centres: Centres, mask: Mask, deadline: float = math.inf) -> Runs:
    xs, ys, zs = mask.axes
    spheres = centres.spheres
    sides = np.stack([np.searchsorted(ys, spheres[:, 1]), np.searchsorted(zs, spheres[:, 2])], axis=1)
    sphere_x, bounds = np.ascontiguousarray(spheres[:, 0]), np.ascontiguousarray(spheres[:, 3])
    placed = centres.starts, sphere_x, bounds, spheres, sides
    per_y, per_z = (1 / step for step in mask.grid.step[1:])

    def build(plane: Plane) -> PlaneRuns:
        counts = np.zeros(len(centres.starts), np.int64)
        buffer = np.empty(_BUFFER + plane.size + 1, mask.place_type)
        geometry = xs[plane.step], ys, zs, per_y, per_z, plane.before
        pieces, group = [], 0
        while group < len(counts) - 1:
            group, used = _merge_spheres(group, placed, geometry, counts, buffer)
            pieces.append(buffer[:used].copy())
        return plane_runs(counts.cumsum(), pieces[0] if len(pieces) == 1 else np.concatenate(pieces))

    built, size = [], 0
    for runs in in_threads(build, mask.planes, deadline):
        built.append(runs)
        size += runs.starts.nbytes + runs.edges.nbytes
        require_memory(size, "the voxels within the radius", "Use a smaller radius or fewer centres")
    return Runs(centres.groups, tuple(built), size)


@kernel
def _merge_spheres(
    first_group: int, centres: tuple[Any, ...], plane: tuple[Any, ...], counts: Ints, edges: NDArray[Any]
) -> tuple[int, int]:
    """Write groups' edges in one plane until the buffer is full. Return the next group and the edges used.

    A group's voxels are marked in `bits`, and its edges are then the places where the bits change.
    """
    starts, sphere_x, bounds, spheres, sides = centres
    x, ys, zs, per_y, per_z, before = plane
    bits = np.zeros(before[-1, -1] // 64 + 2, np.uint64)

    def square(value: float) -> float:
        return value * value

    def span(axis: Floats, per_mm: float, centre: float, side: int, rest: float, bound: float) -> Any:
        # The voxels of one axis that are in the sphere. The square root gives a guess, which is then
        # corrected with the very sum that SQL computes, so that both agree to the last bit.
        reach, middle = math.sqrt(bound - rest), centre - axis[0]
        low_guess, high_guess = (middle - reach) * per_mm + 1, (middle + reach) * per_mm + 1
        low = int(min(low_guess, side)) if low_guess > 0 else 0
        high = int(min(high_guess, len(axis))) if high_guess > side else side
        while low < side and rest + square(axis[np.uint64(low)] - centre) > bound:
            low += 1
        while low > 0 and rest + square(axis[np.uint64(low - 1)] - centre) <= bound:
            low -= 1
        while high > side and rest + square(axis[np.uint64(high - 1)] - centre) > bound:
            high -= 1
        while high < len(axis) and rest + square(axis[np.uint64(high)] - centre) <= bound:
            high += 1
        return np.uint64(low), np.uint64(high)

    def fill(start: Any, stop: Any) -> None:
        word, last = np.uint64(start >> 6), np.uint64(stop >> 6)
        ones = _ALL << np.uint64(start & 63)
        while word < last:
            bits[word] |= ones
            word, ones = word + _ONE, _ALL
        bits[word] |= ones & ~(_ALL << np.uint64(stop & 63))

    used = 0
    for group in range(first_group, len(starts) - 1):
        if used > _BUFFER:
            return group, used
        touched = False
        for sphere in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            dx2, bound = square(x - sphere_x[sphere]), bounds[sphere]
            if dx2 > bound:
                continue
            touched = True
            y, z = spheres[sphere, 1], spheres[sphere, 2]
            farthest_y = max(square(ys[0] - y), square(ys[-1] - y))
            if dx2 + farthest_y + max(square(zs[0] - z), square(zs[-1] - z)) <= bound:
                fill(before[0, 0], before[-1, -1])
                break
            first_row, last_row = span(ys, per_y, y, sides[sphere, 0], dx2, bound)
            for row in range(first_row, last_row):
                low, high = span(zs, per_z, z, sides[sphere, 1], dx2 + square(ys[row] - y), bound)
                fill(before[row, low], before[row, high])
        if touched:
            used_before, carry = used, np.uint64(0)
            for word in range(len(bits)):
                inside = bits[word]
                changes = inside ^ (inside << _ONE | carry)
                bits[word], carry = 0, inside >> np.uint64(63)
                while changes:
                    edges[np.uint64(used)] = word * 64 + np.int64(trailing_zeros(changes))
                    used += 1
                    changes &= changes - _ONE
            counts[group + 1] = used - used_before
    return len(starts) - 1, used
