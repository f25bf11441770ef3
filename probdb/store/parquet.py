"""Writing rows to Parquet, through DuckDB so that sorting keeps within the memory setting."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.duck import new_instance
from probdb.interrupts import watched
from probdb.sql.quoting import identifier, literal
from probdb.store import durable

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

# A filter on a sorted column reads one or two groups, and a scan has enough of them for every core.
ROW_GROUP = 61_440


def connect(spill: Path | None = None) -> DuckDBPyConnection:
    # The other half of the memory is for the Arrow data being stored.
    return new_instance(1 / 2, spill)


def as_query(connection: DuckDBPyConnection, rows: Any) -> str:
    """A query that gives the rows, which are a query already, an Arrow table, or a stream to read once."""
    return rows if isinstance(rows, str) else f"FROM {identifier(register(connection, rows))}"


def register(connection: DuckDBPyConnection, rows: Any) -> str:
    """The name of a view of an Arrow table, or of a stream to read once."""
    if hasattr(rows, "to_arrow_reader"):
        rows = rows.to_arrow_reader(ROW_GROUP)
    elif hasattr(rows, "to_batches"):  # DuckDB gives each batch to one thread
        rows = type(rows).from_batches(rows.to_batches(ROW_GROUP), rows.schema)
    name = f"rows-{durable.token()}"
    connection.register(name, rows)  # DuckDB needs a table's length to hash the smaller side of a join
    return name


def stream(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
    """Rows that are made as they are read, in batches that DuckDB's threads can share."""
    import pyarrow as pa

    pieces = (batch.slice(row, ROW_GROUP) for batch in batches for row in range(0, len(batch), ROW_GROUP))
    return pa.RecordBatchReader.from_batches(schema, pieces)


def write(connection: DuckDBPyConnection, query: str, path: Path, *, small_integers: bool = False) -> None:
    """Packing the bits of `small_integers` takes half the time of compressing them, and less room."""
    encoding = (
        "COMPRESSION uncompressed, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 1000"
        if small_integers
        else f"COMPRESSION snappy, DICTIONARY_SIZE_LIMIT {ROW_GROUP // 2}"
    )
    with watched(connection.interrupt):
        connection.execute(
            f"""COPY ({query}) TO {literal(str(path))} (
                FORMAT parquet, {encoding}, ROW_GROUP_SIZE {ROW_GROUP},
                WRITE_BLOOM_FILTER false, USE_TMP_FILE false)"""
        )
