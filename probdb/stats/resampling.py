"""Resampling, in three parts.

- A *scheme* makes the random draws, a block at a time: subsamples of studies, shuffled labels, moved foci.
- A *statistic* is a function from a block of draws to values.
- A *reducer* keeps a summary of those values, such as percentiles or each draw's maximum.

The calling thread draws the blocks in order and reduces their values in order. So a seed gives the same
result on any number of threads, provided that the size of a block does not depend on that number.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Ints
from probdb.progress import progress

Block = TypeVar("Block", bound=Sized)
Block_co = TypeVar("Block_co", bound=Sized, covariant=True)
Values = TypeVar("Values")
Values_contra = TypeVar("Values_contra", contravariant=True)


class Scheme(Protocol[Block_co]):
    @property
    def count(self) -> int:
        """The number of draws."""

    def blocks(self, size: int) -> Iterable[Block_co]:
        """The draws, at most `size` at a time. The length of a block is its number of draws."""


class Reducer(Protocol[Values_contra]):
    def add(self, values: Values_contra, /) -> None:
        """Take in the statistic of one block."""


def resample(
    description: str,
    scheme: Scheme[Block],
    statistic: Callable[[Block], Values],
    reducer: Reducer[Values],
    *,
    block: int,
    threaded: bool = True,
    deadline: float = math.inf,
) -> None:
    """Give the reducer the statistic of every block of draws, while a progress bar shows `description`.

    Turn `threaded` off for a statistic that starts threads of its own, or that uses a DuckDB connection.
    """
    for values in with_progress(
        description, scheme.count, statistic, scheme.blocks(block), threaded, deadline
    ):
        reducer.add(values)


def with_progress(
    description: str,
    total: int,
    work: Callable[[Block], Values],
    blocks: Iterable[Block],
    threaded: bool = True,
    deadline: float = math.inf,
) -> Iterator[Values]:
    """Yield `work(block)` in order. The blocks' lengths add up to `total`.

    A statistic that needs all draws at once, such as a rank, calls this with blocks of voxels.
    """

    def measured(block: Block) -> tuple[int, Values]:
        return len(block), work(block)

    with progress(description, total) as advance:
        for size, values in in_threads(measured, blocks, deadline, threads=None if threaded else 1):
            yield values
            advance(size)


@dataclass(frozen=True, eq=False)
class ShufflesWithin:
    """A scheme: for each place a random place of its stratum, each once, as [draw, place].

    The size of a block changes no draw.
    """

    strata: Ints
    count: int
    seed: int

    def blocks(self, size: int) -> Iterator[Ints]:
        kinds = np.unique(self.strata)
        streams = np.random.default_rng(self.seed).spawn(len(kinds))
        members = [np.flatnonzero(self.strata == kind) for kind in kinds]
        for draws in chunks(self.count, size):
            block = np.empty((len(draws), len(self.strata)), np.int64)
            for random, places in zip(streams, members, strict=True):
                block[:, places] = random.permuted(np.tile(places, (len(draws), 1)), axis=1)
            yield block


@dataclass(frozen=True)
class RandomVoxels:
    """A scheme: a voxel's number for each focus, as [draw, focus]. Each block has its own random stream."""

    voxels: int
    foci: int
    count: int
    seed: int

    def blocks(self, size: int) -> Iterator[Ints]:
        for draws in chunks(self.count, size):
            random = np.random.default_rng([self.seed, draws.start])
            yield random.integers(self.voxels, size=(len(draws), self.foci))


class EveryDraw:
    """A reducer for a few numbers per draw, such as its maxima. It keeps them all, as [draw, ...]."""

    def __init__(self) -> None:
        self._blocks: list[NDArray[Any]] = []

    def add(self, values: NDArray[Any]) -> None:
        self._blocks.append(values)

    @property
    def values(self) -> NDArray[Any]:
        return np.concatenate(self._blocks)
