"""A user's own table, as a deterministic, probabilistic or choice relation."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.wording import counted
from probdb.duck import shared_instance
from probdb.errors import Error, did_you_mean, warn
from probdb.loading.frames import to_arrow
from probdb.loading.overview import describe_table
from probdb.loading.report import Report, finish, source_rows, stem
from probdb.publishing.upkeep import keep_live
from probdb.store import Snapshot, Store, TableInfo, parquet
from probdb.store.names import check_name
from probdb.store.profile import profile

_CHOICE_SLACK = 1e-9


@dataclass(frozen=True)
class UserTable:
    rows: pa.Table
    info: TableInfo
    notes: tuple[str, ...]
    file: Path | None


def prepare_table(
    snapshot: Snapshot,
    name: str,
    data: Any,
    *,
    probability: str | None = None,
    choice: str | None = None,
    columns: Sequence[str] | None = None,
) -> UserTable:
    """Check a file, a frame, Arrow data or rows, and describe it. Nothing is stored."""
    check_name(name, snapshot.names)
    table = _checked_table(name, data, probability, choice, columns, None)
    with shared_instance().cursor() as connection:
        info = profile(connection, parquet.as_query(connection, table.rows), table.info, snapshot.grid)
    return with_fields(table, info=info)


def _checked_table(
    name: str,
    data: Any,
    probability: str | None,
    choice: str | None,
    columns: Sequence[str] | None,
    sheet: str | None,
) -> UserTable:
    """Its `info` has only what is known without profiling the rows."""
    if probability is not None and choice is not None:
        raise Error("a table has a probability column or a choice column, not both")
    file = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    notes: Sequence[str] = ()
    if file:
        from probdb.data_loaders.sheets.tables import read_table

        data, notes = read_table(file, sheet=sheet)
    elif sheet is not None:
        raise Error("only a workbook has sheets")
    try:
        rows = to_arrow(data, columns)
        probability, choice = _column_named(rows, probability), _column_named(rows, choice)
        info = TableInfo(name, "user", (), probability=probability, choice=choice)
        if weight := probability or choice:
            rows = _weighted(rows, weight, is_choice=choice is not None)
            info = with_fields(info, keys=(tuple(other for other in rows.column_names if other != weight),))
    except Error as error:
        error.file = str(file) if file else None
        raise
    return UserTable(rows, info, tuple(notes), file)


def load_table(
    store: Store,
    data: Any,
    name: str | None = None,
    probability: str | None = None,
    choice: str | None = None,
    replace: bool = False,
    *,
    sheet: str | None = None,
    made_from: Path | None = None,
) -> Report:
    """`made_from` is the file to record for data that is in memory."""
    if name is None:
        if not isinstance(data, str | os.PathLike):
            raise Error("a table from memory needs a name")
        name = stem(Path(data))
    check_name(name, store.snapshot().names)
    table = _checked_table(name, data, probability, choice, None, sheet)
    counts = {name: table.rows.num_rows}
    options = {"probability": probability, "choice": choice, "sheet": sheet}
    with store.commit() as change:
        info = change.add_table(table.info, table.rows, replace_old=replace)
        change.record(source_rows("table", name, [*filter(None, [table.file or made_from])], options, counts))
        keep_live(change)
    return finish([*table.notes, f"Relation {describe_table(info)}."], counts, _name_warnings(name))


def _name_warnings(name: str) -> list[str]:
    from probdb.language.prelude import prelude

    if not name.isidentifier():
        return [f"A program can't name {name!r}, though SQL can. Use --name with letters, digits and _ only."]
    if name[0].isupper() and name in prelude()[0]:
        return [
            f"This table takes the place of the prelude's {name} in every program. --name gives another name."
        ]
    return []


def _column_named(rows: pa.Table, name: str | None) -> str | None:
    """The column's own spelling: no two differ in letter case alone."""
    if name is None:
        return None
    spellings: dict[str, str] = {column.lower(): column for column in rows.column_names}
    if str(name).lower() not in spellings:
        hint = (
            did_you_mean(str(name), rows.column_names) or f"The columns are {', '.join(rows.column_names)}."
        )
        raise Error(f"there is no column {name!r}", hint=hint)
    return spellings[str(name).lower()]


def _weighted(rows: pa.Table, weight: str, *, is_choice: bool) -> pa.Table:
    """The rows with their weights as doubles, and with each tuple once."""
    rows = rows.set_column(rows.column_names.index(weight), weight, _probabilities(rows[weight], weight))
    rows = _without_repeats(rows, weight)
    if is_choice and (total := math.fsum(arrow.to_numpy(rows[weight]))) > 1 + _CHOICE_SLACK:
        raise Error(
            f"the weights in {weight!r} sum to {total:.12g}, but those of a choice sum to at most 1",
            hint="Divide them by their sum, or make it the probability column if the rows are independent.",
        )
    return rows


def _probabilities(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    numeric = column.type in (pa.int64(), pa.float64())
    if numeric and not column.null_count:
        values = arrow.to_numpy(column)
        if ((values >= 0) & (values <= 1)).all():
            return column.cast(pa.float64())
    numbers = [_probability(value, name, row) for row, value in enumerate(column.to_pylist(), 1)]
    return pa.chunked_array([arrow.from_values(numbers, pa.float64())])


def _probability(value: Any, column: str, row: int) -> float:
    try:
        if 0 <= (number := float(value)) <= 1:
            return number
    except (TypeError, ValueError):
        pass
    found = "is empty" if value is None else f"is {value!r}"
    raise Error(f"in row {row} of the data, {column!r} {found}, but a probability is a number from 0 to 1")


def _without_repeats(rows: pa.Table, weight: str) -> pa.Table:
    others = rows.drop_columns(weight).columns
    key = [f"c{place}" for place in range(len(others))]
    numbered = pa.Table.from_arrays([*others, arrow.from_numpy(np.arange(rows.num_rows))], [*key, "repeat"])
    with shared_instance().cursor() as connection:
        found = connection.execute(
            f"""SELECT min(repeat) OVER (PARTITION BY {", ".join(key) or "true"}) AS original, repeat
            {parquet.as_query(connection, numbered)} QUALIFY original < repeat ORDER BY ALL"""
        ).fetchnumpy()
    originals, repeats, weights = found["original"], found["repeat"], arrow.to_numpy(rows[weight])
    if not len(repeats):
        return rows
    if (differs := weights[originals] != weights[repeats]).any():
        first, other = originals[differs][0], repeats[differs][0]
        raise Error(
            f"rows {first + 1} and {other + 1} of the data are the same tuple, "
            f"but {weight!r} is {weights[first]} in one and {weights[other]} in the other",
            hint="Keep one of them, or add a column that tells them apart.",
        )
    example = f"row {repeats[0] + 1}, which repeats row {originals[0] + 1}"
    warn(f"A repeated row counts once: {counted(len(repeats), 'row')}, such as {example}.")
    return rows.take(arrow.from_numpy(np.delete(np.arange(rows.num_rows), repeats)))
