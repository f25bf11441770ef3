"""A DuckDB instance that has a snapshot's tables, and the SQL functions, as they are needed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import duckdb

from probdb.duck import new_instance, spill_folder
from probdb.engine.own_functions import OwnFunction
from probdb.engine.resident import Resident
from probdb.engine.stored_loadings import cached_loadings
from probdb.plan.nodes import Scan, Select
from probdb.sql.functions import create_functions, with_dependencies
from probdb.sql.quoting import identifier
from probdb.store import Snapshot, TableInfo, parquet

if TYPE_CHECKING:
    import pyarrow as pa


class Session:
    def __init__(self, snapshot: Snapshot, *, resident: bool = False) -> None:
        self.snapshot = snapshot
        self.resident = Resident(snapshot, self.provide) if resident else None
        self.own_tables: dict[str, TableInfo] = {}
        self.own_functions: dict[str, OwnFunction] = {}
        self._spill = spill_folder()
        # The rest of the memory is for kernels and results.
        self.connection = new_instance(2 / 3, self._spill.path)
        # Plans share their subplans already, and the search for more takes longer than a small query.
        self.connection.execute(
            "SET GLOBAL parquet_metadata_cache = true; SET disabled_optimizers = 'common_subplan'"
        )
        self._attached: set[str] = set()
        self._functions: set[str] = set()

    def follow(self, snapshot: Snapshot) -> None:
        """Go over to a later version of the database."""
        if snapshot is self.snapshot:
            return
        for name in self._attached:
            published = self.snapshot.published.get(name)
            kind = "MACRO TABLE" if published and published.query and published.parameters else "VIEW"
            self.connection.execute(f"DROP {kind} IF EXISTS {identifier(name)}")
        if self.resident:
            self.resident.follow(snapshot)
        self._attached.clear()
        self.snapshot = snapshot

    def provide(self, names: Iterable[str]) -> duckdb.DuckDBPyConnection:
        """The connection, with these tables, views and published macros in it."""
        own = {name.casefold() for name in self.own_tables}
        wanted = {name for name in names if name.casefold() not in own}
        if missing := wanted.intersection(self.snapshot.names) - self._attached:
            self.snapshot.attach(self.connection, missing)
            self._attached |= missing
        return self.connection

    def keeps_matrix(self, scan: Scan, selection: Select) -> bool:
        """Whether a selection from a stored table is at hand as a matrix, or is worth making one."""
        if cached_loadings(self.snapshot, selection):
            return True
        return bool(self.resident and self.resident.keeps_matrix(scan, selection))

    def provide_functions(self, names: Iterable[str]) -> None:
        if missing := set(names) - self._functions:
            needed = {function.name for function in with_dependencies(missing)}
            create_functions(self.connection, needed)
            self._functions |= needed

    def add_table(self, info: TableInfo, rows: "pa.Table") -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(
                f"CREATE OR REPLACE TABLE {identifier(info.name)} AS {parquet.as_query(cursor, rows)}"
            )
        self.own_tables[info.name] = info

    def add_function(self, function: OwnFunction) -> None:
        function.create(self.connection, replace=function.name in self.own_functions)
        self.own_functions[function.name] = function

    def close(self) -> None:
        self.connection.close()
        self._spill.close()
