"""The tuples of the choice, and subsamples of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.types import Floats
from probdb.engine.runner import Runner
from probdb.errors import Error
from probdb.plan.nodes import Choice, Table
from probdb.subsamples.options import Sampling

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Draws:
    """A block of subsamples."""

    has: Flags  # [draw, study]
    scales: Floats | None  # what gives a weighted choice the sum of weights that it has in the whole

    def __len__(self) -> int:
        return len(self.has)

    def scaled(self, sums: Floats) -> Floats:
        """Sums [value, draw, row] over each draw's studies, scaled in place."""
        return sums if self.scales is None else np.multiply(sums, self.scales[:, None], out=sums)


@dataclass(frozen=True, eq=False)
class Studies:
    """Numbered in the order of their names, so that a seed draws the same however they are stored."""

    table: Table
    names: Groups
    weights: Floats | None
    sampling: Sampling

    def draws(self, block: int) -> Iterator[Draws]:
        """The subsamples, which don't depend on the size of a block."""
        generator = np.random.default_rng(self.sampling.seed)
        size = round(self.sampling.fraction * self.names.count)
        for start in range(0, self.sampling.subsamples, block):
            has = np.empty((min(block, self.sampling.subsamples - start), self.names.count), bool)
            for draw in has:
                lots = generator.random(self.names.count)
                np.less(lots, np.partition(lots, size)[size], out=draw)
            weights = self.weights
            yield Draws(has, None if weights is None else weights.sum() / (has * weights).sum(axis=1))


def read_studies(name: str, choice: Choice, sampling: Sampling, runner: Runner) -> Studies:
    table = runner.fetch(choice.table)
    names, numbers = group(table.columns[:-2], len(table))
    if not 0 < (size := round(sampling.fraction * names.count)) < names.count:
        raise Error(
            f"a fraction of {sampling.fraction:g} takes {size:,} of the {names.count:,} tuples of {name}",
            hint="A subsample must take at least one, and leave at least one out.",
        )
    weights = None if choice.uniform else np.bincount(numbers, reals(table.columns[-2])).astype(float)
    return Studies(choice.table, names, weights, sampling)
