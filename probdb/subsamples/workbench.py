"""What is computed once for all subsamples, and statements whose data lasts for only one block of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.types import Floats
from probdb.engine.execution import Execution
from probdb.engine.runner import Runner
from probdb.engine.session import Session
from probdb.plan.nodes import Plan, Table, Total, Values
from probdb.subsamples.arrays import held
from probdb.subsamples.joined_sums import joined_sums
from probdb.subsamples.studies import Draws, Flags, Studies
from probdb.subsamples.sums import Sums, read_sums
from probdb.subsamples.variation import Summed


@dataclass(frozen=True, eq=False)
class Workbench:
    session: Session
    runner: Execution
    studies: Studies
    totals: dict[Summed, Sums] = field(default_factory=dict)
    _fetched: dict[Table, pa.Table] = field(default_factory=dict)

    def sums(self, total: Summed) -> Sums:
        if total not in self.totals:
            self.totals[total] = (
                read_sums(total, self.studies, self.runner)
                if isinstance(total, Total)
                else joined_sums(total, self.studies, self.runner)
            )
        return self.totals[total]

    def whole(self, total: Summed) -> Table:
        """The total of all studies, from the terms that have been read already."""
        sums = self.sums(total)
        values = sums.of(Draws(np.ones((1, self.studies.names.count), bool), None))[:, 0]
        rows = np.flatnonzero(values.any(axis=0))
        keys = (column.take(from_numpy(rows)) for column in sums.keys)
        return held(self.runner, [*keys, *(from_numpy(column[rows]) for column in values)], total.types)

    def fixed(self, table: Table) -> pa.Table:
        """The rows of a table that is the same in all subsamples."""
        if table not in self._fetched:
            self._fetched[table] = self.runner.fetch(table)
        return self._fetched[table]

    @contextmanager
    def scratch(self) -> Iterator[Runner]:
        """What this runner holds and stores is freed on exit."""
        empty = Plan(Values((), ()), ())
        with Execution(self.session, empty, self.runner.limits, self.runner.deadline) as execution:
            yield execution


@dataclass(frozen=True, eq=False)
class Block:
    """Some subsamples, and the matrices [draw, row] that have been computed for them."""

    bench: Workbench
    draws: Draws
    computed: dict[Table, Floats] = field(default_factory=dict)

    def sums(self, total: Summed) -> Floats:
        if total not in self.computed:
            self.computed[total] = self.bench.sums(total).of(self.draws)
        return self.computed[total]


@dataclass(frozen=True, eq=False)
class Cells:
    """The result's rows in a block of subsamples, as [draw, row]. A value is NaN where it has none."""

    present: Flags
    values: list[Floats]


Evaluator = Callable[[Block], Cells]
