"""The names, numbers and networks of an atlas's regions, found among the columns of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile

from probdb.data_loaders.sheets.cells import Row
from probdb.errors import Error

# Each in order of preference. "label" or "roi" may head either kind of column: the cells decide.
_NAME_HEADERS = ("name", "label", "region", "roi", "parcel", "structure", "area", "description")
_NUMBER_HEADERS = ("index", "idx", "id", "value", "number", "no", "component", *_NAME_HEADERS)
_MEASURE_WORDS = {*"xyzrgba", "red", "green", "blue", "alpha", "size", "volume", "voxels", "color", "colour"}
_NO_NETWORK = re.compile(r"|no[ _]network.*|none|null|nan|#?n/?a|unassigned|unknown|[-–—?]+", re.IGNORECASE)
_SIDES = {"L": {"l", "lh", "left"}, "R": {"r", "rh", "right"}}
_BOTH_SIDES = re.compile(r"L\(R\)|(?<![A-Za-z])L/R(?![A-Za-z])")
_MOST_TITLE_ROWS = 20
_UNIT = re.compile(r"|[(\[].*[)\]]|%|-+|[mc]m\^?[3³]?|voxels?")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d{1,15})(?:[.,]0*)?")


@dataclass(frozen=True)
class Labels:
    """The entries of a labels file, in its order.

    `numberings` has each column that could hold the image's numbers, the likeliest first; a plain list has
    none. `networks` gives each entry's network, or None, in each scheme.
    """

    names: list[str]
    numberings: list[list[int]] = field(default_factory=list)
    networks: dict[str, list[str | None]] = field(default_factory=dict)
    percent_weights: bool = False
    file: str | None = None


@dataclass(frozen=True)
class _Column:
    header: str
    cells: list[str]

    @property
    def numeric(self) -> bool:
        return 2 * sum(whole_number(cell) is not None for cell in self.cells) > len(self.cells)

    @property
    def textual(self) -> bool:
        return 2 * sum(_is_text(cell) for cell in self.cells) >= len(self.cells)

    @property
    def scheme(self) -> bool:
        return "network" in self.header.casefold()

    @property
    def distinct(self) -> int:
        return len(set(self.cells))

    def rank(self, headers: Sequence[str]) -> int:
        """The place of the header among `headers`; past their end for one that is none of them."""
        words = _words(self.header)
        return next((place for place, word in enumerate(headers) if word in words), len(headers))


def whole_number(text: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(text)
    return int(match[1]) if match else None


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row reads as the header of a labels table."""
    if len(cells) == 1:
        return bool(cells[0]) and {*re.split(r"s?(?:[ _]|$)", cells[0].casefold())} <= {*_NAME_HEADERS, ""}
    words = {word for cell in cells for word in _words(cell)}
    return not words.isdisjoint(_NUMBER_HEADERS) and not any(re.search(r"^\d|[ _]\d+$", c) for c in cells[:2])


def labels_from_rows(rows: Sequence[Row], file: str) -> Labels:
    header, body = _header_and_body(rows)
    if not body:
        raise Error("it lists no regions", file=file)
    width = max(len(row.cells) for row in body)
    if header and (long := [row for row in body if any(row.cells[len(header) :])]):
        message = "this row has more cells than the header"
        raise Error(message, file=file, line=long[0].line, hint="Put a name with a comma in it in quotes.")
    columns = [
        _Column(_cell(header, place), [_cell(row.cells, place) for row in body]) for place in range(width)
    ]
    columns, body = _one_row_per_side(columns, body)
    numbered = _number_columns(columns)
    named = _name_column(columns)
    schemes = [column for column in columns if column.scheme]
    if named is None and not (numbered and schemes):
        raise Error(
            "it has no column of region names",
            file=file,
            hint="Give it the columns index and name, or list one name on each line.",
        )
    if repeated := [name for name, count in Counter(c.header for c in schemes).items() if count > 1]:
        raise Error(f"two columns are named {repeated[0]!r}", file=file)
    return Labels(
        names=named.cells if named else [""] * len(body),
        numberings=_numberings(numbered, body, file),
        networks={column.header: [_network(cell) for cell in column.cells] for column in schemes},
        file=file,
    )


def _one_row_per_side(columns: list[_Column], rows: list[Row]) -> tuple[list[_Column], list[Row]]:
    """A table that gives each area a left and a right number, as one with a row for each of those."""
    left, right = (
        {frozenset(words - marks): column for column in columns if marks & (words := _words(column.header))}
        for marks in _SIDES.values()
    )
    pairs = {key: (left[key], right[key]) for key in left if key in right}
    common = [column for column in columns if not any(column in pair for pair in pairs.values())]
    numbers = [pair for key, pair in pairs.items() if _hold_labels(key, pair, bool(_number_columns(common)))]
    if not numbers:
        return columns, rows
    sided_names = next((pair for pair in pairs.values() if pair[0].textual), None)
    area = _name_column(common)
    entries = []
    for row in range(len(rows)):
        cells = [column.cells[row] for column in numbers[0]]
        names = [column.cells[row] if column else "" for column in sided_names or (area, area)]
        if cells[0] == cells[1]:  # one region on the midline
            entries.append((row, cells[0], names[0]))
            continue
        for side, cell, name in zip(_SIDES, cells, names, strict=True):
            if not _NO_NETWORK.fullmatch(cell) and cell != "0":
                with_side = _BOTH_SIDES.sub(side, name) if _BOTH_SIDES.search(name) else f"{name}_{side}"
                entries.append((row, cell, with_side if name and names[0] == names[1] else name))
    stacked = [
        _Column("index", [number for _, number, _ in entries]),
        _Column("name", [name for _, _, name in entries]),
        *(_Column(one.header, [one.cells[row] for row, _, _ in entries]) for one in common if one.scheme),
    ]
    return stacked, [rows[row] for row, _, _ in entries]


def _hold_labels(words: frozenset[str], pair: tuple[_Column, _Column], beside_numbers: bool) -> bool:
    """Whether a left and a right column, with these other words in their headers, number the regions."""
    if not pair[0].numeric or not _MEASURE_WORDS.isdisjoint(words):
        return False
    if not words.isdisjoint(_NUMBER_HEADERS):
        return True
    # Beside another column of numbers, a bare "left" and "right" may hold sizes, which are far apart.
    values = [number for column in pair for cell in column.cells if (number := whole_number(cell))]
    return words <= {"hemisphere", "hemi", "side", "code"} and (
        not beside_numbers or max(values, default=0) <= 2 * len(values)
    )


def _header_and_body(rows: Sequence[Row]) -> tuple[Sequence[str], list[Row]]:
    """The table without the titles above it, a row of units, and the remarks below."""
    header = _header(rows[:_MOST_TITLE_ROWS])
    body = [row for row in rows if header is None or (row.line > header.line and row.cells != header.cells)]
    if 2 * sum(map(_has_number, body)) > len(body):
        body = list(dropwhile(lambda row: _is_remark(row) if header is None else _is_units(row), body))
        body = list(dropwhile(_is_remark, reversed(body)))[::-1]
    return header.cells[: header.fields] if header else (), body


def _header(top: Sequence[Row]) -> Row | None:
    """The row with a known column name, or else the one without numbers above the first with any."""
    least = min(2, max((row.filled for row in top), default=0))
    titled = [row for row in top if row.filled >= least and not _has_number(row) and is_header(row.cells)]
    # Among bare names, only the first row can be told from a region that is called "Area" or "Region X".
    if titled and (
        titled[0] is next(row for row in top if row.filled >= least) or any(map(_has_number, top))
    ):
        return titled[0]
    above = list(takewhile(lambda row: not _has_number(row), top))
    return above[-1] if 0 < len(above) < len(top) and above[-1].filled >= least else None


def _number_columns(columns: list[_Column]) -> list[_Column]:
    """The columns of whole numbers that are neither networks nor measures, the likeliest first."""
    found = [
        column
        for column in columns
        if column.numeric and not column.scheme and _MEASURE_WORDS.isdisjoint(_words(column.header))
    ]
    return sorted(found, key=lambda column: column.rank(_NUMBER_HEADERS))


def _name_column(columns: list[_Column]) -> _Column | None:
    texts = [column for column in columns if column.textual]
    varied = [column for column in texts if not column.scheme or column.distinct == len(column.cells)]
    return min(varied, key=lambda c: (c.scheme, c.rank(_NAME_HEADERS), -c.distinct), default=None)


def _numberings(columns: list[_Column], rows: list[Row], file: str) -> list[list[int]]:
    """The likeliest column must be sound. Others count only if they are."""
    numberings = []
    for column in columns:
        try:
            numberings.append(_numbers(column, rows, file))
        except Error:
            if column is columns[0]:
                raise
    return numberings


def _numbers(column: _Column, rows: list[Row], file: str) -> list[int]:
    lines: dict[int, int] = {}
    for cell, row in zip(column.cells, rows, strict=True):
        number = whole_number(cell)
        if number is None:
            problem = f"{cell!r} is not a whole number" if cell else "this region has no number"
            raise Error(problem, file=file, line=row.line, hint="Each region needs its number in the image.")
        if number in lines:
            raise Error(f"the number {number} is also on line {lines[number]}", file=file, line=row.line)
        lines[number] = row.line
    return list(lines)


def _network(cell: str) -> str | None:
    if _NO_NETWORK.fullmatch(cell):
        return None
    number = whole_number(cell)
    return cell if number is None else str(number)


def _words(header: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())
    return {*words, *(word.removesuffix("s") for word in words)}


def _cell(cells: Sequence[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def _has_number(row: Row) -> bool:
    return any(whole_number(cell) is not None for cell in row.cells)


def _is_remark(row: Row) -> bool:
    return row.filled == 1 and not _has_number(row)


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row.cells)


def _is_text(cell: str) -> bool:
    """Whether a cell could be a name: it is neither a number nor a colour."""
    return bool(re.search(r"[^\W\d_]", cell)) and not re.fullmatch(
        r"#[0-9a-f]{6,8}|[-+\d.,]+e[-+]?\d+", cell, re.I
    )
