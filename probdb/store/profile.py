"""What the planner may rely on in a table, found by looking at its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from probdb.sql.quoting import identifier
from probdb.sql.schema import Column
from probdb.store.manifest import Lattice, TableInfo
from probdb.voxels.geometry.grid import Grid

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_XYZ = ("x", "y", "z")


def columns_of(connection: DuckDBPyConnection, query: str) -> tuple[Column, ...]:
    described = connection.execute(f"DESCRIBE {query}").fetchall()
    return tuple(Column(name, kind, nullable=True) for name, kind, *_ in described)


def count_rows(
    connection: DuckDBPyConnection, query: str, columns: Sequence[Column]
) -> tuple[int, tuple[Column, ...]]:
    """The number of rows, and the columns with `nullable` as found."""
    counts = ", ".join(f"count({identifier(column.name)})" for column in columns)
    [(rows, *filled)] = connection.execute(f"SELECT count(*), {counts} FROM ({query})").fetchall()
    return rows, tuple(replace(c, nullable=count < rows) for c, count in zip(columns, filled, strict=True))


def profile(connection: DuckDBPyConnection, query: str, table: TableInfo, grid: Grid) -> TableInfo:
    """`table` with the columns, the count, the key (unless it declares one) and the lattice of the rows."""
    rows, columns = count_rows(connection, query, columns_of(connection, query))
    descriptions = {column.name: column.description for column in table.columns}
    columns = tuple(replace(column, description=descriptions.get(column.name, "")) for column in columns)
    table = replace(table, columns=columns, rows=rows)
    if not table.keys:
        key = tuple(name for name in table.column_names if name not in (table.probability, table.choice))
        if _count_distinct(connection, query, key) == rows:
            table = replace(table, keys=(key,))
    return replace(table, lattice=_lattice(connection, query, table, grid))


def _count_distinct(connection: DuckDBPyConnection, query: str, names: Sequence[str]) -> int:
    listed = ", ".join(map(identifier, names)) or "true"
    [(count,)] = connection.execute(
        f"SELECT count(*) FROM (SELECT DISTINCT {listed} FROM ({query}))"
    ).fetchall()
    return int(count)


def _lattice(connection: DuckDBPyConnection, query: str, table: TableInfo, grid: Grid) -> Lattice | None:
    numeric = {c.name for c in table.columns if c.type in ("DOUBLE", "BIGINT") and not c.nullable}
    if not numeric.issuperset(_XYZ):
        return None
    import numpy as np

    columns = connection.execute(
        f"SELECT DISTINCT x::DOUBLE, y::DOUBLE, z::DOUBLE FROM ({query})"
    ).fetchnumpy()
    points = np.column_stack(list(columns.values()))
    if not (np.abs(points) < 2**31).all() or (grid.snap(points) != points).any():
        return None
    return Lattice(_XYZ, inside_mask=bool(grid.contains(points).all()))
