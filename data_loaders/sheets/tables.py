"""A user's own table, from CSV, TSV, a workbook or Parquet, with a type for each column."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probdb.arrays import arrow
from probdb.data_loaders.files import read_parquet
from probdb.data_loaders.sheets.cells import PARQUET_SUFFIXES, lookalikes
from probdb.data_loaders.sheets.layout import looks_numeric
from probdb.data_loaders.sheets.numerals import MISSING, plain
from probdb.data_loaders.sheets.text_columns import TextColumns, read_text_columns
from probdb.errors import Error

_THOUSANDS = {".": ", '", ",": ". '"}  # by decimal mark
_ACCOUNTING = r"\([\d.,]+\)|[\d.,]+-"
_SPREADSHEET_ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|#+)"


def _number(mark: str) -> str:
    """A leading zero, as in 007, makes an id and no number."""
    whole = rf"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{_THOUSANDS[mark]}][0-9]{{3}})+)"
    fraction = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return rf"[-+]?(?:{fraction}(?:e[-+]?[0-9]{{1,3}})?|inf|infinity)"


@dataclass(frozen=True)
class _Column:
    """`written` are the distinct cells that are not missing, and `values` the same in plain characters.

    `marks` are the decimal marks with which all the values are numbers.
    """

    name: str
    cells: pa.Array
    written: pa.Array
    values: pa.Array
    marks: list[str]
    source: TextColumns

    def spread(self, typed: pa.Array) -> pa.Array:
        """A column from one item for each of the values, with nulls for the missing cells."""
        return typed.take(pc.index_in(self.cells, self.written))

    def first_with(self, pattern: str) -> str | None:
        found = self.written.filter(pc.match_substring_regex(self.values, pattern))
        return found[0].as_py() if len(found) else None

    def line_of(self, cell: str) -> int:
        is_it = pc.is_in(self.cells, arrow.from_values([cell], pa.string()))
        return int(self.source.lines[pc.indices_nonzero(is_it)[0].as_py()])

    def error(self, cell: str, fault: str, hint: str) -> Error:
        return self.source.sheet.error(f"{cell!r} in column {self.name!r} {fault}", self.line_of(cell), hint)


def read_table(path: Path, sheet: str | None = None) -> tuple[pa.Table, list[str]]:
    """The table, and notes on how it was read. Columns are int64, double, bool or text."""
    if path.suffix.lower() in PARQUET_SUFFIXES and sheet is None:
        return read_parquet(path), []
    return typed_table(read_text_columns(path, sheet))


def typed_table(source: TextColumns) -> tuple[pa.Table, list[str]]:
    named = zip(source.names, source.cells, strict=True)
    kept = [(name, cells) for name, cells in named if name or not _all_match(cells, "")]
    names = _column_names([name for name, _ in kept])
    columns = [_column(name, cells, source) for name, (_, cells) in zip(names, kept, strict=True)]
    marks = {column.marks[0] for column in columns if len(column.marks) == 1}
    notes = list(source.notes)
    return pa.Table.from_arrays([_typed(column, marks, notes) for column in columns], names), notes


def _column_names(headers: list[str]) -> list[str]:
    """A name for each column. SQL takes names that differ only in case for the same."""
    names: dict[str, str] = {}
    for position, header in enumerate(headers, 1):
        name, copy = header or f"column{position}", 1
        while name.casefold() in names:
            copy += 1
            name = f"{header or f'column{position}'}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)


def _all_match(texts: pa.Array, pattern: str) -> bool:
    """The first few nearly always settle it where the answer is no."""
    return not any(_matches(part, pattern).false_count for part in (texts[:100], texts[100:]))


def _column(name: str, cells: pa.Array, source: TextColumns) -> _Column:
    written = values = cells.unique()
    if pc.string_is_ascii(written).false_count:
        values = arrow.from_values(list(map(plain, written.to_pylist())), pa.string())
    present = pc.invert(_matches(values, MISSING.pattern))
    written, values = written.filter(present), values.filter(present)
    marks = [mark for mark in _THOUSANDS if _all_match(values, _number(mark))]
    return _Column(name, cells, written, values, marks, source)


def _typed(column: _Column, table_marks: set[str], notes: list[str]) -> pa.Array:
    if not len(column.values):
        return _text(column)
    if _all_match(column.values, "true|false"):
        return column.spread(_matches(column.values, "true"))
    if not column.marks:
        notes += [*_check_text(column), *_two_spellings(column)]
        return _text(column)
    mark = _decimal_mark(column, table_marks)
    if (numbers := _numbers(column.values, mark)) is None:
        return _text(column)
    if mark == ",":
        notes.append(f"Column {column.name!r} was read with a decimal comma.")
    if "date" in re.split(r"[\W_]", column.name.lower()):
        notes.append(f"Column {column.name!r} holds numbers, which were not turned into dates.")
    return column.spread(numbers)


def _text(column: _Column) -> pa.Array:
    """Only an empty cell is null: NA may be a name."""
    is_filled = pc.binary_length(column.cells).cast(pa.bool_())
    return pc.if_else(is_filled, column.cells, pa.nulls(len(column.cells), pa.string()))


def _decimal_mark(column: _Column, table_marks: set[str]) -> str:
    if len(column.marks) == 1:
        return column.marks[0]
    if (marked := column.first_with("[.,]")) is None:
        return "."
    if "," in marked and len(table_marks) == 1:
        return next(iter(table_marks))
    if "," not in marked and (table_marks != {","} or column.source.sheet.name):
        return "."
    hint = "Save the numbers with a decimal point and no thousands separator."
    raise column.error(marked, "may have a decimal mark or a thousands separator", hint)


def _numbers(values: pa.Array, mark: str) -> pa.Array | None:
    """None for whole numbers that are too long to be anything but ids."""
    for needless in f"+{_THOUSANDS[mark]}":
        values = pc.replace_substring(values, needless, "")
    if _all_match(values, "-?[0-9]+"):
        try:
            return values.cast(pa.int64())
        except pa.ArrowInvalid:
            return None
    reals = pc.replace_substring(values, mark, ".").cast(pa.float64())
    numbers = arrow.to_numpy(reals)
    return (
        reals.cast(pa.int64()) if np.all((np.abs(numbers) < 2**53) & (numbers == numbers.round())) else reals
    )


def _two_spellings(column: _Column) -> list[str]:
    # Arrow clears a long column of ids far sooner than `lookalikes` does.
    distinct = len(pc.utf8_rtrim(pc.utf8_lower(column.values), ".").unique())
    if distinct < len(column.values) and (pair := lookalikes(column.written.to_pylist())):
        return [f"Column {column.name!r} has both {pair[0]!r} and {pair[1]!r}, which stay apart."]
    return []


def _check_text(column: _Column) -> list[str]:
    """Refuse, or tell of, the few cells that keep a column from being numbers."""
    is_odd = pc.invert(_matches(column.values, "|".join(map(_number, _THOUSANDS))))
    odd, start = column.written.filter(is_odd), f"Column {column.name!r} is text, as"
    if not len(odd):
        line = column.line_of(column.first_with(",") or "")
        return [f"{start} it mixes decimal points and commas (line {line})."]
    cell = odd[0].as_py()
    if _all_match(odd, _SPREADSHEET_ERROR):
        raise column.error(cell, "is a spreadsheet error", "Correct the cell, or empty it.")
    if len(odd) < len(column.values) and _all_match(column.values.filter(is_odd), _ACCOUNTING):
        raise column.error(cell, "may be a negative number", "Write a minus sign before the number.")
    if len(odd) * 2 <= len(column.values) and not looks_numeric(cell):
        return [f"{start} line {column.line_of(cell)} has {cell!r} among its numbers."]
    return []
