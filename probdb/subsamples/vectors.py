"""Terms that read a block's matrices, evaluated on plain vectors: no keys, and no joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arithmetic import computed, split
from probdb.logic.node import per_node, walk
from probdb.logic.terms import BOOL, INT, REAL, Call, Const, Term, const, null
from probdb.plan.nodes import Column, Select, Source, Table
from probdb.plan.operators import operands
from probdb.plan.scalars import test
from probdb.subsamples.arrays import as_real, held, slices, whole_numbers
from probdb.subsamples.workbench import Block, Cells, Workbench

ALWAYS = const(True)
_CELLS_PER_STATEMENT = 2**22

Matrices = Callable[[Block], Floats]  # as [value, draw, row]


class Cell(Term):
    """An entry of one of a block's matrices."""

    matrices: Matrices
    value: int
    row: Term
    type: str = REAL


@per_node
def is_fixed(term: Term) -> bool:
    return all(map(is_fixed, term.args)) if isinstance(term, Call) else not isinstance(term, Cell)


def only_if(present: Term, value: Term) -> Term:
    return value if present is ALWAYS else Call("if", (present, value, null(value.type)), value.type)


def substituted(term: Term, done: dict[Term, Term]) -> Term:
    """`done` starts with the replacements, and gains all that has been rewritten."""
    if term not in done:
        done[term] = term.with_children(partial(substituted, done=done))
    return done[term]


@dataclass(frozen=True, eq=False)
class _Input:
    """For each row, an entry of a matrix or of a fixed column."""

    source: Cell | pa.Array
    places: Ints

    def in_order(self, order: Ints) -> "_Input":
        if isinstance(self.source, Cell):
            return _Input(self.source, self.places[order])
        return _Input(self.source.take(from_numpy(order)), self.places)

    def vector(self, block: Block, draws: range) -> pa.Array:
        if not isinstance(self.source, Cell):
            return self.source.take(from_numpy(np.tile(self.places, len(draws))))
        matrix = self.source.matrices(block)[self.source.value, draws.start : draws.stop]
        return from_numpy(matrix.take(self.places, axis=1, mode="clip").ravel())

    def value(self, block: Block, rows: slice) -> Any:
        """As [draw, row], with an axis of 1 where it is the same all along."""
        if not isinstance(self.source, Cell):
            return _array(self.source[rows])
        matrix, places = self.source.matrices(block)[self.source.value], self.places[rows]
        low, high = places.min(), places.max() + 1
        if high - low == 1 or np.array_equal(places, np.arange(low, high)):
            return matrix[:, low:high]
        return matrix[:, places]


@dataclass(frozen=True, eq=False)
class Vectors:
    rows: int
    inputs: dict[Column, _Input]
    outputs: tuple[Term, ...]  # whether a cell is present, and then its values

    def in_order(self, order: Ints) -> "Vectors":
        return replace(self, inputs={column: each.in_order(order) for column, each in self.inputs.items()})

    def of(self, block: Block) -> Cells:
        shape = len(block.draws), self.rows
        matrices = [np.empty(shape, bool), *(np.empty(shape) for _ in self.outputs[1:])]
        for each in self.inputs.values():  # before the threads ask for them
            if isinstance(each.source, Cell) and self.rows:
                each.source.matrices(block)
        has_nulls = any(
            each.source.null_count for each in self.inputs.values() if isinstance(each.source, pa.Array)
        )
        leaves = (leaf for term in self.outputs for leaf in operands(term, lambda _: False))
        if all(not isinstance(leaf, Call) and leaf.type in (REAL, BOOL) for leaf in leaves) and not has_nulls:
            parts = slices(self.rows, len(block.draws))
            list(in_threads(partial(self._on_arrays, block, matrices), parts, block.bench.runner.deadline))
        elif self.rows:
            for draws in chunks(len(block.draws), max(1, _CELLS_PER_STATEMENT // self.rows)):
                self._in_sql(block, matrices, draws)
        return Cells(matrices[0], matrices[1:])

    def _on_arrays(self, block: Block, matrices: list[NDArray[Any]], rows: slice) -> None:
        done: dict[Term, Any] = {column: each.value(block, rows) for column, each in self.inputs.items()}
        for matrix, output in zip(matrices, self.outputs, strict=True):
            matrix[:, rows] = split(computed(output, done)).data

    def _in_sql(self, block: Block, matrices: list[NDArray[Any]], draws: range) -> None:
        """DuckDB keeps the order of rows through a statement that only computes columns."""
        vectors = list(in_threads(lambda each: each.vector(block, draws), self.inputs.values()))
        with block.bench.scratch() as runner:
            scan = held(runner, vectors, [column.type for column in self.inputs])
            table = runner.fetch(Select((Source(scan),), self.outputs))
        for matrix, column in zip(matrices, table.columns, strict=True):
            np.concatenate(list(map(_array, column.chunks)), out=matrix[draws.start : draws.stop].reshape(-1))


def _array(column: pa.Array) -> NDArray[Any]:
    if pa.types.is_boolean(column.type):
        return to_numpy(column.cast(pa.uint8())).view(bool)
    return to_numpy(column)


def vectors_of(
    skeleton: Table,
    present: Term,
    values: Sequence[Term],
    labels: Sequence[Term],
    bench: Workbench,
    limit: int | None = None,
) -> tuple[Vectors, list[pa.ChunkedArray]]:
    """What computes the values for the skeleton's rows; and fixed terms of those rows, in the same order."""
    never_null = test("not", test("not", present))
    terms = [never_null, *(as_real(only_if(present, value)) for value in values)]

    def is_inner(term: object) -> bool:
        return isinstance(term, Call) and not is_fixed(term)

    nodes = walk(*terms, into=is_inner)
    leaves = [node for node in nodes if isinstance(node, Cell | Column | Call) and not is_inner(node)]
    read = (
        Call("coalesce", (leaf.row, const(0)), INT) if isinstance(leaf, Cell) else leaf for leaf in leaves
    )
    rows = bench.runner.fetch(Select((Source(skeleton),), (*labels, *read)), limit)
    names: dict[Term, Term] = {}
    inputs: dict[Column, _Input] = {}
    for leaf, column in zip(leaves, rows.columns[len(labels) :], strict=True):
        if leaf.type == BOOL and len(distinct := column.unique()) == 1:
            names[leaf] = Const(distinct[0].as_py(), BOOL)
        else:
            names[leaf] = name = Column(0, len(inputs), leaf.type)
            is_cell = isinstance(leaf, Cell)
            inputs[name] = (
                _Input(leaf, whole_numbers(column))
                if is_cell
                else _Input(column.combine_chunks(), np.arange(len(rows)))
            )
    if not inputs:  # a statement needs a column to have rows
        inputs[Column(0, 0, REAL)] = _Input(from_numpy(np.zeros(len(rows))), np.arange(len(rows)))
    outputs = tuple(substituted(term, names) for term in terms)
    return Vectors(len(rows), inputs, outputs), rows.columns[: len(labels)]
