"""Tables as an Excel workbook.

openpyxl writes the book with its headers and styles. It would take minutes over the cells of a map, so
the rows are made as XML a column at a time, and put into its sheets.
"""

import json
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from probdb.errors import LimitError
from probdb.progress import progress
from probdb.render.roles import is_number
from probdb.render.rows import with_plain_types
from probdb.render.text import cells, printable

_ROWS, _CHARACTERS, _WHOLE_NUMBER = 1_048_575, 32_767, 1e15
_BATCH_ROWS = 10_000
_HINT = "Save it as .csv or .parquet."
_TEXT = ('<c t="inlineStr"><is><t xml:space="preserve">', "</t></is></c>")
_END_OF_ROWS = b"</sheetData>"


def write_workbook(tables: Mapping[str, pa.Table], provenance: Mapping[str, Any], path: Path) -> None:
    """A sheet for each table, and one for the provenance."""
    if (longest := max(table.num_rows for table in tables.values())) > _ROWS:
        raise LimitError(f"a sheet holds {_ROWS:,} rows, and the result has {longest:,}", hint=_HINT)
    book, skeleton = Workbook(write_only=True), BytesIO()
    contents = [*map(with_plain_types, tables.values()), _as_table(provenance)]
    for name, table in zip(tables, contents, strict=False):
        _write_header(book.create_sheet(name), table)
    last = book.create_sheet("provenance")
    last.column_dimensions["A"].width, last.column_dimensions["B"].width = 14, 120
    book.save(skeleton)
    sheets = {sheet.path[1:]: table for sheet, table in zip(book.worksheets, contents, strict=True)}
    with (
        ZipFile(skeleton) as source,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as target,
        progress("Writing the workbook", sum(map(len, contents))) as advance,
    ):
        for name in source.namelist():
            if name not in sheets:
                target.writestr(name, source.read(name))
                continue
            text = source.read(name).replace(b"<sheetData />", b"<sheetData/>")
            before, after = text.replace(b"<sheetData/>", b"<sheetData>" + _END_OF_ROWS).split(_END_OF_ROWS)
            with target.open(name, "w", force_zip64=sheets[name].nbytes > 10**8) as file:
                file.write(before)
                for batch in filter(len, sheets[name].to_batches(_BATCH_ROWS)):
                    rows = pc.binary_join_element_wise("<row>", *map(_cells, batch.columns), "</row>", "")
                    file.write("".join(rows.to_pylist()).encode())
                    advance(len(batch))
                file.write(_END_OF_ROWS + after)


def _as_table(provenance: Mapping[str, Any]) -> pa.Table:
    def pieces(value: Any) -> Iterator[str]:
        for part in value if isinstance(value, list) else [value]:
            text = part if isinstance(part, str) else json.dumps(part, default=str, ensure_ascii=False)
            for line in text.splitlines():
                yield from (line[at : at + _CHARACTERS] for at in range(0, len(line) + 1, _CHARACTERS))

    rows = [{"key": key, "text": piece} for key, value in provenance.items() for piece in pieces(value)]
    return pa.Table.from_pylist(rows)


def _write_header(sheet: Any, table: pa.Table) -> None:
    for number, texts in enumerate(zip(table.column_names, *cells(table.slice(0, 100)), strict=True), 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(60, max(10, *map(len, texts)) + 2)
    sheet.freeze_panes = "A2"
    header = [WriteOnlyCell(sheet, printable(name)) for name in table.column_names]
    for cell in header:
        cell.font, cell.data_type = Font(bold=True), "s"  # else a name that starts with = is a formula
    sheet.append(header)


def _cells(column: pa.Array) -> pa.Array:
    """A number that Excel can't hold, such as NaN or an integer of 16 digits, becomes text."""

    def between(start: str, end: str, texts: pa.Array) -> pa.Array:
        return pc.binary_join_element_wise(start, texts.cast(pa.string()), end, "")

    if pa.types.is_boolean(column.type):
        made = between('<c t="b"><v>', "</v></c>", column.cast(pa.int8()))
    elif is_number(column.type):
        sizes, texts = pc.abs(column.cast(pa.float64(), safe=False)), column.cast(pa.string())
        fits = pc.less(sizes, float("inf") if pa.types.is_floating(column.type) else _WHOLE_NUMBER)
        made = pc.if_else(fits, between("<c><v>", "</v></c>", texts), between(*_TEXT, texts))
    else:
        coded = pc.dictionary_encode(column.cast(pa.string()))
        texts = pa.array([_as_xml(text) for text in coded.dictionary.to_pylist()], pa.string())
        made = between(*_TEXT, texts).take(coded.indices)
    return made.fill_null("<c/>")


def _as_xml(text: str) -> str:
    text = ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), text)
    if len(text) > _CHARACTERS:
        raise LimitError(f"a cell holds {_CHARACTERS:,} characters, and a text has {len(text):,}", hint=_HINT)
    return escape(text, {"\r": "&#13;"})
