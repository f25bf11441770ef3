"""What the stages that are not SQL may ask of the engine."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from probdb.plan.nodes import Scan, Table
from probdb.settings import Limits

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.store.snapshot import Snapshot


class Runner(Protocol):
    snapshot: "Snapshot"
    limits: Limits
    deadline: float  # on time.monotonic()
    kept: dict[Hashable, Any]  # what one stage leaves for the next, until the query ends

    def fetch(self, table: Table, limit: int | None = None) -> "pa.Table":
        """Run a plan, for at most `limit` rows. Its columns are named c0, c1 and so on."""

    def fetch_coded(self, table: Table) -> "pa.Table":
        """For many rows. Text that is held as codes comes as an Arrow dictionary."""

    def hold(self, data: "pa.Table") -> Scan:
        """Make Arrow data a table of plans, until the query ends."""

    def store(self, table: Table) -> Scan:
        """Run a plan and keep its rows inside DuckDB, until the query ends."""

    def scratch(self) -> AbstractContextManager["Runner"]:
        """Another runner, whose tables are freed on exit."""


def held(runner: Runner, columns: "Sequence[pa.Array | pa.ChunkedArray]", types: Sequence[str]) -> Scan:
    from probdb.engine.arrow_tables import result_table

    return replace(runner.hold(result_table(columns)), types=tuple(types))
