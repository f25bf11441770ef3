"""An ontology as a table, with a link in each row."""

import re
from pathlib import Path

from probdb.data_loaders.foci_columns import header_key
from probdb.data_loaders.ontologies.ontology import Entry, Statements, entry_name, known_relation
from probdb.data_loaders.sheets.cells import read_sheets
from probdb.data_loaders.sheets.layout import Layout, layout_from
from probdb.data_loaders.sheets.numerals import is_missing
from probdb.errors import Error

# Of several columns for one role, that with the earlier header here is taken.
_HEADERS = {
    "entry": ("child", "narrower", "concept", "term", "entry", "subject", "input", "source", "from", "name"),
    "target": ("parent", "broader", "wider", "target", "object", "output", "to"),
    "relation": ("relation", "relationship", "reltype", "predicate", "link", "type"),
    "synonyms": ("synonyms", "synonym", "aliases", "alias"),
}
_HEADER_ROWS = 20


def read_links(path: Path, sheet_name: str | None) -> Statements:
    for sheet in read_sheets(path, sheet_name):
        for index, row in enumerate(sheet.rows[:_HEADER_ROWS]):
            roles, own = _columns(row.cells)
            if "entry" in roles and ("target" in roles or own):
                return _statements(path, layout_from(sheet, index))
    hint = "Head its columns concept and parent; or concept, relation and target."
    raise Error("it has no header that tells which way its links run", file=str(path), hint=hint)


def _columns(headers: list[str]) -> tuple[dict[str, int], list[int]]:
    """The column of each role, and the others that are headed by a relation, such as part_of."""
    keys = [header_key(header) for header in headers]
    found = {role: [keys.index(name) for name in names if name in keys] for role, names in _HEADERS.items()}
    roles = {role: columns[0] for role, columns in found.items() if columns}
    return roles, [at for at, key in enumerate(keys) if known_relation(key) and at not in roles.values()]


def _statements(path: Path, layout: Layout) -> Statements:
    roles, own = _columns(layout.names)
    stated = Statements([path], notes=list(layout.notes))

    def added(text: str) -> str:
        stated.entries.setdefault(key := entry_name(text), Entry(text))
        return key

    for row in layout.rows:
        cells = ["" if is_missing(cell) else cell for cell in row.cells]
        cell = {role: cells[column] for role, column in roles.items()}
        targets = [(cell.get("relation") or "kind_of", cell.get("target", ""))]
        targets += [(header_key(layout.names[column]), cells[column]) for column in own]
        if not cell["entry"]:
            if any(target for _, target in targets):
                header = layout.names[roles["entry"]]
                raise Error(f"a link has nothing in the column {header!r}", file=str(path), line=row.line)
            continue
        entry = added(cell["entry"])
        stated.entries[entry].synonyms += re.split("[,;|]", cell.get("synonyms", ""))
        for relation, target in targets:
            if target:
                stated.link(entry, relation, added(target))
    return stated
