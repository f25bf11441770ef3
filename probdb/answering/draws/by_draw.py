"""Any plan for a block of subsamples at once, in SQL: each table that varies gets a last column, the draw.

This is the fallback for plans that the array executor can't express, and what the tests compare it with.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from probdb.answering.draws.variation import is_sampled, varies, varying_tables
from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import in_groups, reals
from probdb.arrays.types import Flags, Floats, Ints
from probdb.engine.array_executor.executor import as_real, executor_of
from probdb.engine.array_executor.sums import Draws
from probdb.engine.runner import Runner, held
from probdb.errors import Error
from probdb.logic.terms import INT, const
from probdb.plan.arrays import array_of
from probdb.plan.nodes import (
    Column,
    FalseDiscovery,
    GroupSum,
    Select,
    Source,
    Table,
    Total,
    Union,
    Values,
    VoxelMap,
    inputs,
    tables_in,
    with_inputs,
)
from probdb.plan.properties import columns_of, is_grouped
from probdb.plan.scalars import ONE, product, test
from probdb.planner.optimize.layouts import Layout, as_select, of_total
from probdb.sql.statement import is_in_recursion
from probdb.stats.false_discovery import q_values

_MOST_SEPARATE_DRAWS = 32


@dataclass(frozen=True, eq=False)
class ByDraw:
    root: Table
    layouts: Mapping[Table, Layout]  # the array executor gives the rows of these tables
    studies: Table  # of the choice
    runner: Runner
    from_arrays: dict[Table, Select] = field(default_factory=dict)
    fetched: dict[Table, pa.Table] = field(default_factory=dict)  # tables that are the same in all draws

    def __post_init__(self) -> None:
        layouts = {table: layout for table, layout in self.layouts.items() if not layout.may_repeat}
        for table in tables_in(self.root, into=lambda table: table not in layouts):
            if is_sampled(table) and isinstance(table, Total) and table not in layouts:
                table = _members(table, self.studies)
                layouts[table] = of_total(table, drawn=True)
            if table in layouts:
                self.from_arrays[table] = select = as_select(layouts[table], layouts[table].columns)
                executor_of(self.runner).sides(array_of(select))

    def table(self, draws: Draws, runner: Runner) -> Table:
        """The root's rows in each draw. `runner` holds their data."""
        return _Rewriting(self, draws, runner).drawn(self.root)

    def dense(self, rows: int, draws: Draws) -> tuple[Flags, list[Floats]]:
        """As `ArrayExecutor.dense`, for a root that has the number of one of `rows`, and then its values."""
        with self.runner.scratch() as runner:
            table = self.table(draws, runner)
            row, *values, draw = columns_of(table)
            found = runner.fetch(Select((Source(table),), (draw, row, *map(as_real, values)))).columns
        cells = _whole_numbers(found[0]), _whole_numbers(found[1])
        present = np.zeros((len(draws), rows), bool)
        present[cells] = True
        if values and np.count_nonzero(present) < len(cells[0]):
            raise indistinct_rows()
        matrices = [np.full(present.shape, np.nan) for _ in values]
        for matrix, column in zip(matrices, found[2:], strict=True):
            matrix[cells] = reals(column)
        return present, matrices


def _whole_numbers(column: pa.ChunkedArray) -> Ints:
    return reals(column).astype(np.int64)


def most_draws(root: Table) -> int | None:
    return _MOST_SEPARATE_DRAWS if any(map(_takes_one_draw, varying_tables(root))) else None


def indistinct_rows() -> Error:
    return Error(
        "rows can't be matched across subsamples, as some differ only in values that depend on the studies",
        hint="Keep the columns that say what each row is about in the head of the result.",
    )


def _takes_one_draw(table: Table) -> bool:
    if isinstance(table, Total):
        return isinstance(table, VoxelMap) and any(map(varies, inputs(table)))
    return not isinstance(table, Select | Union | FalseDiscovery)


def _members(total: Total, studies: Table) -> Total:
    """Each study of a subsample, with the factor on its terms."""
    *study, _, _ = columns_of(studies)
    terms = Select((Source(studies),), (*study, *study, ONE))
    return GroupSum(terms, len(study), len(study), total.choice)


class _Rewriting:
    def __init__(self, plan: ByDraw, block: Draws, runner: Runner) -> None:
        self._plan, self._block, self._runner = plan, block, runner
        self._draws = held(runner, [from_numpy(np.arange(len(block)))], [INT])
        self._done: dict[Table, Table] = {}
        self._stored: dict[Table, Table] = {}

    def drawn(self, root: Table) -> Table:
        for table in tables_in(root, into=lambda table: table not in self._plan.from_arrays):
            if varies(table) and table not in self._done and not is_in_recursion(table):
                self._done[table] = self._rewritten(table)
        return self._with_draw(root)

    def _input(self, table: Table) -> Table:
        if table not in self._done:
            if table not in self._plan.fetched:
                self._plan.fetched[table] = self._plan.runner.fetch(table)
            self._done[table] = held(self._runner, self._plan.fetched[table].columns, table.types)
        return self._done[table]

    def _with_draw(self, table: Table) -> Table:
        rows = self._input(table)
        if varies(table):
            return rows
        return Select((Source(rows), Source(self._draws)), (*columns_of(rows), Column(1, 0, INT)))

    def _rewritten(self, table: Table) -> Table:
        if table in self._plan.from_arrays:
            return self._from_arrays(self._plan.from_arrays[table])
        match table:
            case Select():
                return self._select(table)
            case Union(parts, distinct):
                return Union(tuple(map(self._with_draw, parts)), distinct)
            case FalseDiscovery():
                return self._false_discovery(table)
            case Total(choice=str()):
                return self.drawn(self._masked(table))
            case GroupSum(terms, picks, keys):
                *columns, draw = columns_of(rows := self._input(terms))
                keyed = Select((Source(rows),), (draw, *columns[picks:]))
                draw, *columns = columns_of(sums := GroupSum(keyed, 0, keys + 1))
                return Select((Source(sums),), (*columns, draw))
        each = [self._in_one_draw(table, draw) for draw in range(len(self._block))]
        parts = tuple(Select((Source(one),), (*columns_of(one), const(n))) for n, one in enumerate(each))
        return self._runner.store(Union(parts, distinct=False))

    def _select(self, select: Select) -> Table:
        varying = [at for at, source in enumerate(select.sources) if varies(source.table)]
        sources = [replace(source, table=self._input(source.table)) for source in select.sources]
        if sources[varying[0]].join != "inner":
            sources[0] = Source(self._with_draw(select.sources[0].table))
            varying.insert(0, 0)
        draw, *others = (columns_of(sources[at].table, at)[-1] for at in varying)
        where = list(select.where)
        for other in others:
            source, same = sources[other.source], test("==", other, draw)
            if source.join == "inner":
                where.append(same)
            else:
                sources[other.source] = replace(source, on=(*source.on, same))
        group = (*select.group, draw) if is_grouped(select) else ()
        drawn = Select(tuple(sources), (*select.outputs, draw), tuple(where), group, select.distinct)
        if select.group or not group:
            return drawn
        return Union((drawn, self._of_nothing(select, drawn)), distinct=False)

    def _of_nothing(self, select: Select, drawn: Table) -> Table:
        """Aggregates without a group have a row even in a draw that gives them none to read."""
        empty = with_inputs(select, lambda table: Values((), table.types))
        draw = Column(1, 0, INT)
        found = Source(drawn, "anti", (test("==", columns_of(drawn, 2)[-1], draw),))
        return Select((Source(empty), Source(self._draws), found), (*columns_of(empty), draw))

    def _false_discovery(self, table: FalseDiscovery) -> Table:
        *columns, draws = self._runner.fetch(self._input(table.table)).columns
        p = reals(columns[table.p_value])
        q = np.empty(len(p))
        order, starts = in_groups(_whole_numbers(draws), len(self._block))
        for family in np.split(order, starts[1:-1]):
            q[family] = q_values(p[family])
        return held(self._runner, [*columns, from_numpy(q), draws], (*table.types, INT))

    def _from_arrays(self, select: Select) -> Table:
        rows = executor_of(self._plan.runner).rows(node := array_of(select), self._block)
        scan = held(self._runner, rows.columns, (*node.types, INT))
        return Select((Source(scan),), (*select.outputs, columns_of(scan)[-1]), select.where)

    def _masked(self, total: Total) -> Total:
        """Terms that themselves depend on the subsample are joined with its studies."""
        members, first_value = _members(total, self._plan.studies), total.picks + total.keys
        columns, (*study, scale) = columns_of(total.terms), columns_of(members, 1)
        values = (product([value, scale]) for value in columns[first_value:])
        matches = tuple(test("==", one, other) for one, other in zip(study, columns, strict=False))
        terms = Select((Source(total.terms), Source(members)), (*columns[:first_value], *values), matches)
        return replace(total, terms=terms, choice=None)

    def _in_one_draw(self, stage: Table, draw: int) -> Table:
        """A kernel, a fixpoint or a lineage knows nothing of draws, so each draw gets one of its own."""

        def part(table: Table) -> Table:
            if is_in_recursion(table):
                return self._in_one_draw(table, draw)
            if not varies(table):
                return self._input(table)
            if table not in self._stored:
                self._stored[table] = self._runner.store(self._input(table))
            *columns, own = columns_of(self._stored[table])
            return Select((Source(self._stored[table]),), tuple(columns), (test("==", own, const(draw)),))

        changed: Table = with_inputs(stage, part)
        return changed
