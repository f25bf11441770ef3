"""Each owner's balls, merged into runs of consecutive voxels."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.groups import Groups
from probdb.arrays.memory import require_memory
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.centres import Centres
from probdb.voxels.geometry.planes import Plane, Planes
from probdb.voxels.jit import kernel
from probdb.voxels.simd import trailing_zeros

_BUFFER = 2**21
_ONE = np.uint64(1)
_ALL = ~np.uint64(0)


class PlaneRuns(NamedTuple):
    """`edges[starts[o]:starts[o + 1]]` are the places at which owner o's runs start and stop, in turn."""

    starts: Ints
    edges: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Runs:
    owners: Groups
    planes: tuple[PlaneRuns, ...]
    nbytes: int  # of this process's own memory


def plane_runs(starts: Ints, edges: NDArray[Any]) -> PlaneRuns:
    """Read-only like those of a file, as numba would otherwise compile each kernel for both kinds."""
    starts.flags.writeable = edges.flags.writeable = False
    return PlaneRuns(starts, edges)


def build_runs(centres: Centres, planes: Planes, deadline: float = math.inf) -> Runs:
    xs, ys, zs = planes.axes
    balls = centres.balls
    sides = np.stack([np.searchsorted(ys, balls[:, 1]), np.searchsorted(zs, balls[:, 2])], axis=1)
    ball_x, bounds = np.ascontiguousarray(balls[:, 0]), np.ascontiguousarray(balls[:, 3])
    per_y, per_z = (1 / step for step in planes.grid.step[1:])

    def build(plane: Plane) -> PlaneRuns:
        counts = np.zeros(len(centres.starts), np.int64)
        bits = np.zeros(plane.size // 64 + 2, np.uint64)
        buffer = np.empty(_BUFFER + plane.size + 1, planes.place_type)
        geometry = xs[plane.step], ys, zs, per_y, per_z, plane.before
        pieces, owner = [], 0
        while owner < len(counts) - 1:
            owner, used = _merge_balls(
                owner, centres.starts, ball_x, bounds, balls, sides, *geometry, bits, counts, buffer
            )
            pieces.append(buffer[:used].copy())
        return plane_runs(counts.cumsum(), pieces[0] if len(pieces) == 1 else np.concatenate(pieces))

    built, size = [], 0
    for runs in in_threads(build, planes, deadline):
        built.append(runs)
        size += runs.starts.nbytes + runs.edges.nbytes
        require_memory(size, "the voxels within the radius", "Use a smaller radius or fewer centres")
    return Runs(centres.owners, tuple(built), size)


@kernel
def _merge_balls(
    first_owner: int,
    starts: Ints,
    ball_x: Floats,
    bounds: Floats,
    balls: Floats,
    sides: Ints,
    x: float,
    ys: Floats,
    zs: Floats,
    per_y: float,
    per_z: float,
    before: NDArray[np.uint32],
    bits: NDArray[np.uint64],
    counts: Ints,
    edges: NDArray[Any],
) -> tuple[int, int]:
    """Write owners' edges in one plane until the buffer is full. Gives the next owner and the edges used."""

    def square(value: float) -> float:
        return value * value

    def span(axis: Floats, per_mm: float, centre: float, side: int, rest: float, bound: float) -> Any:
        # The root gives a guess. What decides is the sum that SQL would round, which only grows on
        # either side of the centre.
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
    for owner in range(first_owner, len(starts) - 1):
        if used > _BUFFER:
            return owner, used
        touched = False
        for ball in range(np.uint64(starts[owner]), np.uint64(starts[owner + 1])):
            dx2, bound = square(x - ball_x[ball]), bounds[ball]
            if dx2 > bound:
                continue
            touched = True
            y, z = balls[ball, 1], balls[ball, 2]
            farthest_y = max(square(ys[0] - y), square(ys[-1] - y))
            if dx2 + farthest_y + max(square(zs[0] - z), square(zs[-1] - z)) <= bound:
                fill(before[0, 0], before[-1, -1])
                break
            first_row, last_row = span(ys, per_y, y, sides[ball, 0], dx2, bound)
            for row in range(first_row, last_row):
                low, high = span(zs, per_z, z, sides[ball, 1], dx2 + square(ys[row] - y), bound)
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
            counts[owner + 1] = used - used_before
    return len(starts) - 1, used
