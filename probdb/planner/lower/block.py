"""One SELECT under construction: the rows are bindings of variables."""

from collections.abc import Iterable, Sequence
from typing import Literal

from probdb.logic.formulas import TRUE, Atom, Equal, Formula, ordered
from probdb.logic.terms import ANY, Const, Term, Var, cast
from probdb.plan.nodes import Column, Kept, Select, Source, Table, Total, Values, VoxelMap
from probdb.plan.properties import columns_of, is_row_by_row, is_selection, rewritten
from probdb.plan.scalars import may_be_null, test
from probdb.planner.context import Context
from probdb.planner.lower.constant_tables import precomputed

_LONGEST_LIST = 20


class Block:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.holding: dict[Formula, None] = {}  # the conjuncts that are true in every row
        self.is_empty = False
        self._sources: list[Source] = []
        self._where: list[Term] = []
        self._values: dict[Var, Term] = {}
        self._joined: dict[tuple[Table, tuple[Term, ...]], tuple[tuple[Var, ...], bool]] = {}

    @property
    def known(self) -> frozenset[Var]:
        return frozenset(self._values)

    def bind(self, variable: Var, term: Term) -> None:
        value = cast(term, variable.type)
        self._values[variable] = self._resolved([value])[0]
        if may_be_null(value):
            self.keep(test("present", variable))

    def keep(self, condition: Term) -> None:
        if not self.is_empty:
            self._where += self._resolved([condition])

    def join(self, table: Table, args: tuple[Term, ...]) -> list[Formula]:
        """Match the first columns with `args`. Returns the matches that must wait for more variables."""
        if self._joined.get((table, args), ((), False))[1]:
            return []
        if len(args) == len(table.types) == 1 and args[0] in self._values and self._is_member(table, args[0]):
            self._joined[table, args] = (), True
            return []
        columns = self._inlined(table)
        waiting: list[Formula] = []
        for index, (arg, column) in enumerate(zip(args, columns, strict=False)):
            if arg is ANY:
                continue
            if arg.variables <= self._values.keys():
                self._where.append(test("==", column, *self._resolved([arg])))
            elif isinstance(arg, Var):
                self._values[arg] = value = cast(column, arg.type)
                nullable = self.context.properties.is_nullable(table, index) and not arg.name.startswith("_#")
                if nullable or (value is not column and may_be_null(value)):
                    self._where.append(test("present", value))
            else:
                waiting.append(Equal(self._named(column), arg))
        self._joined[table, args] = tuple(map(self._named, columns[len(args) :])), True
        return waiting

    def lookup(self, table: Table, args: tuple[Term, ...]) -> tuple[tuple[Var, ...], bool]:
        """The other columns of the one row that starts with `args`, and whether it is sure to exist."""
        if (table, args) not in self._joined:
            columns = self.attach(table, args, "left")
            self._joined[table, args] = tuple(map(self._named, columns[len(args) :])), False
        return self._joined[table, args]

    def attach(
        self, table: Table, args: Sequence[Term], join: Literal["left", "semi", "anti"]
    ) -> Sequence[Term]:
        columns = columns_of(table, len(self._sources))
        if not self.is_empty:
            on = (test("==", column, arg) for column, arg in zip(columns, self._resolved(args), strict=False))
            if not self._sources:
                self._sources.append(Source(Values(((),), ())))
                return self.attach(table, args, join)
            self._sources.append(Source(table, join, tuple(on)))
        return columns

    def bindings(self, variables: Iterable[Var]) -> Formula:
        """The values that these variables have so far, for a subquery that can't list them by itself."""
        needed = ordered(self.known.intersection(variables))
        if not needed:
            return TRUE
        so_far = self.select(list(self._values), distinct=False)
        self._sources, self._where = [Source(so_far)], []
        self._values = dict(zip(self._values, columns_of(so_far), strict=True))
        return Atom(self.select(needed), needed)

    def select(self, outputs: Sequence[Term], *, distinct: bool = True, group: Sequence[Term] = ()) -> Table:
        if self.is_empty:
            return Values((), tuple(output.type for output in outputs))
        terms = self._resolved([*outputs, *group])
        parts = tuple(self._sources), terms[: len(outputs)], tuple(dict.fromkeys(self._where))
        select = Select(*parts, group=terms[len(outputs) :])
        if distinct and not self.context.properties.unique(select, frozenset(range(len(outputs)))):
            return precomputed(Select(*parts, group=select.group, distinct=True))
        if len(self._sources) == 1 and not self._where and not group:
            only = self._sources[0].table
            if select.outputs == columns_of(only):
                return only
        return precomputed(select)

    def _is_member(self, table: Table, variable: Term) -> bool:
        """Keep the rows whose value is in a table of one column, if that takes no join."""
        if isinstance(table, Values) and 0 < len(table.rows) <= _LONGEST_LIST:
            self.keep(
                test("or", *(test("==", variable, Const(row[0], table.types[0])) for row in table.rows))
            )
            return True
        (value,) = self._resolved([variable])
        return isinstance(value, Column) and self.context.properties.is_within(
            self._sources[value.source].table, value.index, table
        )

    def _named(self, column: Term) -> Var:
        variable = self.context.fresh("value", column.type)
        self._values[variable] = column
        return variable

    def _inlined(self, table: Table) -> tuple[Term, ...]:
        """The table's columns. A mere selection, or a quotient of sums, becomes part of this SELECT."""
        if type(table) is Kept or not (
            isinstance(table, Select) and (is_selection(table) or _is_quotient(table))
        ):
            self._sources.append(Source(table))
            return columns_of(table, len(self._sources) - 1)
        moved: dict[Term, Term] = {}
        for at, source in enumerate(table.sources):
            moved.update(
                zip(columns_of(source.table, at), columns_of(source.table, len(self._sources)), strict=True)
            )
            self._sources.append(source)
        self._where += rewritten(table.where, moved)
        return rewritten(table.outputs, moved)

    def _resolved(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        return rewritten(terms, {**self._values})  # type: ignore[dict-item]


def selected(
    context: Context,
    table: Table,
    columns: Iterable[Term],
    outputs: Sequence[Term],
    *where: Term,
    group: Sequence[Term] = (),
) -> Table:
    """A SELECT from one table, whose first columns are given these names. Repeated rows are kept."""
    block = Block(context)
    block.join(table, tuple(columns))
    for condition in where:
        block.keep(condition)
    return block.select(outputs, group=group, distinct=False)


def _is_quotient(select: Select) -> bool:
    """Whether it only does light arithmetic on a map and other sums, as a conditional probability does."""
    tables = [source.table for source in select.sources if source.join == "inner"]
    are_sums = len(tables) == len(select.sources) and all(isinstance(table, Total) for table in tables)
    return are_sums and any(isinstance(table, VoxelMap) for table in tables) and is_row_by_row(select)
