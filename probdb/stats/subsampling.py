"""Subsamples without replacement: the scheme that draws them, and the reducer for their 95% intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Flags, Floats, Ints

_CELLS_PER_TASK = 2**17
_TAIL = 0.025


@dataclass(frozen=True)
class Subsamples:
    """A scheme: which `size` of the studies each draw has, as [draw, study]. Blocks change no draw."""

    studies: int
    size: int
    count: int
    seed: int

    def blocks(self, size: int) -> Iterator[Flags]:
        random = np.random.default_rng(self.seed)
        for draws in chunks(self.count, size):
            has = np.empty((len(draws), self.studies), bool)
            for draw in has:
                lots = random.random(self.studies)
                np.less(lots, np.partition(lots, self.size)[self.size], out=draw)
            yield has


def tail_length(subsamples: int) -> int:
    return math.floor(_TAIL * (subsamples - 1)) + 2


class Tails:
    """A reducer for each row's mean and outer percentiles. It keeps only the few most extreme values."""

    def __init__(self, rows: int, subsamples: int) -> None:
        self._length = tail_length(subsamples)
        self._kept = np.full((rows, 2 * self._length), np.nan)  # ascending, with NaN last
        self._counts = np.zeros(rows, np.int64)
        self._sums = np.zeros(rows)

    def add(self, values: Floats) -> None:
        """`values[draw, row]` is NaN where the draw doesn't count."""
        size = max(1, _CELLS_PER_TASK // (len(values) + 2 * self._length))
        parts = (slice(start, start + size) for start in range(0, len(self._counts), size))
        list(in_threads(lambda rows: self._add(values[:, rows], rows), parts))

    def _add(self, values: Floats, rows: slice) -> None:
        length, kept = self._length, self._kept[rows]
        merged = np.concatenate([kept, values.T], axis=1)
        merged.sort(axis=1)
        kept[:, :length] = merged[:, :length]
        with np.errstate(invalid="ignore"):
            if not np.isnan(merged[:, -1]).any():
                kept[:, length:] = merged[:, -length:]
                self._counts[rows] += len(values)
                self._sums[rows] += values.sum(axis=0)
                return
            ends = np.maximum(np.count_nonzero(~np.isnan(merged), axis=1), 2 * length)
            kept[:, length:] = np.take_along_axis(merged, ends[:, None] + np.arange(-length, 0), axis=1)
            self._counts[rows] += np.count_nonzero(~np.isnan(values), axis=0)
            self._sums[rows] += np.nansum(values, axis=0)

    def summary(self) -> tuple[Floats, Floats, Floats]:
        """The mean, and the 2.5th and 97.5th percentile, interpolated linearly. NaN if no draw counts."""
        with np.errstate(invalid="ignore"):
            low, high = self._percentile(_TAIL), self._percentile(1 - _TAIL)
            # Rounding must not take the mean of equal values away from them.
            return (
                np.clip(self._sums / self._counts, self._kept[:, 0], self._ranked(self._counts - 1)),
                low,
                high,
            )

    def _percentile(self, share: float) -> Floats:
        rank = share * np.maximum(self._counts - 1, 0)
        below, above = (self._ranked(rounded(rank).astype(np.int64)) for rounded in (np.floor, np.ceil))
        part = rank % 1
        return np.where(below == above, below, below * (1 - part) + above * part)

    def _ranked(self, ranks: Ints) -> Floats:
        dropped = np.maximum(self._counts - 2 * self._length, 0)
        places = np.where(ranks < self._length, ranks, ranks - dropped)
        return self._kept[np.arange(len(places)), places]
