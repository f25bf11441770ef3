"""An ontology as a table, with a link in each row."""

import re
from pathlib import Path

from probdb.data_loaders.foci_columns import header_key
from probdb.data_loaders.ontologies.ontology import Entry, Statements, entry_name, known_relation
from probdb.data_loaders.sheets.cells import Row, read_sheets
from probdb.data_loaders.sheets.layout import Layout, under_header
from probdb.data_loaders.sheets.numerals import is_missing
from probdb.errors import Error

# Of several columns for one role, that with the earlier header here is taken.
_ENTRIES = ("child", "narrower", "concept", "term", "entry", "subject", "input", "source", "from")
_TARGETS = ("parent", "broader", "wider", "target", "object", "output", "to")
_HEADERS = {
    "entry": [*(f"{word}(concept|term|class)?(name|label)?" for word in _ENTRIES), "name", "label"],
    "id": [f"({'|'.join(_ENTRIES)})?id"],
    "target": [f"{word}(concept|term|class)?(name|label|id)?s?" for word in _TARGETS],
    "relation": ["relation(ship)?(type)?", "reltype", "predicate"],
    "type": ["link(type)?", "type"],  # of the link, or else of the concept
    "synonyms": ["synonyms?", "alias(es)?"],
}


def read_links(path: Path, sheet_name: str | None) -> Statements:
    if table := under_header(read_sheets(path, sheet_name), _heads_links):
        return _statements(path, table[1])
    hint = "Head its columns concept and parent; or concept, relation and target."
    raise Error("it has no header that tells which way its links run", file=str(path), hint=hint)


def _heads_links(row: Row) -> bool:
    roles, own = _columns(row.cells)
    return "entry" in roles and ("target" in roles or bool(own))


def _columns(headers: list[str]) -> tuple[dict[str, int], list[int]]:
    """The column of each role, and the others that are headed by a relation, such as part_of."""
    keys = [header_key(header) for header in headers]
    found = {
        role: [at for name in names for at, key in enumerate(keys) if re.fullmatch(name, key)]
        for role, names in _HEADERS.items()
    }
    roles = {role: columns[0] for role, columns in found.items() if columns}
    return roles, [at for at, key in enumerate(keys) if known_relation(key) and at not in roles.values()]


def _statements(path: Path, layout: Layout) -> Statements:
    roles, own = _columns(layout.names)
    stated = Statements([path], notes=list(layout.notes))
    rows = [["" if is_missing(cell) else cell for cell in row.cells] for row in layout.rows]
    if "type" in roles and any(known_relation(cells[roles["type"]]) for cells in rows):
        roles.setdefault("relation", roles["type"])
    names = {cells[roles["id"]]: cells[roles["entry"]] for cells in rows} if "id" in roles else {}
    names.pop("", None)
    linking = [column for column in (roles.get("target"), *own) if column is not None]
    by_id = any(target in names for cells in rows for at in linking for target in _targets(cells[at]))

    def added(text: str) -> str:
        stated.entries.setdefault(key := entry_name(text), Entry(text))
        return key

    for row, cells in zip(layout.rows, rows, strict=True):
        cell = {role: cells[column] for role, column in roles.items()}
        if not cell["entry"]:
            if any(cells[column] for column in linking):
                header = layout.names[roles["entry"]]
                raise Error(f"a link has nothing in the column {header!r}", file=str(path), line=row.line)
            continue
        entry = added(cell["entry"])
        stated.entries[entry].synonyms += re.split("[,;|]", cell.get("synonyms", ""))
        for column in linking:
            relation = (
                header_key(layout.names[column]) if column in own else cell.get("relation") or "kind_of"
            )
            for target in _targets(cells[column]):
                stated.link(
                    entry, relation, entry_name(names.get(target, target)) if by_id else added(target)
                )
    return stated


def _targets(cell: str) -> list[str]:
    return [target for part in re.split("[;|]", cell) if (target := part.strip())]
