"""A plan as one SQL statement. Each table's columns are named c0, c1 and so on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from probdb.logic.node import per_node
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Aggregate, Call, const, null
from probdb.plan.nodes import (
    Check,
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
from probdb.sql.expressions import function, literal, typed
from probdb.sql.guards import with_guarded_keys
from probdb.sql.map_total import map_total
from probdb.sql.quoting import identifier, replace_unquoted
from probdb.sql.selects import Named, enclosed, numbered, select, window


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
) -> str:
    """`replaced` says where the tables are that have been computed already.

    With `decode`, text that is held as codes comes out as text.
    """
    writer = _Writer(root, names, replaced, tuned, careful)
    query = writer.query(root)
    if columns or (decode and TEXT in root.types) or limit is not None:
        query = _relabelled(query, root.types, columns, decode=decode)
    if limit is not None:
        query += f"\nLIMIT {limit}"
    if writer.common:
        return f"WITH {'RECURSIVE ' * writer.is_recursive}{', '.join(writer.common)}\n{query}"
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
        self.common: list[str] = []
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
            base = _relabelled(self.query(relation.base), table.types, decode=True)
            steps = _united([self.query(step) for step in relation.steps or [Values((), table.types)]], False)
            query = f"{base}\nUNION {enclosed(steps)}"
        else:
            query = self.query(table)
        is_kept = isinstance(table, Select | Union | Total) and not is_cheap(table)
        self.common.append(f"{identifier(label)} AS {'MATERIALIZED ' * is_kept}{enclosed(query)}")
        self._names[table] = label

    def query(self, table: Table) -> str:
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
                return _united([self.query(part) for part in parts], distinct)
            case Window():
                return window(table, self._source)
            case FalseDiscovery(inner, p_value):
                call = function("fdr", literal(self._names[inner], TEXT), literal(f"c{p_value}", TEXT))
                fields = [*(f"c{place}" for place in range(len(inner.types))), "q_value"]
                return f"SELECT {numbered(f't0.{field}' for field in fields)}\nFROM {call} AS t0"
            case VoxelSum():
                return map_total(table, self.query(table.terms))
        assert isinstance(table, GroupSum)
        kept = columns_of(table.terms)[table.picks :]
        sums = (Aggregate("sum", (value,), REAL) for value in kept[table.keys :])
        # Grouping by a constant leaves no row where there is no term.
        group = kept[: table.keys] or (const(True),)
        return select(Select((Source(table.terms),), (*kept[: table.keys], *sums), group=group), self._source)

    def _source(self, table: Table, alias: str) -> Named:
        fields = [f"c{place}" for place in range(len(table.types))]
        if table in self._names:
            return f"{identifier(self._names[table])} AS {alias}", fields
        match self._replaced.get(table, table):
            case Scan(stored, columns):
                return f"{identifier(stored)} AS {alias}", list(map(identifier, columns))
            case Derived(recent=recent):
                return f"{'' if recent else 'recurring.'}{identifier(self._recursion)} AS {alias}", fields
            case Values((), types):
                nothing = numbered(literal(None, kind) for kind in types or [INT])
                return f"(SELECT {nothing} WHERE FALSE) AS {alias}", fields
            case Values(rows, types):
                tuples = ", ".join([f"({', '.join(map(literal, row, types)) or 'TRUE'})" for row in rows])
                return f"(VALUES {tuples}) AS {alias}({', '.join(fields) or 'c0'})", fields
        return f"{enclosed(self.query(table))} AS {alias}", fields


def _united(queries: list[str], distinct: bool) -> str:
    return (
        (" UNION " if distinct else " UNION ALL ").join(map(enclosed, queries)) if queries[1:] else queries[0]
    )


def _relabelled(query: str, types: Sequence[str], labels: Sequence[str] = (), *, decode: bool) -> str:
    columns = [(f"t0.c{place}", kind) for place, kind in enumerate(types or [BOOL])]
    values = [typed(value, TEXT) if decode and kind == TEXT else value for value, kind in columns]
    named = ", ".join(f"{value} AS {identifier(label)}" for value, label in zip(values, labels, strict=False))
    return f"SELECT {named or numbered(values)}\nFROM {enclosed(query)} AS t0"


def indented(sql: str) -> str:
    """A statement with each line indented by the number of parentheses that are open there."""
    depth = 0

    def laid_out(mark: str) -> str:
        nonlocal depth
        depth += mark.count("(") - mark.count(")")
        return mark.replace("\n", "\n" + "  " * depth)

    return replace_unquoted(sql, r"\n\)?|[()]", laid_out)
