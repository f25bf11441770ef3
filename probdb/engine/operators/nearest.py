"""The least distance between each of some sets of points and each of some others."""

from math import isqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups, group, in_groups, reals
from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.rows import within_memory
from probdb.engine.runner import Runner
from probdb.plan.nodes import NearestJoin
from probdb.voxels.geometry.centres import squared_bounds
from probdb.voxels.jit import kernel

_TESTS_PER_TASK = 2**22
_HINT = "Put a bound on the distance, or ask for fewer sets of points"
# A byte's bits, each followed by two 0s, so that three coordinates interleave into Morton's order.
_SPACED = np.array([int(f"{byte:b}", 8) for byte in range(256)])


class _Sets(NamedTuple):
    """Set i has `points[starts[i]:starts[i + 1]]`."""

    names: Groups
    starts: Ints
    points: Floats


class _Boxes(NamedTuple):
    """Box i bounds the items from `starts[i]` to `starts[i + 1]`."""

    starts: Ints
    lows: Floats
    highs: Floats


def nearest(node: NearestJoin, runner: Runner) -> pa.Table:
    centres, points = runner.fetch(node.spheres.centres), runner.fetch(node.points)
    at = node.spheres.keys
    groups = _sets(centres.columns[:at], centres.columns[at : at + 3])
    keys = _sets(points.columns[3:], points.columns[:3])
    if not (len(centres) and len(points)):
        none = np.zeros(0, np.int64)
        return result_table([*groups.names.columns(none), *keys.names.columns(none), from_numpy(none + 0.0)])
    (bound,) = squared_bounds(reals(centres.column(at + 3)[:1]), node.spheres.closed)
    if bound == np.inf:
        require_memory(8 * len(node.types) * groups.names.count * keys.names.count, "the distances", _HINT)
    # Bounding boxes save more work on large sets, so the side with the larger sets gets them.
    is_swapped = len(centres) * keys.names.count > len(points) * groups.names.count
    asking, boxed = (keys, groups) if is_swapped else (groups, keys)
    sorted_points, blocks, wholes = _in_boxes(boxed)

    def search(some: range) -> pa.Table:
        squares = np.empty((len(some), boxed.names.count))
        starts = asking.starts[some.start : some.stop + 1]
        _least_squares(starts, asking.points, sorted_points, blocks, wholes, bound, squares)
        one, other = np.nonzero(~(squares > bound))
        sides = [asking.names.columns(one + some.start), boxed.names.columns(other)]
        first, second = sides[::-1] if is_swapped else sides
        return result_table([*first, *second, from_numpy(np.sqrt(squares[one, other]))])

    tests = len(asking.points) * (boxed.names.count + isqrt(len(boxed.points))) // asking.names.count
    tasks = chunks(asking.names.count, 1 + _TESTS_PER_TASK // tests)
    return within_memory(in_threads(search, tasks, runner.deadline), "the distances", _HINT)


def _sets(names: list[pa.ChunkedArray], xyz: list[pa.ChunkedArray]) -> _Sets:
    groups, numbers = group(names, len(xyz[0]))
    order, starts = in_groups(numbers, groups.count)
    return _Sets(groups, starts, np.stack(list(map(reals, xyz)), axis=1).take(order, axis=0))


def _in_boxes(sets: _Sets) -> tuple[Floats, _Boxes, _Boxes]:
    """Cut each set of n points into √n blocks of neighbours. Return the points and both kinds of box."""
    sizes = np.diff(sets.starts)
    group = np.arange(len(sizes)).repeat(sizes)
    tame = np.nan_to_num(sets.points).clip(-1e300, 1e300)
    cells = ((tame - tame.min(axis=0)) / (np.ptp(tame) or 1) * 255).astype(np.int64)
    points = sets.points.take(np.argsort(group * 2**24 + _SPACED[cells] @ [4, 2, 1]), axis=0)
    place = np.arange(len(points)) - sets.starts[group]
    firsts = np.flatnonzero(place % np.sqrt(sizes).astype(np.int64)[group] == 0)
    blocks = _boxes(firsts, points, points)
    return points, blocks, _boxes(np.searchsorted(firsts, sets.starts[:-1]), blocks.lows, blocks.highs)


def _boxes(firsts: Ints, lows: Floats, highs: Floats) -> _Boxes:
    starts = np.append(firsts, len(lows))
    return _Boxes(starts, np.fmin.reduceat(lows, firsts), np.fmax.reduceat(highs, firsts))


@kernel
def _least_squares(
    starts: Ints,
    asking: Floats,
    points: Floats,
    in_blocks: _Boxes,
    in_sets: _Boxes,
    bound: float,
    squares: Floats,
) -> None:
    """The nearest box is opened first, and the others only if they could still hold a nearer point.

    A box's squared distance is summed as a point's is, so rounding never lifts it above theirs.
    As in SQL, the least is NaN only if all are.
    """
    (block_starts, block_lows, block_highs), (set_starts, set_lows, set_highs) = in_blocks, in_sets
    to_set = np.empty(np.diff(starts).max())
    to_block = np.empty(np.diff(set_starts).max())

    def to_box(point: int, lows: Floats, highs: Floats, box: int) -> float:
        total = 0.0
        for axis in range(3):
            at = asking[np.uint64(point), axis]
            gap = max(lows[np.uint64(box), axis] - at, at - highs[np.uint64(box), axis], 0.0)
            total += gap * gap
        return total

    for row in range(len(starts) - 1):
        first, count = starts[row], starts[row + 1] - starts[row]
        for column in range(len(set_starts) - 1):
            first_block, blocks = set_starts[column], set_starts[column + 1] - set_starts[column]
            best, is_opened, lead, least = np.nan, False, 0, np.inf
            for place in range(count):
                to_set[place] = square = to_box(first + place, set_lows, set_highs, column)
                lead, least = (place, square) if square < least else (lead, least)
            for turn in range(-1, count):
                place = lead if turn < 0 else turn
                if turn == lead or to_set[place] >= best or to_set[place] > bound:
                    continue
                point, lead_block, least, is_opened = first + place, 0, np.inf, True
                x, y, z = asking[point, 0], asking[point, 1], asking[point, 2]
                for block in range(blocks):
                    to_block[block] = square = to_box(point, block_lows, block_highs, first_block + block)
                    lead_block, least = (block, square) if square < least else (lead_block, least)
                for block_turn in range(-1, blocks):
                    block = lead_block if block_turn < 0 else block_turn
                    if block_turn == lead_block or to_block[block] >= best:
                        continue
                    start, stop = block_starts[first_block + block], block_starts[first_block + block + 1]
                    for other in range(np.uint64(start), np.uint64(stop)):
                        a, b, c = x - points[other, 0], y - points[other, 1], z - points[other, 2]
                        square = a * a + b * b + c * c
                        best = square if (square < best) | (best != best) else best
            squares[row, column] = best if is_opened else np.inf
