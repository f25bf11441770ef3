"""Real values as lanes of integers, whose sums are exact in any order, and lanes packed side by side."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from probdb.arrays.types import Floats, Ints

# A row of a block fills a cache line at most. Only small whole numbers, such as counts, fit the narrow lanes.
_WIDE, _NARROW = 8, 32
_WIDTHS = {np.int64: (1, 2, 4, _WIDE), np.int16: (_WIDE, _NARROW)}
_FULL_BLOCK = 2.0  # what all lanes together add to the cost of a row
_TOLERANCE = 2.0**-33
_SUM_BITS = 62
_GAUGE_BITS = 24
_LEAST_EXPONENT = -1074


class Coefficients(NamedTuple):
    """The terms of one map: each value counts wherever its row's neighbourhoods hold, to this power."""

    rows: Ints
    values: Floats
    power: int = 1


class Lane(NamedTuple):
    """Adds `unit` times a sum of `counts` to a map."""

    map: int
    unit: float
    rows: Ints
    counts: Ints


class Blocks(NamedTuple):
    """Blocks of equally many lanes. Block b has `rows[starts[b]:starts[b + 1]]`, and those of `counts`."""

    starts: Ints
    rows: Ints
    counts: Ints  # [row, lane]
    totals: Ints  # [block, lane]
    maps: Ints  # [block, lane]; -1 for a lane that only fills the block
    units: Floats  # [block, lane]


def pack(vectors: Sequence[Coefficients], row_count: int) -> list[Blocks]:
    narrow, by_depth = list[Lane](), dict[int, list[Lane]]()
    for index, (rows, values, _) in enumerate(vectors):
        if len(vectors) >= _WIDE and np.abs(values).sum() < 2**15 and (values == np.trunc(values)).all():
            narrow.append(Lane(index, 1.0, rows, values.astype(np.int64)))
        else:
            for depth, lane in enumerate(_split(index, rows, values)):
                by_depth.setdefault(depth, []).append(lane)
    # Lanes with the same rows, such as the several sums over one stratum, become neighbours.
    wide = [lane for lanes in by_depth.values() for lane in sorted(lanes, key=lambda lane: lane.rows.min())]
    alike: dict[tuple[type, int], list[list[Lane]]] = {}
    for (kind, widths), lanes in zip(_WIDTHS.items(), (wide, narrow), strict=True):
        for block in _neighbours(lanes, row_count, widths[-1]):
            alike.setdefault((kind, min(width for width in widths if width >= len(block))), []).append(block)
    return [_blocks(blocks, kind, width, row_count) for (kind, width), blocks in alike.items()]


def _split(index: int, rows: Ints, values: Floats) -> Iterator[Lane]:
    """Each lane takes the leading bits of what is left of the values.

    Where they all have one sign, a value is done once the rest is a negligible share of it. Whole
    numbers, and values that may cancel, are taken to their last bit.
    """
    if not np.isfinite(values).all():
        for unit, where in (
            (math.inf, values == np.inf),
            (-math.inf, values == -np.inf),
            (math.nan, np.isnan(values)),
        ):
            if where.any():
                yield Lane(index, unit, rows[where], np.ones(np.count_nonzero(where), np.int64))
        values = np.where(np.isfinite(values), values, 0)
    if not values.all():
        rows, values = rows[values != 0], values[values != 0]
    if not len(values):
        return
    exact = values.min() < 0 < values.max() or (values == np.trunc(values)).all()
    negligible = np.abs(values) * (0 if exact else _TOLERANCE)
    while len(values):
        unit = _unit(np.abs(values))
        counts = np.trunc(values / unit)
        yield Lane(index, unit, rows, counts.astype(np.int64))
        values = values - counts * unit
        left = np.flatnonzero(np.abs(values) > negligible)
        rows, values, negligible = rows[left], values[left], negligible[left]


def _unit(sizes: Floats) -> float:
    """A power of 2 in which the sum fits an integer. It doesn't depend on the order, as a real sum would."""
    exponent = max(math.frexp(sizes.max())[1] - _GAUGE_BITS, _LEAST_EXPONENT)
    gauge = int((sizes / math.ldexp(1, exponent)).astype(np.int64).sum()) + len(sizes)
    return math.ldexp(1, max(exponent + gauge.bit_length() - _SUM_BITS, _LEAST_EXPONENT))


def _neighbours(lanes: Sequence[Lane], row_count: int, most: int) -> Iterator[list[Lane]]:
    """A lane joins the block before it if they share so many rows that this is quicker than going alone."""
    block: list[Lane] = []
    taken, size = np.zeros(row_count, bool), 0
    for lane in lanes:
        new = len(lane.rows) - int(np.count_nonzero(taken[lane.rows]))
        extra_cost = new + _FULL_BLOCK / most * (size + new * len(block))
        if block and (len(block) == most or extra_cost > 1.25 * len(lane.rows)):
            yield block
            taken[:] = False
            block, size, new = [], 0, len(lane.rows)
        block.append(lane)
        taken[lane.rows] = True
        size += new
    if block:
        yield block


def _blocks(blocks: Sequence[Sequence[Lane]], kind: type, width: int, row_count: int) -> Blocks:
    maps = np.full((len(blocks), width), -1)
    units, totals = np.zeros(maps.shape), np.zeros(maps.shape, np.int64)
    block_rows, block_counts = [], []
    position = np.empty(row_count, np.int64)
    for number, block in enumerate(blocks):
        taken = np.zeros(row_count, bool)
        for lane in block:
            taken[lane.rows] = True
        rows = np.flatnonzero(taken)
        position[rows] = np.arange(len(rows))
        counts = np.zeros((width, len(rows)), np.int64)
        for side, lane in enumerate(block):
            np.add.at(counts[side], position[lane.rows], lane.counts)
            maps[number, side], units[number, side] = lane.map, lane.unit
        totals[number] = counts.sum(axis=1)
        block_rows.append(rows)
        block_counts.append(counts.T)
    starts = np.cumsum([0, *map(len, block_rows)])
    counts = np.concatenate(block_counts, out=np.empty((starts[-1], width), kind))
    return Blocks(starts, np.concatenate(block_rows), counts, totals, maps, units)
