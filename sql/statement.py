"""A plan as one SQL statement. Each table's columns are named c0, c1 and so on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import cast

from sqlglot import Dialect, exp

from probdb.logic.node import per_node
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Aggregate, Call, Scalar, Term, const, null
from probdb.plan.nodes import (
    Check,
    Column,
    Derived,
    FalseDiscovery,
    Fixpoint,
    GroupSum,
    Scan,
    Select,
    Source,
    Table,
    Total,
    Union,
    Values,
    VoxelSum,
    Window,
    inputs,
    tables_in,
)
from probdb.plan.properties import columns_of, is_selection
from probdb.plan.scalars import test, when
from probdb.sql.expressions import Tree, column, function, literal, name, typed
from probdb.sql.guards import with_guarded_keys
from probdb.sql.map_total import map_total
from probdb.sql.selects import Named, aliased, numbered, select, subquery, window


def to_sql(tree: Tree, *, pretty: bool = False, dialect: str | None = "duckdb") -> str:
    """But for a `VoxelSum`, a plan needs no `dialect`, and loading one takes longer than a small query."""
    generator = Dialect.get_or_raise(dialect).generator(
        pretty=pretty, normalize_functions=False, comments=False
    )
    return generator.generate(tree, copy=False)


def fault_prefix(check: Check) -> str:
    return f"line {check.span.line}: {check.message}"


@per_node
def is_cheap(table: Table) -> bool:
    """Whether computing a table at each use beats keeping it, as each use can filter it."""
    return isinstance(table, Scan | Values | Derived) or (is_selection(table) and is_cheap(inputs(table)[0]))


@per_node
def is_in_recursion(table: Table) -> bool:
    return isinstance(table, Derived) or (
        not isinstance(table, Fixpoint) and any(map(is_in_recursion, inputs(table)))
    )


def checked(table: Table, checks: Sequence[Check]) -> Table:
    """The same rows, or an error. DuckDB may skip a filter or a column, but never a branch of a union."""
    branches = [table]
    for check in checks:
        message = Call("concat", (const(fault_prefix(check)), columns_of(check.faults)[0]), TEXT)
        nothing = tuple(null(kind) for kind in table.types)
        first = Select((Source(check.faults),), (Aggregate("min", (message,), TEXT),))
        found = columns_of(first)[0]
        fires = when(test("present", found), test("error", found), const(False))
        branches.append(Select((Source(first),), nothing, (fires,)))
    return Union(tuple(branches), distinct=False) if checks else table


def statement(
    root: Table,
    names: Mapping[Table, str],
    replaced: Mapping[Table, Scan],
    *,
    columns: Sequence[str] = (),
    limit: int | None = None,
    decode: bool = False,
    tuned: Callable[[Select], Select] = lambda node: node,
    careful: bool = False,
) -> Tree:
    """`replaced` says where the tables are that have been computed already.

    With `decode`, text that is held as codes comes out as text.
    """
    writer = _Writer(root, names, replaced, tuned, careful)
    query = writer.query(root)
    if columns or (decode and TEXT in root.types) or not isinstance(query, exp.Select):
        query = _relabelled(query, root.types, columns, decode=decode)
    if limit is not None:
        query.set("limit", exp.Limit(expression=exp.Literal.number(limit)))
    if writer.common:
        query.set("with_", exp.With(expressions=writer.common, recursive=writer.is_recursive))
    return query


class _Writer:
    def __init__(
        self,
        root: Table,
        names: Mapping[Table, str],
        replaced: Mapping[Table, Scan],
        tuned: Callable[[Select], Select],
        careful: bool,
    ) -> None:
        self._tuned, self._careful = tuned, careful
        self.common: list[exp.CTE] = []
        self.is_recursive = False
        self._replaced = replaced
        self._names: dict[Table, str] = {}
        self._recursion = ""
        tables = tables_in(root, into=lambda table: table not in replaced)
        uses = Counter(each for table in tables if table not in replaced for each in inputs(table))
        by_name = {
            table.table for table in tables if isinstance(table, FalseDiscovery) and table not in replaced
        }
        for table in tables:
            is_list = isinstance(table, Values) and len(table.rows) > 1
            is_open = (
                table not in replaced and (is_list or not is_cheap(table)) and not is_in_recursion(table)
            )
            if table in by_name or (is_open and (uses[table] > 1 or isinstance(table, Fixpoint))):
                self._define(table, f"{names.get(table, 'step')}#{len(self.common) + 1}")

    def _define(self, table: Table, label: str) -> None:
        if isinstance(table, Fixpoint) and table not in self._replaced:
            (relation,) = table.relations
            self._recursion, self.is_recursive = label, True
            steps = [self._operand(step) for step in relation.steps or [Values((), table.types)]]
            query: Tree = exp.Union(
                this=_relabelled(self.query(relation.base), table.types, decode=True),
                expression=exp.Subquery(this=_united(steps, False)),
                distinct=True,
            )
        else:
            query = self.query(table)
        kept = True if isinstance(table, Select | Union | Total) and not is_cheap(table) else None
        self.common.append(exp.CTE(this=query, alias=exp.TableAlias(this=name(label)), materialized=kept))
        self._names[table] = label

    def query(self, table: Table) -> Tree:
        if table in self._replaced or table in self._names or isinstance(table, Scan | Values | Derived):
            return select(Select((Source(table),), columns_of(table)), self._source)
        match table:
            case Select():
                node = self._tuned(table)
                return select(
                    with_guarded_keys(node) if self._careful else node, self._source, careful=self._careful
                )
            case Union((only,), distinct):
                return select(Select((Source(only),), columns_of(only), distinct=distinct), self._source)
            case Union(parts, distinct):
                return _united([self._operand(part) for part in parts], distinct)
            case Window():
                return window(table, self._source)
            case FalseDiscovery(inner, p_value):
                call = function("fdr", literal(self._names[inner], TEXT), literal(f"c{p_value}", TEXT))
                fields = [*(f"c{place}" for place in range(len(inner.types))), "q_value"]
                outputs = numbered(column("t0", field) for field in fields)
                source = exp.Table(this=call, alias=exp.TableAlias(this=name("t0")))
                return exp.Select(expressions=outputs, from_=exp.From(this=source))
            case VoxelSum():
                return map_total(table, self.query(table.terms))
        assert isinstance(table, GroupSum)
        kept = columns_of(table.terms)[table.picks :]
        sums = (Aggregate("sum", (value,), REAL) for value in kept[table.keys :])
        # Grouping by a constant leaves no row where there is no term.
        group = kept[: table.keys] or (const(True),)
        return select(Select((Source(table.terms),), (*kept[: table.keys], *sums), group=group), self._source)

    def _operand(self, table: Table) -> Tree:
        query = self.query(table)
        return query if isinstance(query, exp.Select) else exp.Subquery(this=query)

    def _source(self, table: Table, alias: str) -> Named:
        fields = tuple(f"c{place}" for place in range(len(table.types)))
        label = exp.TableAlias(this=name(alias))
        if table in self._names:
            return exp.Table(this=name(self._names[table]), alias=label), fields
        match self._replaced.get(table, table):
            case Scan(stored, columns):
                return exp.Table(this=name(stored), alias=label), columns
            case Derived(recent=recent):
                schema = None if recent else exp.Identifier(this="recurring", quoted=False)
                return exp.Table(this=name(self._recursion), db=schema, alias=label), fields
            case Values((), types):
                nothing = numbered(literal(None, kind) for kind in types or [INT])
                return subquery(
                    exp.Select(expressions=nothing, where=exp.Where(this=exp.false())), alias
                ), fields
            case Values(rows, types):
                cells = [map(literal, rows[0], types), *(map(_later_value, row, types) for row in rows[1:])]
                tuples = [exp.Tuple(expressions=list(row) or [exp.true()]) for row in cells]
                label.set("columns", [name(field) for field in fields or ["c0"]])
                return exp.Values(expressions=tuples, alias=label), fields
            case Select((Source(inner, "inner", ()),), outputs, (), (), False) if _only_picks(outputs):
                tree, picked = self._source(inner, alias)
                return tree, [picked[cast(Column, output).index] for output in outputs]
        return subquery(self.query(table), alias), fields


def _later_value(value: Scalar | None, kind: str) -> Tree:
    """In VALUES, the first row has given a column of integers its type, and a cast takes time to plan."""
    if kind == INT and type(value) is int and abs(value) < 2**62:
        return exp.Literal(this=repr(value), is_string=False)
    return literal(value, kind)


def _only_picks(outputs: Sequence[Term]) -> bool:
    """Such a SELECT needs no subquery, each of which takes DuckDB time to plan."""
    return all(isinstance(output, Column) for output in outputs)


def _united(queries: list[Tree], distinct: bool) -> Tree:
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=distinct), queries)


def _relabelled(query: Tree, types: Sequence[str], labels: Sequence[str] = (), *, decode: bool) -> exp.Select:
    columns = [(column("t0", f"c{place}"), kind) for place, kind in enumerate(types or [BOOL])]
    values = [typed(value, TEXT) if decode and kind == TEXT else value for value, kind in columns]
    outputs = list(map(aliased, values, labels)) if labels else numbered(values)
    return exp.Select(expressions=outputs, from_=exp.From(this=subquery(query, "t0")))
