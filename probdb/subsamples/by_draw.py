"""Any plan for a block of subsamples at once: each table that varies gets a last column, the draw."""

from dataclasses import replace

import numpy as np

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import in_groups, reals
from probdb.engine.runner import Runner
from probdb.errors import Error
from probdb.logic.terms import INT, const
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
)
from probdb.plan.properties import columns_of, is_grouped
from probdb.plan.scalars import ONE, product, test
from probdb.sql.statement import is_in_recursion
from probdb.stats.false_discovery import q_values
from probdb.subsamples.arrays import as_real, held, whole_numbers
from probdb.subsamples.variation import (
    Summed,
    has_fixed_terms,
    is_sampled,
    varies,
    varying_tables,
    with_inputs,
)
from probdb.subsamples.workbench import Block, Cells, Evaluator, Workbench

_MOST_SEPARATE_DRAWS = 32


def by_draw(root: Table, rows: int, bench: Workbench) -> Evaluator:
    """`root` has the number of one of the result's rows, and then its values."""
    for table in varying_tables(root):
        if has_fixed_terms(table):
            bench.sums(table)
        elif isinstance(table, Total) and is_sampled(table):
            bench.sums(_members(table, bench))

    def evaluate(block: Block) -> Cells:
        with bench.scratch() as runner:
            table = _Rewriting(block, runner).drawn(root)
            row, *values, draw = columns_of(table)
            outputs = draw, row, *map(as_real, values)
            draws, places, *found = runner.fetch(Select((Source(table),), outputs)).columns
        cells = whole_numbers(draws), whole_numbers(places)
        present = np.zeros((len(block.draws), rows), bool)
        present[cells] = True
        if found and np.count_nonzero(present) < len(draws):
            raise indistinct_rows()
        matrices = [np.full(present.shape, np.nan) for _ in found]
        for matrix, column in zip(matrices, found, strict=True):
            matrix[cells] = reals(column)
        return Cells(present, matrices)

    return evaluate


def most_draws(root: Table) -> int | None:
    return _MOST_SEPARATE_DRAWS if any(map(_takes_one_draw, varying_tables(root))) else None


def indistinct_rows() -> Error:
    return Error(
        "rows can't be matched across subsamples, as some differ only in values that depend on the studies",
        hint="Keep the columns that say what each row is about in the head of the result.",
    )


def _takes_one_draw(table: Table) -> bool:
    if isinstance(table, Total):
        return isinstance(table, VoxelMap) and not has_fixed_terms(table)
    return not isinstance(table, Select | Union | FalseDiscovery)


def _members(total: Total, bench: Workbench) -> Total:
    """Each study of a subsample, with the factor on its terms."""
    *study, _, _ = columns_of(bench.studies.table)
    terms = Select((Source(bench.studies.table),), (*study, *study, ONE))
    return GroupSum(terms, len(study), len(study), total.choice)


class _Rewriting:
    def __init__(self, block: Block, runner: Runner) -> None:
        self._block, self._runner = block, runner
        self._draws = held(runner, [from_numpy(np.arange(len(block.draws)))], [INT])
        self._done: dict[Table, Table] = {}
        self._stored: dict[Table, Table] = {}

    def drawn(self, root: Table) -> Table:
        for table in varying_tables(root):
            if table not in self._done and not is_in_recursion(table):
                self._done[table] = self._rewritten(table)
        return self._with_draw(root)

    def _input(self, table: Table) -> Table:
        if table not in self._done:
            rows = self._block.bench.fixed(table)
            self._done[table] = held(self._runner, rows.columns, table.types)
        return self._done[table]

    def _with_draw(self, table: Table) -> Table:
        rows = self._input(table)
        if varies(table):
            return rows
        return Select((Source(rows), Source(self._draws)), (*columns_of(rows), Column(1, 0, INT)))

    def _rewritten(self, table: Table) -> Table:
        if has_fixed_terms(table):
            return self._sums(table)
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
        each = [self._in_one_draw(table, draw) for draw in range(len(self._block.draws))]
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
        order, starts = in_groups(whole_numbers(draws), len(self._block.draws))
        for family in np.split(order, starts[1:-1]):
            q[family] = q_values(p[family])
        return held(self._runner, [*columns, from_numpy(q), draws], (*table.types, INT))

    def _sums(self, total: Summed) -> Table:
        sums = self._block.sums(total)
        draws, rows = np.nonzero(sums.any(axis=0))
        keys = [column.take(from_numpy(rows)) for column in self._block.bench.sums(total).keys]
        values = [from_numpy(matrix[draws, rows]) for matrix in sums]
        return held(self._runner, [*keys, *values, from_numpy(draws)], (*total.types, INT))

    def _masked(self, total: Total) -> Total:
        """Terms that themselves depend on the subsample are joined with its studies."""
        members, first_value = _members(total, self._block.bench), total.picks + total.keys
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
