"""Between a plan's tables and the matrices [draw, row] of a block of subsamples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.types import Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.runner import Runner
from probdb.logic.terms import INT, REAL, Term, cast, const
from probdb.plan.nodes import Scan
from probdb.plan.scalars import real

UNDEFINED = const(float("nan"))

_CELLS_PER_TASK = 2**17


def held(runner: Runner, columns: Sequence[pa.Array | pa.ChunkedArray], types: Sequence[str]) -> Scan:
    return replace(runner.hold(result_table(columns)), types=tuple(types))


def numbered(runner: Runner, table: pa.Table, types: Sequence[str]) -> Scan:
    """The first columns, as many as there are types, and then each row's number."""
    return held(runner, [*table.columns[: len(types)], from_numpy(np.arange(len(table)))], (*types, INT))


def as_real(value: Term) -> Term:
    return real("coalesce", cast(value, REAL), UNDEFINED)


def whole_numbers(column: pa.ChunkedArray) -> Ints:
    return to_numpy(column.cast(pa.int64())) if len(column) else np.zeros(0, np.int64)


def slices(rows: int, cells_per_row: int) -> Iterator[slice]:
    """The rows in pieces for threads, small enough for their intermediate arrays to stay in the cache."""
    size = max(1, _CELLS_PER_TASK // cells_per_row)
    return (slice(start, start + size) for start in range(0, rows, size))
