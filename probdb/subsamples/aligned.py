"""A plan that is arithmetic row by row on the sums: its joins are made once, and then only vectors flow.

Each table becomes a fixed skeleton of all the rows that it may have, a term that says whether a row is
present in a subsample, and a term for each column. The terms read the skeleton and the block's matrices.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats
from probdb.logic.terms import INT, Call, Term
from probdb.plan.nodes import Column, FalseDiscovery, Select, Source, Table
from probdb.plan.properties import columns_of, is_grouped
from probdb.plan.scalars import ZERO, may_fail, test
from probdb.stats.false_discovery import q_values
from probdb.subsamples.arrays import UNDEFINED, held, numbered, whole_numbers
from probdb.subsamples.variation import Summed, has_fixed_terms, varies, varying_tables
from probdb.subsamples.vectors import ALWAYS, Cell, is_fixed, only_if, substituted, vectors_of
from probdb.subsamples.workbench import Block, Cells, Evaluator, Workbench


class NotRowByRow(Exception):
    pass


@dataclass(frozen=True)
class _Aligned:
    skeleton: Table
    columns: tuple[Term, ...]
    present: Term = ALWAYS


def aligned(root: Table, rows: int, bench: Workbench) -> Evaluator:
    """`root` has the number of one of the result's rows, and then its values. Raises NotRowByRow."""
    if not all(map(_is_row_by_row, varying_tables(root))):
        raise NotRowByRow
    table = _Alignment(bench).of(root)
    row, *values = table.columns
    vectors, (numbers,) = vectors_of(table.skeleton, table.present, values, [row], bench, limit=rows + 1)
    places = whole_numbers(numbers)
    if np.bincount(places).max(initial=0) > 1:
        raise NotRowByRow
    order = np.argsort(places)
    vectors = vectors.in_order(order)

    def spread(matrix: NDArray[Any], filler: float) -> NDArray[Any]:
        if len(places) == rows:
            return matrix
        whole = np.full((len(matrix), rows), filler, matrix.dtype)
        whole[:, places[order]] = matrix
        return whole

    def evaluate(block: Block) -> Cells:
        cells = vectors.of(block)
        return Cells(spread(cells.present, False), [spread(matrix, np.nan) for matrix in cells.values])

    return evaluate


def _is_row_by_row(table: Table) -> bool:
    if isinstance(table, Select) and not has_fixed_terms(table):
        filters = (source for source in table.sources if source.join in ("semi", "anti"))
        return not is_grouped(table) and not any(varies(source.table) for source in filters)
    return isinstance(table, FalseDiscovery) or has_fixed_terms(table)


def _all_of(conditions: Iterable[Term]) -> Term:
    parts: dict[Term, None] = {}
    for condition in conditions:
        match condition:
            case Call("and", inner):
                parts.update(dict.fromkeys(inner))
            case _:
                parts[condition] = None
    parts.pop(ALWAYS, None)
    return test("and", *parts) if len(parts) > 1 else next(iter(parts), ALWAYS)


class _Alignment:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._done: dict[Table, _Aligned] = {}

    def of(self, root: Table) -> _Aligned:
        for table in varying_tables(root):
            if has_fixed_terms(table):
                self._done[table] = self._total(table)
            elif isinstance(table, FalseDiscovery):
                self._done[table] = self._false_discovery(table)
            else:
                assert isinstance(table, Select)
                self._done[table] = self._select(table)
        return self._input(root)

    def _input(self, table: Table) -> _Aligned:
        return self._done.get(table) or _Aligned(table, columns_of(table))

    def _total(self, total: Summed) -> _Aligned:
        sums = self._bench.sums(total)
        types = (*total.types[: len(sums.keys)], INT)
        skeleton = held(self._bench.runner, [*sums.keys, from_numpy(np.arange(sums.count))], types)
        *keys, row = columns_of(skeleton)

        def matrices(block: Block) -> Floats:
            return block.sums(total)

        places = range(len(total.types) - len(keys))
        values = [Cell(matrices, place, row) if sums.count else ZERO for place in places]
        return _Aligned(skeleton, (*keys, *values), test("or", *(test("!=", each, ZERO) for each in values)))

    def _false_discovery(self, node: FalseDiscovery) -> _Aligned:
        inner = self._input(node.table)
        rows = self._bench.runner.fetch(inner.skeleton)
        skeleton = numbered(self._bench.runner, rows, inner.skeleton.types)
        row, p_value = columns_of(skeleton)[-1], inner.columns[node.p_value]
        keys = [column for column in inner.columns if is_fixed(column)]
        vectors, (numbers, *names) = vectors_of(skeleton, inner.present, [p_value], [row, *keys], self._bench)
        if group(names, len(rows))[0].count < len(rows):
            raise NotRowByRow
        vectors = vectors.in_order(np.argsort(whole_numbers(numbers)))

        def corrected(block: Block) -> Floats:
            if node not in block.computed:
                (p,) = vectors.of(block).values
                block.computed[node] = np.stack(list(in_threads(q_values, p, block.bench.runner.deadline)))[
                    None
                ]
            return block.computed[node]

        q = Cell(corrected, 0, row) if len(rows) else UNDEFINED
        # A test is present just where it has a q-value, which is quicker to ask.
        return _Aligned(skeleton, (*inner.columns, q), test("!=", q, UNDEFINED))

    def _select(self, select: Select) -> _Aligned:
        sources: list[Source] = []
        kept: dict[Term, Term] = {}  # each column of the sources' skeletons, as one of this skeleton
        columns: dict[Term, Term] = {}  # each column of the sources, as a term of their skeletons
        conditions: list[Term] = []
        for at, source in enumerate(select.sources):
            inner = self._input(source.table)
            if source.join == "left" and varies(source.table):
                marked = Select((Source(inner.skeleton),), (*columns_of(inner.skeleton), ALWAYS))
                found = test("present", columns_of(marked)[-1])
                inner = _Aligned(marked, inner.columns, _all_of([found, inner.present]))
            moved: dict[Term, Term] = dict(
                zip(columns_of(inner.skeleton), columns_of(inner.skeleton, at), strict=True)
            )
            if source.join in ("inner", "left"):
                kept.update(
                    {each: Column(0, n, each.type) for n, each in enumerate(moved.values(), len(kept))}
                )
            present, *own = (substituted(term, moved) for term in (inner.present, *inner.columns))
            columns.update(zip(columns_of(source.table, at), own, strict=True))
            on = tuple(substituted(term, dict(columns)) for term in source.on)
            if not all(map(is_fixed, on)):
                raise NotRowByRow
            sources.append(Source(inner.skeleton, source.join, on))
            if source.join == "left":
                columns.update(
                    {each: only_if(present, columns[each]) for each in columns_of(source.table, at)}
                )
            else:
                conditions.append(present)

        def resolved(terms: Sequence[Term]) -> list[Term]:
            """A function that checks its arguments gets NULL in the rows that a subsample lacks."""
            present = _all_of(conditions)
            plain = dict(columns)
            guarded = {c: term if is_fixed(term) else only_if(present, term) for c, term in columns.items()}
            return [substituted(term, guarded if may_fail(term) else plain) for term in terms]

        where = resolved(select.where)
        conditions += [condition for condition in where if not is_fixed(condition)]
        skeleton = Select(tuple(sources), tuple(kept), tuple(filter(is_fixed, where)))
        present, *outputs = (
            substituted(term, kept) for term in (_all_of(conditions), *resolved(select.outputs))
        )
        return _Aligned(skeleton, tuple(outputs), present)
