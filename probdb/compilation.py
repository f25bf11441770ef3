"""Program text to a plan, for the tables of one session."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from probdb.engine.probes import probe_warnings
from probdb.engine.schema import DatabaseSchema
from probdb.engine.session import Session
from probdb.engine.stages import is_stage
from probdb.errors import LimitError, warn
from probdb.language import check_program
from probdb.logic.program import Program
from probdb.plan.nodes import Fixpoint, Lineage, Plan, Scan, inputs, tables_in
from probdb.plan.properties import StoredTable, is_non_linear
from probdb.planner.pipeline import plan_program
from probdb.planner.target import Target
from probdb.question import Question
from probdb.sql.expressions import Tree
from probdb.sql.schema import standard_schemas
from probdb.sql.statement import checked, statement, to_sql
from probdb.store import TableInfo
from probdb.voxels.geometry.grid import Grid

_SOURCE_COLUMNS = ("model", "vocabulary", "atlas", "scheme", "ontology")


def checked_program(session: Session, question: Question, *, open_parameters: bool = False) -> Program:
    """Gives the program's warnings."""
    program = check_program(
        question.text,
        DatabaseSchema(session.snapshot, session.own_tables, session.own_functions),
        relation=question.relation,
        params=question.params,
        evidence=question.evidence,
        open_parameters=open_parameters,
        file=question.file,
    )
    probed = probe_warnings(
        program.probes, session.snapshot, lambda name: session.provide([name]), session.own_tables
    )
    for message in (*program.warnings, *probed):
        warn(message)
    return program


def planned(session: Session, program: Program, target: Target, *, lasting: bool = False) -> Plan:
    """A `lasting` plan stays right when a user's table is replaced."""
    stored = _StoredTables({**session.snapshot.tables, **session.own_tables}, session.snapshot.grid, lasting)
    try:
        return plan_program(program, stored, target)
    except RecursionError:
        hint = "Split the longest rule into several relations."
        raise program.relations[program.result].span.error(
            "the program is nested too deeply to plan", hint, LimitError
        ) from None


def tables_read(plan: Plan) -> list[str]:
    return sorted(
        {table.name for table in tables_in(checked(plan.result, plan.checks)) if isinstance(table, Scan)}
    )


def require_sql_form(plan: Plan) -> None:
    for table in tables_in(checked(plan.result, plan.checks)):
        if isinstance(table, Lineage):
            raise table.span.error(
                f"this has no SQL form: it has no safe plan, as {table.reason}", _ONLY_PROBDB
            )
        if isinstance(table, Fixpoint) and (is_stage(table) or any(map(is_non_linear, inputs(table)))):
            kind = "computes new values" if table.invents else "is mutual or non-linear"
            raise table.span.error(
                f"this has no SQL form: the recursion of {table.name.partition('#')[0]} {kind}", _ONLY_PROBDB
            )


_ONLY_PROBDB = "probdb can run it, and publish its result as a stored table."


def standalone_statement(plan: Plan) -> Tree:
    """One statement that any DuckDB client runs on the catalog."""
    require_sql_form(plan)
    tree = statement(checked(plan.result, plan.checks), plan.names, {}, columns=plan.columns or ("holds",))
    for offset in list(tree.find_all(exp.Offset)):
        # Without an order, DuckDB's command line prints a warning among the rows.
        assert offset.parent
        offset.parent.set("order", exp.Order(expressions=[exp.Ordered(this=exp.Literal.number(1))]))
    return tree


def standalone_sql(plan: Plan) -> str:
    return to_sql(standalone_statement(plan), pretty=True)


def explanation(plan: Plan) -> str:
    checks = dict.fromkeys(
        f"Checked on the data, line {check.span.line}: {check.subject}." for check in plan.checks
    )
    is_sql = not any(map(is_stage, tables_in(plan.result)))
    return "\n\n".join(
        filter(None, [*plan.describe(), "\n".join(checks), "It all runs as one SQL statement." * is_sql])
    )


class _StoredTables(Mapping[str, StoredTable]):
    """Describes a table to the planner when it first asks."""

    def __init__(self, tables: Mapping[str, TableInfo], grid: Grid, lasting: bool) -> None:
        self._tables, self._grid, self._lasting = tables, grid, lasting
        self._described: dict[str, StoredTable] = {}

    def __getitem__(self, name: str) -> StoredTable:
        if name not in self._described:
            self._described[name] = _described(self._tables[name], self._grid, self._lasting)
        return self._described[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _described(table: TableInfo, grid: Grid, lasting: bool) -> StoredTable:
    names = table.column_names
    scan = Scan(table.name, names, tuple(column.type for column in table.columns))
    is_standard = table.kind == "standard"
    if lasting and not is_standard:
        return StoredTable(scan, table.rows, nullable=frozenset(range(len(names))))

    def places(*wanted: str | None) -> frozenset[int]:
        return frozenset(names.index(name) for name in wanted if name in names)

    optional = standard_schemas()[table.name].columns if lasting else table.columns
    return StoredTable(
        scan,
        table.rows,
        keys=tuple(places(*key) for key in table.keys),
        keys_where=tuple((at, places("atlas", "x", "y", "z")) for at in places("strongest") if is_standard),
        nullable=places(*(column.name for column in optional if column.nullable)),
        probabilities=places("prob")
        if table.name == "topic_loadings"
        else places(table.probability, table.choice),
        partition=places(*_SOURCE_COLUMNS) if is_standard else frozenset(),
        references=tuple((at, "studies", "study") for at in places("study") if is_standard),
        coarse=places(*_SOURCE_COLUMNS, "network", "space", "year"),
        lattice=tuple(map(names.index, table.lattice.columns)) if table.lattice else (),
        in_mask=bool(table.lattice and table.lattice.inside_mask),
        axes=tuple(zip(grid.origin, grid.step, strict=True)) if table.lattice else (),
    )
