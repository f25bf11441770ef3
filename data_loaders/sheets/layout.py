"""Which rows of a sheet are its header and its data, and which are titles, units or totals."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from probdb.data_loaders.sheets.cells import Row, Sheet
from probdb.data_loaders.sheets.numerals import coordinate, is_missing, plain

HEADER_ROWS = 50  # how far down a sheet a known header is looked for
_SAMPLE = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum)\b\W*", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[cm]m\^?[23²³]?|m?s|%|years?|voxels?|units?|-?", re.IGNORECASE)
_NUMERIC = re.compile(r"[-+(]?[\d.,][\d.,' ]*([eE][-+]?\d+)?[-)]?")


@dataclass(frozen=True)
class Layout:
    """`names` has an empty text for a column without a name."""

    names: list[str]
    rows: list[Row]
    notes: list[str]


def looks_numeric(text: str) -> bool:
    return bool(_NUMERIC.fullmatch(plain(text))) and text != "."


def says_total(row: Row) -> bool:
    return any(map(_TOTAL.fullmatch, row.cells))


def numeric_columns(rows: list[Row]) -> list[int]:
    """The columns in which most values are numbers."""
    found = []
    for index, column in enumerate(zip(*(row.cells for row in rows[:_SAMPLE]), strict=True)):
        values = [cell for cell in column if cell and not is_missing(cell)]
        if sum(map(looks_numeric, values)) * 2 > len(values):
            found.append(index)
    return found


def find_layout(sheet: Sheet) -> Layout:
    """The layout of a table about which nothing is known."""
    rows = sheet.rows
    first = _first_table_row(rows)
    numeric = numeric_columns(rows[first + 1 :] or rows[first:])
    cells = [rows[first].cells[index] for index in numeric]
    if any(map(looks_numeric, cells)) and all(looks_numeric(cell) or is_missing(cell) for cell in cells):
        return layout_from(sheet, first, has_header=False)
    if first + 2 < len(rows):
        below = rows[first + 1]
        numeric = numeric_columns(rows[first + 2 :])
        cells = [below.cells[index] for index in numeric]
        if (
            cells
            and not any(looks_numeric(cell) or is_missing(cell) for cell in cells)
            and not _is_units(below)
        ):
            names = [cell for cell in rows[first].cells if cell]
            if len(set(names)) < below.filled - (not rows[first].cells[0]):
                return layout_from(sheet, first + 1)
            if len(cells) > 1:
                message = f"this row has text, such as {cells[0]!r}, in every column of numbers"
                raise sheet.error(
                    message, below.line, "If it is a second header or a row of units, delete it."
                )
    return layout_from(sheet, first)


def under_header(sheets: Iterable[Sheet], is_header: Callable[[Row], bool]) -> tuple[Sheet, Layout] | None:
    """The first table in these sheets that has such a header."""
    for sheet in sheets:
        for index, row in enumerate(sheet.rows[:HEADER_ROWS]):
            if is_header(row):
                return sheet, layout_from(sheet, index)
    return None


def layout_from(sheet: Sheet, first: int, has_header: bool = True) -> Layout:
    """The layout of a table that starts at the row with the index `first`."""
    top, rows = sheet.rows[first], sheet.rows[first + has_header :]
    notes = [f"What stands above line {top.line} was skipped as a title."] if first else []
    if has_header:
        names = _names(sheet, top, rows)
        rows = [row for row in rows if row.cells != top.cells or top.filled == 1]
        if len(rows) > 1 and _is_units(rows[0]) and not _is_units(rows[1]) and numeric_columns(rows[1:]):
            notes.append(f"Line {rows.pop(0).line} was skipped as a row of units.")
    else:
        names = [""] * len(top.cells)
        notes.append(f"There is no header: line {top.line} is data.")
    if footnotes := _footnotes(rows):
        notes.append(
            f"Line {footnotes[0].line} was skipped as a footnote."
            if len(footnotes) == 1
            else f"Lines {footnotes[0].line} to {footnotes[-1].line} were skipped as footnotes."
        )
        rows = rows[: -len(footnotes)]
    if len(rows) > 1 and _is_total(rows[-1], rows[:-1]):
        notes.append(f"Line {rows.pop().line} was skipped as a row of totals.")
    if len(rows) > 2 and rows[-1].fields < top.fields == min(row.fields for row in rows[:-1]):
        message = f"the last row has {rows[-1].fields} of {top.fields} fields"
        raise sheet.error(message, rows[-1].line, "The file may be cut short.")
    return Layout(names, rows, notes)


def _first_table_row(rows: list[Row]) -> int:
    """The index of the first row that is about as wide as the table."""
    widths = sorted(row.filled for row in rows[:_SAMPLE])
    usual = widths[len(widths) * 3 // 4]
    for index, row in enumerate(rows[:-1][:_SAMPLE]):
        after_gap = rows[index + 1].line > row.line + 1
        lead = next(filter(None, row.cells))
        is_remark = lead.startswith("# ") or (lead.endswith(":") and row.filled <= 2)
        unnamed_index = not row.cells[0] and bool(rows[index + 1].cells[0])
        width = row.filled + unnamed_index
        heads_block = any(
            later.line > before.line + 1 and later.filled > width and _is_text(later)
            for before, later in zip(rows[index : index + 8], rows[index + 1 : index + 9], strict=False)
        )
        if is_remark or (width < usual and (after_gap or heads_block)):
            continue
        if width * 2 > usual:
            return index
    return len(rows) - 1 if rows[0].filled < rows[-1].filled and _is_text(rows[-1]) else 0


def _names(sheet: Sheet, header: Row, rows: list[Row]) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    longer = [row for row in rows if row.fields > header.fields and any(row.cells[header.fields :])]
    if not longer:
        return names
    # R writes no header cell above its row names.
    if all((row.fields, row.cells[0]) == (header.fields + 1, str(n)) for n, row in enumerate(rows, 1)):
        return ["", *names[:-1]]
    message = f"this row has {longer[0].fields} fields, but the header has {header.fields}"
    raise sheet.error(
        message, longer[0].line, "Name every column, and put a value that holds the separator in quotes."
    )


def _is_text(row: Row) -> bool:
    return not any(map(looks_numeric, row.cells))


def _is_units(row: Row) -> bool:
    return _is_text(row) and all(_UNIT.fullmatch(cell) for cell in row.cells)


def _footnotes(rows: list[Row]) -> list[Row]:
    """The lines of text that a blank line sets apart from a table in which no row has just one cell."""
    start = next((index for index, row in enumerate(rows) if row.filled == 1), len(rows))
    below = rows[start:]
    if start < 2 or not below or below[0].line == rows[start - 1].line + 1:
        return []
    return (
        below if all(row.filled == 1 for row in below) and any(" " in row.cells[0] for row in below) else []
    )


def _is_total(last: Row, rows: list[Row]) -> bool:
    return says_total(last) and any(
        math.isclose(total, sum(coordinate(row.cells[index]) or 0 for row in rows), rel_tol=1e-4)
        for index, cell in enumerate(last.cells)
        if (total := coordinate(cell))
    )
