"""Runs one plan: the stages that are not SQL as their inputs become ready, and SQL for all between them."""

import time
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from probdb.engine.aligned import side_by_side
from probdb.engine.failures import guarded, out_of_time
from probdb.engine.folds import fold, folded_total
from probdb.engine.session import Session
from probdb.engine.stages import is_stage, stopping_points
from probdb.errors import Error, LimitError
from probdb.logic.terms import BOOL, INT, REAL, TEXT
from probdb.planner.block import is_selection
from probdb.planner.plan import (
    Check,
    Column,
    FalseDiscovery,
    Fixpoint,
    Lineage,
    Overlap,
    Plan,
    Precise,
    Product,
    Scan,
    Select,
    Table,
    Total,
    Values,
    inputs,
    tables_in,
)
from probdb.settings import Limits
from probdb.sql.functions import called_in
from probdb.sql.quoting import literal
from probdb.sql.statement import checked, fault_prefix, statement, to_sql
from probdb.store import parquet

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_WRITTEN_VALUES = 400
_LONG_RESULT = 50_000


class Execution:
    def __init__(self, session: Session, plan: Plan, limits: Limits, deadline: float) -> None:
        self.snapshot = session.snapshot
        self.limits = limits
        self.deadline = deadline
        self._session = session
        self._plan = plan
        self._cursor = session.connection.cursor()
        self._numbers = count()
        self._replaced: dict[Table, Scan] = {}
        self._results: dict[Table, pa.Table] = {}  # of the stages
        self._verdict = checked(Values((), (BOOL,)), plan.checks)

    @cached_property
    def _stops(self) -> set[Table]:
        """Unless `result` finds that the checks can share its statement."""
        return stopping_points(self._plan.result, self._verdict)

    def __enter__(self) -> "Execution":
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def result(self) -> "pa.Table":
        plan = self._plan
        in_one = not any(map(is_stage, tables_in(plan.result, self._verdict)))
        if in_one:
            self._stops = stopping_points(checked(plan.result, plan.checks))
        else:
            self.check()
        try:
            return self.fetch(checked(plan.result, plan.checks) if in_one else plan.result)
        except Error as error:
            if in_one and not isinstance(error, LimitError):
                self.check()  # a bad probability may have tripped something else first
            raise

    def check(self) -> None:
        try:
            if self._plan.checks:
                self.fetch(self._verdict)
        except Error as error:
            raise _located(error, self._plan.checks) from None

    def fetch(self, table: Table, limit: int | None = None) -> "pa.Table":
        if isinstance(table, Values) and set(table.types) <= {REAL, BOOL} and table.rows and table.types:
            return _as_arrow(table).slice(0, limit)
        self._prepare(table)
        if (taken := self._taken(table)) is not None:
            return taken.slice(0, limit)
        sql = self._sql(table, limit, decode=True)
        with guarded(self._cursor, self.deadline):
            if any(data.num_rows > _LONG_RESULT for data in self._results.values()):
                return self._cursor.sql(sql).to_arrow_table()
            # That would plan the query twice, which takes longer than copying a result that is no map.
            return self._cursor.sql(f"CALL query({literal(sql)})").to_arrow_table()

    def fetch_coded(self, table: Table) -> "pa.Table":
        self._prepare(table)
        sql = self._sql(table, None, decode=False)
        with guarded(self._cursor, self.deadline):
            return self._cursor.sql(sql).to_arrow_table()

    def _taken(self, table: Table) -> "pa.Table | None":
        """Putting the evidence columns of a map in order needs no SQL."""
        if not (isinstance(table, Select) and is_selection(table) and not table.where and table.outputs):
            return None
        source = table.sources[0].table
        places = [output.index for output in table.outputs if isinstance(output, Column)]
        if (
            not isinstance(source, FalseDiscovery)
            or source not in self._results
            or len(places) < len(table.outputs)
        ):
            return None
        return self._results[source].select(places).rename_columns(_scan("", table.types).columns)

    def store(self, table: Table) -> Scan:
        self._prepare(table)
        sql = self._sql(table, None, decode=False)
        scan = _scan(f"kept#{next(self._numbers)}", table.types)
        with guarded(self._cursor, self.deadline):
            self._cursor.execute(f'CREATE TEMP TABLE "{scan.name}" AS {sql}')
        return scan

    def hold(self, data: "pa.Table") -> Scan:
        import pyarrow as pa

        def kind(field: "pa.Field") -> str:
            value = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            tests = {REAL: pa.types.is_floating, INT: pa.types.is_integer, BOOL: pa.types.is_boolean}
            return next((name for name, test in tests.items() if test(value)), TEXT)

        name = parquet.register(self._cursor, data)
        return Scan(name, tuple(data.column_names), tuple(map(kind, data.schema)))

    def _sql(self, table: Table, limit: int | None, *, decode: bool) -> str:
        if time.monotonic() > self.deadline:
            raise out_of_time()
        read = tables_in(table, into=lambda each: each not in self._replaced)
        scans = [each for each in read if isinstance(each, Scan) and each not in self._replaced]
        self._session.provide(scan.name for scan in scans)
        if scans and (resident := self._session.resident):
            with guarded(self._session.connection, self.deadline):
                self._replaced.update((scan, copy) for scan in scans if (copy := resident.copy_of(scan)))
        names, careful = self._plan.names, self._plan.careful
        tree = statement(
            table, names, self._replaced, limit=limit, decode=decode, tuned=self._tuned, careful=careful
        )
        sql = to_sql(tree, dialect=None)
        self._session.provide_functions(called_in(sql))
        return sql

    def _tuned(self, select: Select) -> Select:
        if resident := self._session.resident:
            select = resident.with_voxel_numbers(select, self._replaced)
        return side_by_side(select, self._results, self.hold)

    def _prepare(self, root: Table) -> None:
        """Compute all below the root that one statement can't, or that other statements need too."""
        while True:
            waiting: set[Table] = set()
            ready = []
            for table in tables_in(root, into=lambda each: each not in self._replaced):
                if table in self._replaced:
                    continue
                if not waiting.isdisjoint(inputs(table)):
                    waiting.add(table)
                elif is_stage(table) or _is_long(table) or (table in self._stops and table is not root):
                    waiting.add(table)
                    ready.append(table)
            if not ready:
                return
            plain = [table for table in ready if not is_stage(table)]
            for table in plain:
                self._replaced[table] = (
                    self._values(table) if isinstance(table, Values) else self.store(table)
                )
            if not plain:  # stages wait for each other, as those that run together share work
                self._run(self._without_folded(root, ready))

    def _without_folded(self, root: Table, stages: list[Table]) -> list[Table]:
        """Maps that are only summed over their keys never become rows."""
        for table in tables_in(root, into=lambda each: each not in self._replaced):
            if table not in self._replaced and (total := folded_total(table)) in stages:
                assert total and isinstance(table, Select)
                self._replaced[table] = self.hold(fold(table, total, self))
                stages = [stage for stage in stages if stage is not total]
        return stages

    def _run(self, stages: list[Table]) -> None:
        results: dict[Table, pa.Table] = {}
        if totals := [stage for stage in stages if isinstance(stage, Total)]:
            results.update(zip(totals, self.totals(totals), strict=True))
        if lineages := [stage for stage in stages if isinstance(stage, Lineage)]:
            from probdb.engine.lineage import run_lineages

            results.update(zip(lineages, run_lineages(lineages, self), strict=True))
        for stage in stages:
            if isinstance(stage, FalseDiscovery):
                from probdb.engine.false_discovery import with_q_values

                results[stage] = with_q_values(self.fetch(stage.table), stage.p_value)
            elif isinstance(stage, Product):
                from probdb.engine.products import run_product

                results[stage] = run_product(stage, self)
            elif isinstance(stage, Precise):
                from probdb.engine.precise import run_precise

                results[stage] = run_precise(stage, self)
            elif isinstance(stage, Overlap):
                from probdb.engine.spatial import run_overlap

                results[stage] = run_overlap(stage, self)
            elif isinstance(stage, Fixpoint) and stage not in self._replaced:
                from probdb.engine.fixpoint import run_fixpoint

                for name, scan in run_fixpoint(stage, self).items():
                    self._replaced[Fixpoint(stage.relations, name, stage.invents, stage.span)] = scan
        self._results.update(results)
        self._replaced.update((stage, self.hold(data)) for stage, data in results.items())

    def totals(self, totals: Sequence[Total]) -> list["pa.Table"]:
        from probdb.engine.spatial import run_totals

        return run_totals(totals, self)

    def _values(self, table: Values) -> Scan:
        return self.store(self.hold(_as_arrow(table)))


def _as_arrow(table: Values) -> "pa.Table":
    import pyarrow as pa

    from probdb.data_loaders.arrays import from_values

    kinds = {INT: pa.int64(), REAL: pa.float64(), TEXT: pa.string(), BOOL: pa.bool_()}
    columns = zip(zip(*table.rows, strict=True), table.types, strict=True)
    arrays = [from_values(values, kinds[kind]) for values, kind in columns]
    return pa.Table.from_arrays(arrays, _scan("", table.types).columns)


def _scan(name: str, types: tuple[str, ...]) -> Scan:
    return Scan(name, tuple(f"c{place}" for place in range(len(types))), types)


def _is_long(table: Table) -> bool:
    return isinstance(table, Values) and len(table.rows) * len(table.types) > _MOST_WRITTEN_VALUES


def _located(error: Error, checks: Sequence[Check]) -> Error:
    for check in checks:
        if error.message.startswith(fault_prefix(check)):
            return check.span.error(
                check.message + error.message.removeprefix(fault_prefix(check)), check.hint
            )
    return error
