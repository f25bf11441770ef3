"""The numbers in some rows of a table, for a block of draws."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb import settings
from probdb.answering.draws.by_draw import ByDraw, most_draws
from probdb.answering.draws.variation import drawn_layouts
from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import reals
from probdb.arrays.types import Flags, Floats
from probdb.engine.array_executor.executor import executor_of
from probdb.engine.array_executor.sides import TooManyRows
from probdb.engine.array_executor.sums import Draws
from probdb.engine.runner import Runner, held
from probdb.logic.terms import INT
from probdb.plan.arrays import array_of
from probdb.plan.nodes import Select, Source, Table
from probdb.plan.properties import columns_of
from probdb.plan.scalars import test
from probdb.planner.optimize.layouts import as_select

LARGEST_BLOCK = 256
_BYTES_PER_NUMBER_ON_ARRAYS, _BYTES_PER_NUMBER_IN_SQL = 32, 160
_MOST_JOINED_ROWS = 2**23  # past this, and past the result's size, a join is left to SQL, which filters first


class Evaluator(NamedTuple):
    """`dense` says which of the rows each draw has, and gives their numbers or NaN, all as [draw, row]."""

    dense: Callable[[Draws], tuple[Flags, list[Floats]]]
    bytes_per_draw: int
    most_draws: int

    def block(self, studies: int, room: int) -> int:
        """How many draws to take at a time, in about `room` bytes."""
        size = min(min(room, settings.memory() // 4) // (self.bytes_per_draw + 16 * studies), self.most_draws)
        return size // 8 * 8 or max(size, 1)  # the kernel adds up eight maps at a time


class Evaluation:
    """For tables that rest on a choice, whose table is `choice`. The rows are named by their `keys`."""

    def __init__(self, keys: Sequence[pa.Array], rows: int, choice: Table, runner: Runner) -> None:
        self._keys, self._rows, self._choice, self._runner = keys, rows, choice, runner
        self._executor = executor_of(runner)

    def of(self, table: Table, keys: Sequence[int], numbers: Sequence[int]) -> Evaluator:
        """Makes the joins that all draws share. `keys` and `numbers` are places in the table."""
        numbered = [*self._keys, from_numpy(np.arange(self._rows))]
        named = held(self._runner, numbered, [*(table.types[key] for key in keys), INT])
        (*names, row), columns = columns_of(named), columns_of(table, 1)
        same = tuple(test("==", name, columns[key]) for name, key in zip(names, keys, strict=True))
        root = Select((Source(named), Source(table)), (row, *(columns[place] for place in numbers)), same)
        with self._unless_too_long():
            if evaluator := self._on_arrays(root):
                return evaluator
        general = self.by_draw(root)
        size = self._executor.numbers_per_draw(map(array_of, general.from_arrays.values()))
        size = (size + self._rows * len(numbers)) * _BYTES_PER_NUMBER_IN_SQL
        return Evaluator(partial(general.dense, self._rows), size, most_draws(root) or LARGEST_BLOCK)

    def by_draw(self, root: Table) -> ByDraw:
        with self._unless_too_long():
            return ByDraw(root, drawn_layouts(root, totals_only=False), self._choice, self._runner)
        return ByDraw(root, drawn_layouts(root, totals_only=True), self._choice, self._runner)

    @contextmanager
    def _unless_too_long(self) -> Iterator[None]:
        self._executor.most_rows = max(self._rows + 1, _MOST_JOINED_ROWS)
        try:
            with suppress(TooManyRows):
                yield
        finally:
            self._executor.most_rows = None

    def _on_arrays(self, root: Select) -> Evaluator | None:
        """None unless each of the rows is at most one cell."""
        layout, executor = drawn_layouts(root, totals_only=False).get(root), self._executor
        if layout is None:
            return None
        row, *values = layout.columns
        node = array_of(select := as_select(layout, values, [row]))
        sides = executor.sides(node)
        side = int(row in node.voxel_labels)
        places = reals(pa.chunked_array(sides[side].label_columns(slice(None))[:1])).astype(np.int64)
        if sides[1 - side].count != 1 or np.bincount(places).max(initial=0) > 1:
            return None

        def dense(draws: Draws) -> tuple[Flags, list[Floats]]:
            present, matrices = executor.dense(select, draws)
            return spread(present, False), [spread(matrix, np.nan) for matrix in matrices]

        def spread(matrix: NDArray[Any], filler: float) -> NDArray[Any]:
            if len(places) == self._rows:
                return matrix
            whole = np.full((len(matrix), self._rows), filler, matrix.dtype)
            whole[:, places] = matrix
            return whole

        return Evaluator(
            dense, executor.numbers_per_draw([node]) * _BYTES_PER_NUMBER_ON_ARRAYS, LARGEST_BLOCK
        )
