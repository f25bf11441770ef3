"""The body of a user's table as columns of text, before they get their types."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from probdb.arrays import arrow
from probdb.data_loaders.files import read_text
from probdb.data_loaders.sheets.cells import (
    Row,
    Sheet,
    check_size,
    delimited,
    is_text,
    read_sheets,
    split_text,
)
from probdb.data_loaders.sheets.layout import find_layout, says_total
from probdb.data_loaders.wording import some
from probdb.errors import Error
from probdb.garbage import without_collecting

_HEAD_LINES = 1000  # more than `find_layout` looks at


@dataclass(frozen=True)
class TextColumns:
    """`cells` are trimmed, and empty rather than null. `lines` has the line of each row."""

    sheet: Sheet
    names: list[str]
    cells: list[pa.Array]
    lines: NDArray[np.int64]
    notes: list[str]


@without_collecting()
def read_text_columns(path: Path, sheet: str | None) -> TextColumns:
    if sheet is None and is_text(path):
        text, delimiter = delimited(path, read_text(path))
        return _regular(path, text, delimiter) or by_rows([split_text(path, text, delimiter)])
    return by_rows(read_sheets(path, sheet))


def by_rows(sheets: list[Sheet]) -> TextColumns:
    chosen = next(filter(_holds_table, sheets), max(sheets, key=lambda found: len(found.rows)))
    layout = find_layout(chosen)
    notes = list(layout.notes)
    if others := [repr(other.name) for other in sheets if other is not chosen]:
        notes.insert(0, f"Read the sheet {chosen.name!r}, and not {some(others)}; --sheet picks another.")
    cells = [
        arrow.from_values([row.cells[index] for row in layout.rows], pa.string())
        for index in range(len(layout.names))
    ]
    return TextColumns(chosen, layout.names, cells, np.array([row.line for row in layout.rows]), notes)


def _holds_table(sheet: Sheet) -> bool:
    return sum(row.filled > 1 for row in sheet.rows[:200]) > 1


def _regular(path: Path, text: str, delimiter: str) -> TextColumns | None:
    """A long text with only rows of data of one width below its header, split by Arrow.

    None for any other: reading that row by row gives its layout, or the cause and the line of its fault.
    """
    *head, rest = text.split("\n", _HEAD_LINES)
    # Arrow takes neither a run of spaces for one delimiter, nor a quote after a space for an opening one.
    if len(head) < _HEAD_LINES or delimiter == " " or any(f'{c} "' in text for c in (delimiter, "\n", " ")):
        return None
    try:
        sample = split_text(path, "\n".join(head), delimiter)
        layout = find_layout(sample)
        above = sample.rows[: -len(layout.rows)]
        if len(layout.rows) < _HEAD_LINES // 2 or sample.rows[len(above) :] != layout.rows:
            return None
        first = layout.rows[0].line
        cells, lines = _split("\n".join([*head[first - 1 :], rest, ""]), delimiter, len(layout.names))
    except (Error, ValueError):
        return None
    last = Row(0, [column[-1].as_py() for column in cells], len(cells))
    may_be_footnote = last.filled == 1 < last.fields
    if says_total(last) or may_be_footnote or _made_of(cells, above).true_count:
        return None
    check_size(path, len(above) + len(lines), len(cells))
    return TextColumns(sample, layout.names, cells, first + lines, layout.notes)


def _split(body: str, delimiter: str, width: int) -> tuple[list[pa.Array], NDArray[np.int64]]:
    """The columns of the rows that are not blank, and how many lines come before each row."""
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.py_buffer(body.encode()),
        csv.ReadOptions(column_names=names),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    heights = np.ones(len(table), np.int64)
    for column in table.columns if '"' in body else ():
        heights += arrow.to_numpy(pc.count_substring(column, "\n"))
    if heights.sum() != body.count("\n"):
        raise ValueError("a quotation mark is never closed")
    cells = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
    kept = pc.indices_nonzero(pc.invert(_made_of(cells, [])))
    return [column.take(kept) for column in cells], (np.cumsum(heights) - heights)[arrow.to_numpy(kept)]


def _made_of(cells: list[pa.Array], rows: list[Row]) -> pa.Array:
    """Whether each row has nothing but blanks and cells of these rows, as a repeated header has."""
    known = (
        pc.is_in(column, arrow.from_values(["", *(row.cells[index] for row in rows)], pa.string()))
        for index, column in enumerate(cells)
    )
    return reduce(pc.and_, known)
