"""Delimited text and workbooks as grids of text, which every reader of people's tables starts from."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from probdb.data_loaders.files import read_parquet, read_text, reading, tidy
from probdb.data_loaders.sheets.numerals import coordinate, plain
from probdb.errors import Error, LimitError, did_you_mean

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
MAX_CELLS = 50_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_JSON_START = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:|\s*\[\s*\[')
_EXCEL_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)


class Row(NamedTuple):
    """`cells` are trimmed and padded to the sheet's width. `fields` is how many the source had."""

    line: int
    cells: list[str]
    fields: int

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank. Only a workbook's sheets have a name."""

    path: Path
    name: str | None
    rows: list[Row]

    @property
    def label(self) -> str:
        return self.path.name + (f", sheet {self.name!r}" if self.name else "")

    def error(self, message: str, line: int | None = None, hint: str | None = None) -> Error:
        where = f" (sheet {self.name!r})" if self.name else ""
        return Error(message + where, file=str(self.path), line=line, hint=hint)


def is_workbook(path: Path) -> bool:
    """Told by content, as programs write tab-separated text under the name .xls."""
    if path.is_fifo():  # What is read from a pipe is gone.
        return False
    with reading(path, "a table"), path.open("rb") as file:
        return file.read(4) in _WORKBOOK_SIGNATURES


def is_text(path: Path) -> bool:
    """Whether it is to be read as text. A workbook's suffix on anything else is an error."""
    suffix = path.suffix.lower()
    if is_workbook(path) or suffix in PARQUET_SUFFIXES:
        return False
    if suffix in WORKBOOK_SUFFIXES and suffix != ".xls":
        raise Error("it is empty, damaged or not a workbook", file=str(path))
    return True


def read_sheets(path: Path, sheet: str | None = None) -> list[Sheet]:
    """The visible sheets with anything in them, or the one with the given name or number."""
    if is_workbook(path):
        sheets = _workbook_sheets(path, sheet)
    elif sheet is not None:
        raise Error("a sheet is named, but this is not a workbook", file=str(path))
    elif is_text(path):
        sheets = [split_text(path, *delimited(path, read_text(path)))]
    else:
        table = read_parquet(path)
        values = [table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)]
        sheets = [_sheet(path, None, enumerate(([_text(value) for value in row] for row in values), 1))]
    if not any(found.rows for found in sheets):
        raise Error("it is empty" if sheet is None else f"the sheet {sheet!r} is empty", file=str(path))
    return [found for found in sheets if found.rows]


def delimited(path: Path, text: str) -> tuple[str, str]:
    """The text of a table without its wrapping, and its delimiter. Lines keep their numbers."""
    if text.lstrip()[:9].lower().startswith(("<!doctype", "<html", "<?xml", "<table", "{\\rtf", "%pdf")):
        raise Error("it is a document or a web page, not a table", file=str(path), hint="Save it as CSV.")
    if _JSON_START.match(text):
        raise Error("it is JSON, not a table", file=str(path), hint="Save it as CSV or Parquet.")
    text = _CODE_FENCE.sub("", text) if "```" in text else text
    if stated := _EXCEL_SEPARATOR.match(text):
        text, delimiter = text[stated.end() :], stated[1]
    else:
        delimiter = _delimiter(text[:200_000], spaces=path.suffix.lower() not in (".csv", ".tsv"))
    if delimiter == " ":
        text = re.sub(r"[ \t]+$", "", text, flags=re.MULTILINE).replace("\t", " ")
    return text, delimiter


def split_text(path: Path, text: str, delimiter: str) -> Sheet:
    # A blank line at the end comes back as an empty record, unless a quote is still open.
    records = []
    try:
        for record in _records(text + "\n\n", delimiter):
            records.append(record)
    except csv.Error:
        records.append((records[-1][0] + 1 if records else 1, ["a field past the reader's limit"]))
    if records[-1][1]:
        raise Error("a quotation mark is opened and never closed", file=str(path), line=records[-1][0])
    if not (sheet := _sheet(path, None, records)).rows:
        raise Error("it is empty", file=str(path))
    return sheet


def lookalikes(cells: Iterable[str]) -> tuple[str, str] | None:
    """The first two cells that differ only in letter case, character width or a final period."""
    spellings: dict[str, str] = {}
    for cell in dict.fromkeys(cells):
        earlier = spellings.setdefault(plain(cell).casefold().removesuffix("."), cell)
        if earlier and earlier != cell:
            return earlier, cell
    return None


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for fields in reader:
        yield line, fields
        line = reader.line_num + 1


def _delimiter(sample: str, spaces: bool) -> str:
    """The delimiter that gives the most rows of one width; a tab for a single column."""

    def rows(delimiter: str) -> list[list[str]]:
        text = sample[: csv.field_size_limit()]
        records = (
            fields for _, fields in _records(text.replace("\t", " ") if delimiter == " " else text, delimiter)
        )
        return list(islice((row for row in records if "".join(row).strip() and row[0][:1] != "#"), 200))

    def agreement(delimiter: str) -> float:
        widths = [len(row) for row in rows(delimiter)]
        split = [width for width in widths if width > 1]
        if not split or (widths[0] == 1 and len(split) * 2 <= len(widths)):
            return 0
        return (len(split) + Counter(split).most_common(1)[0][1]) / len(widths)

    best = max("\t;,|", key=agreement)
    if spaces and agreement(best) < 1 and agreement(" ") > 1:
        last = [field for field in rows(" ")[-1] if field]
        if coordinate(last[0]) is not None or sum(coordinate(field) is not None for field in last) > 1:
            return " "
    return best if agreement(best) else "\t"


def _workbook_sheets(path: Path, wanted: str | None) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with reading(path, "a workbook"), path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            names = [
                entry.name
                for entry in book.sheets_metadata
                if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
            ]
            sheets = []
            for name in names if wanted is None else [_sheet_named(wanted, book.sheet_names, path)]:
                found = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
                check_size(path, found.total_height + 1, found.total_width + 1)
                values = found.to_python(skip_empty_area=False, preserve_errors=True)
                grid = [[_text(value) for value in row] for row in values]
                for (top, left), (bottom, _) in found.merged_cell_ranges or ():
                    for row in grid[top + 1 : bottom + 1]:
                        row[left : left + 1] = grid[top][left : left + 1]
                sheets.append(_sheet(path, name, enumerate(grid, 1)))
            return sheets
    except CalamineError as error:
        raise Error(f"it is cut short, locked or not a workbook ({error})", file=str(path)) from None


def _sheet_named(wanted: str, names: Sequence[str], path: Path) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        hint = did_you_mean(wanted, names) or f"Its sheets are {', '.join(map(repr, names))}."
        raise Error(f"there is no sheet {wanted!r}", file=str(path), hint=hint)
    return name


def check_size(path: Path, height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise LimitError(
            f"it spans {height:,} rows and {width:,} columns, more than the limit of {MAX_CELLS:,} cells",
            file=str(path),
            hint="Delete any stray cell far from the table, or save the table as Parquet.",
        )


def _text(value: Any) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    # A spreadsheet's error, such as #DIV/0!, keeps its text in `value`.
    return "" if value is None else str(getattr(value, "value", value))


def _sheet(path: Path, name: str | None, records: Iterable[tuple[int, list[str]]]) -> Sheet:
    rows = [
        Row(line, cells, len(cells)) for line, fields in records if any(cells := list(map(str.strip, fields)))
    ]
    width = max((row.fields for row in rows), default=0)
    check_size(path, len(rows), width)
    for row in rows:
        if row.fields < width:
            row.cells.extend([""] * (width - row.fields))
    return Sheet(path, name, rows)
