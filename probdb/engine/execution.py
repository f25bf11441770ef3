"""Runs one plan: the stages that are not SQL as their inputs become ready, and SQL for all between them."""

import sys
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, TypeGuard

from probdb.engine.failures import guarded, out_of_time
from probdb.engine.session import Session
from probdb.engine.stages import Sample, is_stage, reads_its_own_inputs, run_stages, stopping_points
from probdb.errors import Error, LimitError
from probdb.garbage import without_collecting
from probdb.logic.terms import BOOL, TYPE_OF, const
from probdb.plan.nodes import (
    Check,
    Fixpoint,
    Kept,
    Plan,
    Scan,
    Select,
    Table,
    Values,
    VoxelMap,
    inputs,
    tables_in,
)
from probdb.plan.properties import is_grouped, is_selection
from probdb.settings import Limits
from probdb.sql.functions import called_in
from probdb.sql.quoting import identifier, literal
from probdb.sql.statement import checked, fault_prefix, statement, to_sql
from probdb.store import parquet
from probdb.store.cache import RUNS, STORED_RADIUS

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_WRITTEN_VALUES = 400
_LONG_RESULT = 50_000


class Execution:
    def __init__(
        self, session: Session, plan: Plan, limits: Limits, deadline: float, sample: Sample | None = None
    ) -> None:
        """`sample` takes the place of counting lineages exactly."""
        self.snapshot = session.snapshot
        self.limits = limits
        self.deadline = deadline
        self.kept: dict[Hashable, Any] = {}
        self._session = session
        self._plan = plan
        self._sample = sample
        self._identity = object()
        self._cursor = session.connection.cursor()
        self._numbers = count()
        self._replaced: dict[Table, Scan] = {}  # where SQL finds each table that has been computed
        self._results: dict[Table, pa.Table] = {}  # of the stages
        self._verdict = checked(Values((), (BOOL,)), plan.checks)
        self._is_all_sql = not any(map(is_stage, tables_in(plan.result, self._verdict)))
        self._whole = checked(plan.result, list(map(_without_details, plan.checks)))
        roots = [self._whole] if self._is_all_sql else [plan.result, self._verdict]
        self._stops = stopping_points(*roots)

    def __enter__(self) -> "Execution":
        return self

    def __exit__(self, *_: object) -> None:
        self.kept.clear()
        self._cursor.close()

    def scratch(self) -> "Execution":
        return Execution(self._session, Plan(Values((), ()), ()), self.limits, self.deadline)

    def result(self) -> "pa.Table":
        """The checks on the data run before any stage, or else in the result's own statement."""
        if not self._is_all_sql:
            tables = tables_in(self._plan.result)
            has_maps = any(isinstance(table, VoxelMap) for table in tables)
            with _importing("probdb.engine.operators.totals" if has_maps else "pyarrow.compute"):
                self._check()
                if has_maps:
                    self._start(tables)
                return self.fetch(self._plan.result)
        try:
            return self.fetch(self._whole)
        except Error as error:
            if not isinstance(error, LimitError):
                self._check()  # for the details, and as a bad probability may have tripped something else
            raise

    def fetch(self, table: Table, limit: int | None = None) -> "pa.Table":
        if _is_plain_list(table):
            return _listed(table).slice(0, limit)
        self._prepare(table)
        if (columns := self._picked_columns(table)) is not None:
            return columns.slice(0, limit)
        sql = self._sql(table, limit, decode=True)
        if all(data.num_rows <= _LONG_RESULT for data in self._results.values()):
            # DuckDB then plans the query once and not twice. It copies the rows, which would slow a map.
            sql = f"CALL query({literal(sql)})"
        return self._arrow(sql)

    def forget(self, changed: Iterable[Table]) -> None:
        """Let these tables, and all that rest on them, be computed again when they are next read."""
        stale = set(changed)
        for table in tables_in(*self._replaced, *self._results):
            if table in stale or not stale.isdisjoint(inputs(table)):
                stale.add(table)
                self._replaced.pop(table, None)
                self._results.pop(table, None)
        self.kept.clear()

    def fetch_coded(self, table: Table) -> "pa.Table":
        self._prepare(table)
        return self._arrow(self._sql(table))

    def store(self, table: Table) -> Scan:
        self._prepare(table)
        sql, name = self._sql(table), f"kept#{next(self._numbers)}"
        with guarded(self._cursor, self.deadline, sql):
            self._cursor.execute(f"CREATE TEMP TABLE {identifier(name)} AS {sql}")
        return Scan(name, tuple(f"c{place}" for place in range(len(table.types))), table.types)

    def hold(self, data: "pa.Table") -> Scan:
        from probdb.engine.arrow_tables import plan_type

        name = parquet.register(self._cursor, data)
        return Scan(name, tuple(data.column_names), tuple(map(plan_type, data.schema.types)))

    def _check(self) -> None:
        try:
            if self._plan.checks:
                self.fetch(self._verdict)
        except Error as error:
            raise _located(error, self._plan.checks) from None

    def _start(self, tables: Sequence[Table]) -> None:
        """While the kernels are imported, verify files and compute the tables that need no question."""
        from probdb.store.cached_arrays import read_ahead

        self._session.provide(table.name for table in tables if isinstance(table, Scan))
        for table in tables:
            spheres = table.neighbourhoods if isinstance(table, VoxelMap) else ()
            if any(each.spheres.corpus_radius == STORED_RADIUS for each in spheres):
                read_ahead(self.snapshot.cache, RUNS)
            if isinstance(table, Kept) and not self._is_done(table) and not self._session.resident:
                self._replaced[table] = self.store(table)

    def _arrow(self, sql: str) -> "pa.Table":
        with guarded(self._cursor, self.deadline, sql):
            with _importing("pyarrow"):
                rows = self._cursor.sql(sql)
            return rows.to_arrow_table()

    def _picked_columns(self, table: Table) -> "pa.Table | None":
        """Putting the columns of a stage's result in order needs no SQL."""
        if not (isinstance(table, Select) and is_selection(table) and table.outputs and not table.where):
            return None
        if (rows := self._results.get(table.sources[0].table)) is None:
            return None
        from probdb.engine.arrow_tables import picked_columns

        return picked_columns(rows, table.outputs)

    def _is_done(self, table: Table) -> bool:
        return table in self._replaced or table in self._results

    def _read_by(self, root: Table) -> list[Table]:
        """The tables under the root, down to those that are done, each after those that it reads."""
        return tables_in(root, into=lambda table: not (self._is_done(table) or reads_its_own_inputs(table)))

    def _to_compute(self, root: Table) -> list[Table]:
        return [table for table in self._read_by(root) if not self._is_done(table)]

    def _sql(self, table: Table, limit: int | None = None, *, decode: bool = False) -> str:
        if time.monotonic() > self.deadline:
            raise out_of_time()
        self._use_kept(table)
        for stage in self._read_by(table) if self._results else ():
            if stage in self._results and stage not in self._replaced:
                self._replaced[stage] = self.hold(self._results[stage])
        tables = self._to_compute(table)
        scans = [each for each in tables if isinstance(each, Scan)]
        self._session.provide(scan.name for scan in scans)
        if scans and (resident := self._session.resident):
            self._replaced.update(resident.copies_for(tables, self._identity, self.deadline))
        names, careful = self._plan.names, self._plan.careful
        tree = statement(
            table, names, self._replaced, limit=limit, decode=decode, tuned=self._tuned, careful=careful
        )
        sql = to_sql(tree, dialect=None)
        self._session.provide_functions(called_in(sql))
        return sql

    def _use_kept(self, root: Table) -> None:
        resident = self._session.resident
        for table in self._to_compute(root):
            if resident and isinstance(table, Kept):
                query = partial(self._sql, table.sources[0].table)
                if rows := resident.kept(table, query, self.deadline):
                    self._replaced[table] = rows

    def _tuned(self, select: Select) -> Select:
        resident = self._session.resident
        return resident.with_voxel_numbers(select, self._replaced) if resident else select

    def _prepare(self, root: Table) -> None:
        """Compute all below the root that one statement can't, or that other statements need too."""
        self._use_kept(root)
        while ready := self._ready(root):
            plain = [table for table in ready if not is_stage(table)]
            for table in plain:
                self._replaced[table] = self.store(self.hold(_listed(table)) if _is_long(table) else table)
            if not plain:  # stages wait for each other, as those that run together share work
                self._run(ready)

    def _ready(self, root: Table) -> list[Table]:
        """The tables that are computed apart from the root's statement, and that wait for no other such."""
        waiting: set[Table] = set()
        ready = []
        for table in self._to_compute(root):
            if not (reads_its_own_inputs(table) or waiting.isdisjoint(inputs(table))):
                waiting.add(table)
            elif is_stage(table) or _is_long(table) or (table in self._stops and table is not root):
                waiting.add(table)
                ready.append(table)
        return ready

    def _run(self, stages: list[Table]) -> None:
        for stage in stages:
            if isinstance(stage, Fixpoint) and stage not in self._replaced:
                from probdb.engine.fixpoint import run_fixpoint

                self._replaced.update(run_fixpoint(stage, self))
        stages = [stage for stage in stages if not self._is_done(stage)]
        for stage, data in run_stages(stages, self, self._sample):
            self._results[stage] = data


@contextmanager
def _importing(module: str) -> Iterator[None]:
    """Import the module on a thread during the block. DuckDB works outside the GIL, so the two overlap."""
    if module in sys.modules:
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        pool.submit(without_collecting()(import_module), module)
        yield


def _is_plain_list(table: Table) -> TypeGuard[Values]:
    return (
        isinstance(table, Values)
        and bool(table.rows and table.types)
        and {*table.types} <= {*TYPE_OF.values()}
    )


def _is_long(table: Table) -> TypeGuard[Values]:
    return isinstance(table, Values) and len(table.rows) * len(table.types) > _MOST_WRITTEN_VALUES


def _listed(table: Values) -> "pa.Table":
    from probdb.engine.arrow_tables import values_table

    return values_table(table)


def _without_details(check: Check) -> Check:
    """Describing a fault takes much SQL, which is seldom needed."""
    if isinstance(check.faults, Select) and not is_grouped(check.faults):
        return replace(check, faults=replace(check.faults, outputs=(const(""),)))
    return check


def _located(error: Error, checks: Sequence[Check]) -> Error:
    for check in checks:
        if error.message.startswith(fault_prefix(check)):
            return check.span.error(
                check.message + error.message.removeprefix(fault_prefix(check)), check.hint
            )
    return error
