"""A user's table of titles and abstracts, matched to the studies of a database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probdb.data_loaders.foci_columns import header_key
from probdb.data_loaders.sheets.cells import Row, read_sheets
from probdb.data_loaders.sheets.layout import under_header
from probdb.data_loaders.sheets.numerals import is_missing
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error

_TITLE = re.compile(r"(article|paper|study)?titles?")
_ABSTRACT = re.compile(r"abstracts?(text|note)?|text|description|summary|(author)?keywords")
_ID_PREFIX = re.compile(r"^(https?://(dx\.)?doi\.org/|doi: ?|pmid:? ?|pmc(?=\d))")


@dataclass(frozen=True)
class Texts:
    """By study."""

    titles: dict[str, str]
    abstracts: dict[str, str]
    notes: list[str]
    warnings: list[str]


def read_texts(path: Path, sheet_name: str | None, studies: Sequence[Mapping[str, Any]]) -> Texts:
    """The column that names the most studies, by their `study`, `paper`, `doi` or `title`, is the key."""
    if not (table := under_header(read_sheets(path, sheet_name), _heads_texts)):
        hint = "Give it a column that names the study, and one headed abstract, text or title."
        raise Error("it has no column of abstracts or titles", file=str(path), hint=hint)
    sheet, layout = table
    keys = [header_key(name) for name in layout.names]
    titles = [column for column, key in enumerate(keys) if _TITLE.fullmatch(key)]
    abstracts = [column for column, key in enumerate(keys) if _ABSTRACT.fullmatch(key)]
    named: dict[str, dict[str, None]] = {}
    for study in studies:
        for field in ("study", "paper", "doi", "title"):
            if study[field] and (spelling := _comparable(study[field])):
                named.setdefault(spelling, {})[study["study"]] = None
    found = {
        column: [named.get(_comparable(row.cells[column]), {}) for row in layout.rows]
        for column in range(len(keys))
        if column not in abstracts
    }
    reached = {column: len({study for own in rows for study in own}) for column, rows in found.items()}
    key = max(found, key=lambda column: (reached[column], column not in titles), default=None)
    if key is None or not any(found[key]):
        hint = (
            f"Add a column with the studies' names, such as {studies[0]['study']!r}, or their papers or DOIs."
        )
        raise sheet.error("no column names a study of the database", hint=hint)

    def joined(columns: list[int]) -> dict[str, str]:
        parts: dict[str, dict[str, None]] = {}
        for row, own in zip(layout.rows, found[key], strict=True):
            cells = [row.cells[column] for column in columns if not is_missing(row.cells[column])]
            for study in own if cells else ():
                parts.setdefault(study, {}).update(dict.fromkeys(cells))
        return {study: "\n".join(cells) for study, cells in parts.items()}

    read = ", ".join(repr(layout.names[column]) for column in (*titles, *abstracts))
    notes = [f"{sheet.label}: read the texts from {read}, and the studies from {layout.names[key]!r}."]
    strays = [row.line for row, own in zip(layout.rows, found[key], strict=True) if not own]
    warning = (
        f"{sheet.label}: {counted(len(strays), 'row')} of no study of the database: line {some(strays)}."
    )
    return Texts(joined(titles), joined(abstracts), notes, [warning] if strays else [])


def _heads_texts(row: Row) -> bool:
    keys = map(header_key, row.cells)
    return row.filled > 1 and any(_TITLE.fullmatch(key) or _ABSTRACT.fullmatch(key) for key in keys)


def _comparable(name: str) -> str:
    """The same for "Li, 2011" and "li 2011", and for an id with or without its prefix."""
    return " ".join(re.findall(r"[^\W_]+", _ID_PREFIX.sub("", name.casefold().removesuffix(".0"))))
