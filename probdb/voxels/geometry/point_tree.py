"""Finds, for each of many points, another point nearby whose labels compare with its own in a given way.

The other points are sorted along Morton's space-filling curve, so that neighbours in the order are mostly
neighbours in space. Runs of them are the leaves of a binary tree, and each node has the bounding box of its
points. Labels are further dimensions of the box, so a search also skips the nodes whose labels can't match.
"""

import math
from collections.abc import Sequence

import numpy as np

from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Flags, Floats, Ints
from probdb.voxels.jit import kernel

ANY, NEAREST, EVERY = range(3)  # which of a point's matches are wanted

_LEAF = 16  # points
_POINTS_PER_TASK = 4000
_BITS = 10  # of the curve, per axis
# A number's bits, each followed by two 0s, so that three coordinates interleave.
_SPACED = np.array([int(f"{number:b}", 8) for number in range(2**_BITS)])


def search(
    points: Floats,
    others: Floats,
    signs: Sequence[str],
    limits: Floats,
    beyond: float,
    wanted: int,
    deadline: float = math.inf,
) -> tuple[Ints, Ints, Floats]:
    """For each match that is wanted: the numbers of the point and of the other, and their squared distance.

    A row of `points` or `others` has x, y, z and one label per sign. In a match, `other sign own` holds for
    each label, and the squared distance is over `beyond` and at most the point's limit. A limit of NaN is no
    limit: it admits even a distance of NaN, which counts as the greatest, as in SQL.
    """
    if not (len(points) and len(others)):
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    own_places, places = _on_curve(points, others, signs)
    order, own_order = np.argsort(places), np.argsort(own_places)
    points, others, limits = points.take(own_order, axis=0), others.take(order, axis=0), limits[own_order]
    homes = np.searchsorted(places[order[_LEAF::_LEAF]], own_places[own_order], side="right")
    lows, highs = _boxes(others)
    outcomes = [
        ("<" in sign or sign == "!=", sign in ("==", "<=", ">="), ">" in sign or sign == "!=")
        for sign in signs
    ]
    allowed = np.array(outcomes, bool).reshape(-1, 3)

    def work(task: range) -> Floats:
        some = slice(task.start, task.stop)
        found = _search(points[some], homes[some], limits[some], others, lows, highs, allowed, beyond, wanted)
        found[:, 0] += task.start
        return found

    pieces = []
    for piece in in_threads(work, chunks(len(points), _POINTS_PER_TASK), deadline):
        pieces.append(piece)
        require_memory(3 * sum(each.nbytes for each in pieces), "the pairs of points", "Narrow the question")
    rows, matches, squares = np.concatenate(pieces).T
    return own_order[rows.astype(np.int64)], order[matches.astype(np.int64)], squares


def _on_curve(points: Floats, others: Floats, signs: Sequence[str]) -> list[Ints]:
    """Each point's place on the curve. If a label must be equal, each value has a stretch of its own."""
    sample = np.nan_to_num(others[:: 1 + len(others) // 1000, :3]).clip(-1e100, 1e100)
    low, high = np.percentile(sample, [1, 99], axis=0)  # so that a few stray points don't coarsen the cells
    scale = 2**_BITS / (np.max(high - low) or 1)
    places = []
    for rows in (points, others):
        place = np.zeros(len(rows), np.int64)
        for axis in range(3):
            with np.errstate(all="ignore"):
                cells = np.fmin(np.fmax((rows[:, axis] - low[axis]) * scale, 0), 2**_BITS - 1)
            place += _SPACED[cells.astype(np.int64)] << axis
        if "==" in signs:
            place += rows[:, 3 + signs.index("==")].astype(np.int64) << 3 * _BITS
        places.append(place)
    return places


@kernel
def _boxes(points: Floats) -> tuple[Floats, Floats]:
    """The tree as a heap: node n has the children 2n and 2n + 1, and the second half are the leaves."""
    leaves = 1
    while leaves * _LEAF < len(points):
        leaves *= 2
    lows = np.full((2 * leaves, points.shape[1]), np.inf)
    highs = np.full((2 * leaves, points.shape[1]), -np.inf)
    for row in range(len(points)):
        node = leaves + row // _LEAF
        for axis in range(points.shape[1]):
            lows[node, axis] = np.fmin(lows[node, axis], points[row, axis])
            highs[node, axis] = np.fmax(highs[node, axis], points[row, axis])
    for node in range(leaves - 1, 0, -1):
        for axis in range(points.shape[1]):
            lows[node, axis] = min(lows[2 * node, axis], lows[2 * node + 1, axis])
            highs[node, axis] = max(highs[2 * node, axis], highs[2 * node + 1, axis])
    return lows, highs


@kernel
def _search(
    points: Floats,
    homes: Ints,
    limits: Floats,
    others: Floats,
    lows: Floats,
    highs: Floats,
    allowed: Flags,
    beyond: float,
    wanted: int,
) -> Floats:
    """A search starts in the point's `home` leaf, where most end, and widens level by level.

    `allowed` says for each label whether the other's may be less, equal and greater. The squared distance to
    a box is summed as that to a point is, so rounding never lifts it above that of a point inside.
    """
    leaves, stack = len(lows) // 2, np.empty(64, np.int64)
    listed = [0.0][:0]  # the row, the other and the square of each match
    for row in range(len(points)):
        best, least = -1, np.nan
        x, y, z, limit = points[row, 0], points[row, 1], points[row, 2], limits[row]
        is_nowhere, is_unlimited = np.isnan(x) or np.isnan(y) or np.isnan(z), np.isnan(limit)
        stack[0] = reached = leaves + homes[row]
        size = 0 if is_nowhere and not is_unlimited else 1
        while size:
            size -= 1
            node, square = stack[size], 0.0
            for axis in range(3):
                at, low, high = points[row, axis], lows[node, axis], highs[node, axis]
                gap = low - at if at < low else at - high if at > high else 0.0
                square += gap * gap
            is_open = not (square > limit or square >= least)
            for label in range(len(allowed)):
                at, low, high = points[row, 3 + label], lows[node, 3 + label], highs[node, 3 + label]
                less, equal, greater = allowed[label, 0], allowed[label, 1], allowed[label, 2]
                is_open &= (
                    (less & (low < at)) | (equal & (low <= at) & (at <= high)) | (greater & (high > at))
                )
            if is_open and node < leaves:
                stack[size], stack[size + 1] = 2 * node, 2 * node + 1
                size += 2
            elif is_open:
                first = (node - leaves) * _LEAF
                for other in range(first, min(first + _LEAF, len(others))):
                    a, b, c = x - others[other, 0], y - others[other, 1], z - others[other, 2]
                    square = a * a + b * b + c * c
                    if not (beyond < square <= limit or is_unlimited):
                        continue
                    matches = square < least or np.isnan(least)
                    for label in range(len(allowed)):
                        at, own = others[other, 3 + label], points[row, 3 + label]
                        matches &= allowed[label, (at >= own) + (at > own)]
                    if matches and wanted == EVERY:
                        listed.extend((float(row), float(other), square))
                    elif matches:
                        best, least = other, square
                if best >= 0 and (is_nowhere or wanted == ANY):
                    break
            if not size and reached > 1:
                stack[0], size, reached = reached ^ 1, 1, reached // 2
        if best >= 0:
            listed.extend((float(row), float(best), least))
    return np.array(listed).reshape(-1, 3)
