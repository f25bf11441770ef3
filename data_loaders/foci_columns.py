"""Which columns of a table of foci hold the study, contrast, subjects, coordinates and space."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from probdb.data_loaders.experiments import is_citation
from probdb.data_loaders.sheets.cells import Row, Sheet
from probdb.data_loaders.sheets.layout import HEADER_ROWS, Layout, layout_from, looks_numeric, numeric_columns
from probdb.data_loaders.sheets.numerals import (
    coordinate,
    is_missing,
    plain,
    says_no_foci,
    split_coordinates,
    subject_count,
)
from probdb.data_loaders.spaces import Space, space_named
from probdb.errors import did_you_mean

ROLES = ("study", "contrast", "subjects", "x", "y", "z", "space")
NAME_THE_COLUMNS = "Name the columns by header or letter, as in --column x=C --column y=D --column z=E."

_WORD = re.compile(r"[^\W\d_]{2,}")
_NOTE = re.compile(r"[*#†]|notes?\b|abbrev|legend", re.IGNORECASE)
_NUMBER_OR_DAMAGED = re.compile(r"[\W_]*\d[\d.,]*\w?\W*")
# Headers, in lower case and without separators. Within a role, the earlier pattern is the better name.
_HEADERS = {
    "study": [
        "(study|studies|articles?|papers?|publications?)(name|label)?",
        "(first|1st)?authors?(name|s?(and)?year)?",
        "citation|references?",
        "(study|article|paper|publication)(id|no|nr|number)|pmid|pubmedid|pmcid",
    ],
    "contrast": [
        "(contrasts?|experiments?|exp|analysis|comparison)(name|label|description)?",
        "(contrast|experiment|exp|analysis)(id|no|nr|number)",
    ],
    "subjects": [
        "subjects|samplesizes?|n",
        "(n|no|nr|num|number)(of)?(subjects?|subjs?|subs?|participants)|(subjects?|participants?)(n|count|number)",
        "ntotal|totaln|samplesizen|nsample|samplen",
    ],
    "year": ["(publication|pub)?year"],
    "title": ["title"],
    "journal": ["journal"],
    "doi": ["doi"],
    "space": ["(coord(inates?)?|stereota[xc]t?ic|reference|standard|brain|original)?space|coordinatesystem"],
}
_BESIDE_AXIS = r"mni(152)?|icbm(152)?|tal(airach)?|coord(inate)?s?|mm|in|peak|focus|foci|axis|reported"
_AXIS = re.compile(rf"(?:{_BESIDE_AXIS})*(?P<axis>[xyz])(?:{_BESIDE_AXIS})*")
_ALL_AXES = re.compile(rf"(?:{_BESIDE_AXIS}|xyz)+")


@dataclass(frozen=True)
class FociColumns:
    """`roles` lists each role's columns, the best first. `axes` is three columns, or one with all three."""

    layout: Layout
    axes: list[int]
    roles: dict[str, list[int]]
    space: Space | None
    given: frozenset[str]  # the roles that the user has settled

    def describe(self, column: int) -> str:
        return repr(name) if (name := self.layout.names[column]) else f"column {_letter(column)}"

    def option(self, role: str, column: int) -> str:
        """What to type to give a column a role."""
        return f"--column {shlex.quote(f'{role}={self.layout.names[column] or _letter(column)}')}"


def header_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", plain(name).casefold())


def subjects_in(sheet: Sheet, row: Row, cell: str) -> int | None:
    """The number of subjects in a cell of the row, or None if it is missing."""
    if (count := subject_count(cell)) is None and not is_missing(cell):
        raise sheet.error(f"the number of subjects must be one whole number above 0, not {cell!r}", row.line)
    return count


def space_in(sheet: Sheet, row: Row, cell: str) -> Space | None:
    """The space in a cell of the row, or None if it is missing or unknown."""
    if (space := space_named(cell)) is None and not is_missing(cell) and cell.lower() != "unknown":
        raise sheet.error(f"{cell!r} is not a known space", row.line, "It must be MNI or Talairach.")
    return space


def find_columns(sheet: Sheet, given: Mapping[str, str]) -> FociColumns | None:
    """The columns under a header that names the coordinates, or None if there is no such header."""
    for index, row in enumerate(sheet.rows[:HEADER_ROWS]):
        if axes := _axes(sheet, row, row.cells, sheet.rows[index + 1 :], given):
            layout = _layout_above_notes(sheet, index, axes)
            axes = _axes(sheet, row, layout.names, layout.rows, given) or []
            above = sheet.rows[index - 1].cells if index else [""] * len(row.cells)
            # In a header of two rows, "Study" stands beside "Coordinates", and x, y and z below.
            if sum(map(bool, above)) > 1:
                layout.names[:] = [name or upper for name, upper in zip(layout.names, above, strict=True)]
            space = space_named(layout.names[axes[0]]) or space_named(above[axes[0]] if axes[0] else "")
            return _with_roles(sheet, layout, axes, roles_by_header(layout), space, given)
    return None


def guess_columns(sheet: Sheet, given: Mapping[str, str]) -> FociColumns | None:
    """The columns of a table without a known header: study, subjects, x, y, z and space, in that order."""
    first = next(
        (index for index, row in enumerate(sheet.rows) if sum(map(looks_numeric, row.cells)) >= 3), None
    )
    if first is None:
        return None
    top = sheet.rows[first]
    has_header = first > 0 and sum(map(bool, sheet.rows[first - 1].cells)) >= 3
    numbers = [column for column, cell in enumerate(top.cells) if looks_numeric(cell)]
    if has_header:
        layout = _layout_above_notes(sheet, first - 1, numbers)
    else:
        names_above = first > 0 and sheet.rows[first - 1].line == top.line - 1 and not top.cells[0]
        layout = _layout_above_notes(sheet, first - names_above, numbers, has_header=False)
    axes = [_column_given(layout.names, given.get(axis, "")) for axis in "xyz"]
    chosen = [column for column in axes if column is not None]
    if len(chosen) == 3:
        space = space_named(layout.names[chosen[0]])
        return _with_roles(sheet, layout, chosen, roles_by_header(layout), space, given)
    if has_header or any(axis in given for axis in "xyz"):
        return None
    return _by_position(sheet, layout, given)


def _layout_above_notes(sheet: Sheet, first: int, axes: list[int], has_header: bool = True) -> Layout:
    """The table's layout, without the notes that stand below its last focus."""

    def numbers(row: Row) -> int:
        parts = (part for column in axes for part in split_coordinates(row.cells[column]))
        return sum(bool(_NUMBER_OR_DAMAGED.fullmatch(part)) for part in parts)

    def is_note(row: Row, after_gap: bool) -> bool:
        filled = [cell for cell in row.cells if cell]
        if any(says_no_foci(row.cells[column]) for column in axes if row.cells[column]):
            return False
        is_prose = any(len(_WORD.findall(cell)) >= 3 for cell in filled) or _NOTE.match(filled[0])
        in_one_cell = len(filled) == 1 and is_prose and not is_citation(filled[0])
        cites = any(map(is_citation, filled)) and any(map(looks_numeric, filled))
        if after_gap:
            return in_one_cell or (not cites and (not numbers(row) or (numbers(row), len(filled)) == (1, 2)))
        return bool(in_one_cell or (is_prose and not numbers(row) and not any(map(looks_numeric, filled))))

    rows = sheet.rows
    is_focus = (numbers(row) >= 3 and not is_note(row, False) for row in reversed(rows))
    last = next((len(rows) - 1 - up for up, found in enumerate(is_focus) if found), len(rows) - 1)
    gap = next((at for at in range(last + 1, len(rows)) if rows[at].line > rows[at - 1].line + 1), len(rows))
    end = len(rows)
    while end - 1 > max(last, first) and is_note(rows[end - 1], end - 1 >= gap):
        end -= 1
    layout = layout_from(replace(sheet, rows=rows[:end]), first, has_header)
    if end < len(rows):
        layout.notes.append(f"What stands from line {rows[end].line} on was skipped as notes.")
    return layout


def _axes(
    sheet: Sheet, header: Row, names: list[str], rows: list[Row], given: Mapping[str, str]
) -> list[int] | None:
    keys = [header_key(name) for name in names]
    found = [
        [column for column, key in enumerate(keys) if key == header_key(given[axis])]
        if axis in given
        else [
            column
            for column, key in enumerate(keys)
            if (match := _AXIS.fullmatch(key)) and match["axis"] == axis
        ]
        for axis in "xyz"
    ]
    if not all(found):
        packed = [
            column
            for column, key in enumerate(keys)
            if _ALL_AXES.fullmatch(key)
            and any(len(split_coordinates(row.cells[column])) == 3 for row in rows[:20])
        ]
        return packed if len(packed) == 1 and not any(axis in given for axis in "xyz") else None
    if all(len(columns) == 1 for columns in found):
        return [columns[0] for columns in found]
    # A column Z of statistics often stands beside the coordinates.
    triples = [
        [x, x + step, x + 2 * step]
        for x in found[0]
        for step in (1, -1)
        if x + step in found[1] and x + 2 * step in found[2]
    ]
    # In an export of `peaks`, the space is that of the reported coordinates.
    triples = [triple for triple in triples if "reported" in keys[triple[0]]] or triples
    if len(triples) != 1:
        candidates = ", ".join(
            f"{names[column]!r} ({_letter(column)})" for columns in found for column in columns
        )
        raise sheet.error(
            f"more than one set of columns may be the coordinates: {candidates}",
            header.line,
            NAME_THE_COLUMNS,
        )
    return triples[0]


def roles_by_header(layout: Layout) -> dict[str, list[int]]:
    keys = [header_key(name) for name in layout.names]

    def matching(*patterns: str) -> list[int]:
        return [
            column
            for pattern in patterns
            for column, key in enumerate(keys)
            if re.fullmatch(pattern, key) and _values(layout, column)
        ]

    roles = {role: matching(*patterns) for role, patterns in _HEADERS.items()}
    roles["study"] = [column for column in roles["study"] if not _names_spaces(layout, column)]
    roles["subjects"] = roles["subjects"] or [
        column
        for column in matching("participants|sample|subject")
        if all(map(subject_count, _values(layout, column)))
    ]
    if not roles["study"]:
        citing = [
            column
            for column in range(len(keys))
            if (values := _values(layout, column)) and sum(map(is_citation, values)) * 2 > len(values)
        ]
        repeating = [column for column in matching("name|id|source") if _repeats(layout, column)]
        roles["study"] = ([column for column in citing if column not in roles["contrast"]] or repeating)[:1]
    return roles


def _by_position(sheet: Sheet, layout: Layout, given: Mapping[str, str]) -> FociColumns | None:
    numeric = numeric_columns(layout.rows)
    start = next((column for column in numeric if {column + 1, column + 2} <= set(numeric)), None)
    if start is None:
        return None
    labels = [column for column in range(start) if column not in numeric and _values(layout, column)]
    labels = [column for column in labels if not _names_spaces(layout, column)]
    counts = [column for column in numeric if column < start]
    while start + 3 in numeric and all(map(subject_count, _values(layout, start))):
        counts.append(start)
        start += 1
    years = [
        column for column in counts if all(re.fullmatch(r"(19|20)\d\d", v) for v in _values(layout, column))
    ]
    counts = [column for column in counts if column not in years]
    study = labels[:1] or counts[: len(counts) - 1][:1]
    counts = [column for column in counts if column not in study]
    if len(counts) > 1 or (counts and not _follows(layout, counts[0], study)):
        message = "there is no header, and it is not clear which columns of numbers are the coordinates"
        raise sheet.error(message, layout.rows[0].line, NAME_THE_COLUMNS)
    roles = {"study": study, "contrast": labels[1:], "subjects": counts, "year": years}
    return _with_roles(sheet, layout, [start, start + 1, start + 2], roles, None, given)


def _with_roles(
    sheet: Sheet,
    layout: Layout,
    axes: list[int],
    roles: dict[str, list[int]],
    space: Space | None,
    given: Mapping[str, str],
) -> FociColumns:
    roles = {role: roles.get(role, []) for role in _HEADERS}
    roles["space"] = roles["space"] or [c for c in range(len(layout.names)) if _names_spaces(layout, c)]
    chosen = {role: _columns_given(sheet, layout.names, name) for role, name in given.items()}
    taken = {*axes, *(column for columns in chosen.values() for column in columns)}
    roles = {
        role: chosen.get(role, [column for column in columns if column not in taken])
        for role, columns in roles.items()
    }
    if len(set(axes)) < len(axes):
        raise sheet.error("x, y and z must be three different columns")
    if "subjects" not in given and roles["subjects"] and _counts_rows(layout, roles["subjects"][0]):
        roles["subjects"] = roles["subjects"][1:]
    return FociColumns(layout, axes, roles, space, frozenset(given))


def _columns_given(sheet: Sheet, names: list[str], wanted: str) -> list[int]:
    """The columns that an option names: one, several joined by +, or `none`."""
    if (column := _column_given(names, wanted)) is not None:
        return [column]
    if wanted.casefold() == "none":
        return []
    if "+" not in wanted:
        raise sheet.error(f"there is no column {wanted!r}", hint=did_you_mean(wanted, names))
    return [column for part in wanted.split("+") for column in _columns_given(sheet, names, part.strip())]


def _column_given(names: list[str], wanted: str) -> int | None:
    """The column with this header, letter or number."""
    known = {
        label: column for column in range(len(names)) for label in (_letter(column).lower(), str(column + 1))
    }
    known |= {header_key(name): column for column, name in reversed(list(enumerate(names))) if name}
    return names.index(wanted) if wanted and wanted in names else known.get(header_key(wanted))


def _letter(column: int) -> str:
    return (_letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _values(layout: Layout, column: int) -> set[str]:
    return {cell for cell in {row.cells[column] for row in layout.rows} if not is_missing(cell)}


def _names_spaces(layout: Layout, column: int) -> bool:
    values = _values(layout, column)
    spaces = {value for value in values if space_named(value) and len(value) < 30 and not is_citation(value)}
    cells = [row.cells[column] for row in layout.rows if row.cells[column] in values]
    return sum(cell in spaces for cell in cells) * 2 > len(cells)


def _counts_rows(layout: Layout, column: int) -> bool:
    """Whether it runs 1, 2, 3 and so on, perhaps anew in each study: N and No. head such columns too."""
    numbers = [coordinate(cell) or 0 for row in layout.rows if (cell := row.cells[column])]
    return 2 in numbers and all(number in (1, above + 1) for above, number in pairwise([0, *numbers]))


def _repeats(layout: Layout, column: int) -> bool:
    return len(_values(layout, column)) < len(layout.rows)


def _follows(layout: Layout, column: int, study: list[int]) -> bool:
    """Whether the column's number mostly stays the same within a study, as a number of subjects does."""
    same = [
        not row.cells[column] or coordinate(above.cells[column]) in (None, coordinate(row.cells[column]))
        for above, row in pairwise(layout.rows)
        if all(row.cells[label] in ("", above.cells[label]) for label in study)
    ]
    return sum(same) >= 0.8 * len(same)
