"""A result's rows in order, and as delimited text.

DuckDB does both: it is loaded already, and it can sort and print every type that SQL gives.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from probdb.duck import as_error, shared_instance
from probdb.errors import Error, warn
from probdb.render.columns import is_text, score_column
from probdb.render.roles import Roles, is_number, with_roles
from probdb.sql.quoting import literal
from probdb.store.parquet import as_query

if TYPE_CHECKING:
    import pyarrow as pa

# A spreadsheet computes what starts with one of = + - @, but a bare "-left" or "+1" can do nothing.
_FORMULA = r"^\s*(=|[-+@](?s:.*)[(|!])"
_catalogs = count()


@contextmanager
def scratch(*, private: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    """Views need a `private` catalog, as other threads may be reading other databases."""
    catalog = f"private_{next(_catalogs)}"
    with shared_instance().cursor() as connection:
        connection.execute("SET enable_progress_bar = false")
        if private:
            connection.execute(f"ATTACH ':memory:' AS {catalog}; USE {catalog}")
        try:
            yield connection
        except duckdb.Error as error:
            raise as_error(error) from error
        finally:
            if private:
                connection.execute(f"USE memory; DETACH {catalog}")


def by_position(connection: duckdb.DuckDBPyConnection, table: pa.Table) -> str:
    """A query of the table with the columns c0, c1, ..., as DuckDB would merge the names v and V."""
    return as_query(connection, table.rename_columns([f"c{index}" for index in range(table.num_columns)]))


def best_first(table: pa.Table, limit: int | None = None) -> pa.Table:
    """By `z_score`, else by `prob`, and then by each column from the left."""
    if table.num_rows < 2:
        return table
    order = [f"c{index}" for index in range(table.num_columns)]
    if score := score_column(table):
        column = order[table.column_names.index(score)]
        rank = column if score == "z_score" else f"CASE WHEN {column} > 0 THEN ln({column}) END"
        # Rounded, since the last bits of a sum depend on the order in which threads finish.
        order.insert(0, f"nullif(round({rank}, 9)::DOUBLE, 'NaN'::DOUBLE) DESC NULLS LAST")
    with scratch() as connection:
        query = f"{by_position(connection, table)} ORDER BY {', '.join(order)}"
        rows = connection.sql(query if limit is None else f"{query} LIMIT {limit}").to_arrow_table()
    return with_roles(rows.rename_columns(table.column_names), Roles(table))


def with_plain_types(table: pa.Table) -> pa.Table:
    """Only numbers, truth values and text. Python can't hold every date, nor pandas every union."""
    import pyarrow as pa

    plain = [is_number(kind) or is_text(kind) or pa.types.is_boolean(kind) for kind in table.schema.types]
    if all(plain):
        return table
    cells = ", ".join(
        f"c{index}" if is_plain else f"c{index}::VARCHAR" for index, is_plain in enumerate(plain)
    )
    with scratch() as connection:
        rows = connection.sql(f"SELECT {cells} {by_position(connection, table)}").to_arrow_table()
    return rows.rename_columns(table.column_names)


def write_delimited(table: pa.Table, path: Path, delimiter: str = ",", *, exact: bool = False) -> None:
    """UTF-8 with a header. Unless `exact`, text that a spreadsheet would run gets a leading apostrophe."""
    header = ", ".join(f"{literal(name)} AS c{index}" for index, name in enumerate(table.column_names))
    texts = [f"c{index}" for index, field in enumerate(table.schema) if is_text(field.type)]
    with scratch() as connection:
        if texts and not exact:
            found = " OR ".join(f"regexp_matches({name}, {literal(_FORMULA)})" for name in texts)
            if connection.sql(f"{by_position(connection, table)} WHERE {found} LIMIT 1").fetchall():
                warn(
                    "text that a spreadsheet would run as a formula was written with an apostrophe before "
                    "it; .xlsx and .parquet keep it as it is"
                )
        cell = "COLUMNS(*)::VARCHAR"
        shown = cell if exact else rf"regexp_replace({cell}, {literal(_FORMULA)}, '''\0')"
        cells = ", ".join(
            shown.replace("COLUMNS(*)", name) if name in texts else f"{name}::VARCHAR"
            for name in (f"c{index}" for index in range(table.num_columns))
        )
        connection.execute(
            f"""COPY (SELECT {shown} FROM (SELECT {header})
                      UNION ALL SELECT {cells} FROM ({by_position(connection, table)}))
                TO {literal(str(path))} (FORMAT csv, HEADER false, DELIMITER {literal(delimiter)},
                                         COMPRESSION 'none', USE_TMP_FILE false)"""
        )


def csv_bytes(table: pa.Table) -> bytes:
    """The rows in the order that they have, with their text exactly as it is."""
    with tempfile.TemporaryDirectory(prefix="probdb-") as folder:
        path = Path(folder, "rows")
        write_delimited(table, path, exact=True)
        return path.read_bytes()


def write_parquet(table: pa.Table, provenance: str, path: Path) -> None:
    import pyarrow.parquet

    with path.open("wb") as file:
        try:
            pyarrow.parquet.write_table(table.replace_schema_metadata({"probdb": provenance}), file)
        except pyarrow.ArrowNotImplementedError as error:
            message = f"a column has a type that can't be written as Parquet ({error})"
            raise Error(message, hint="Cast it to VARCHAR, or save a .csv file.") from error
