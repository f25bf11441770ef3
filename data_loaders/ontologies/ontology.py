"""An ontology as a file states it, and as the tables of a database."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.wording import SMALL_WORDS, counted, some
from probdb.errors import Error

_COLUMNS = {
    "ontology_entries": ["ontology", "kind", "entry", "definition"],
    "ontology_names": ["ontology", "kind", "entry", "spelling"],
    "ontology_links": ["ontology", "kind", "entry", "relation", "target"],
}
# How sources spell the relations that the prelude reads: as they are, and the other way round.
_SPELLINGS = {
    "kind_of": (
        "kindof iskindof isakindof isa subclassof subtypeof typeof isatypeof parent broader wider",
        "haskind hassubclass narrower",
    ),
    "part_of": ("partof ispartof isapartof bfo0000050", "haspart bfo0000051"),
    "measures": ("measures", "measuredby ismeasuredby"),
}
_RELATIONS = {
    spelling: (relation, bool(inverse))
    for relation, ways in _SPELLINGS.items()
    for inverse, spellings in enumerate(ways)
    for spelling in spellings.split()
}
_LEAST_SYNONYM_LETTERS = 3


@dataclass
class Entry:
    """Without a `kind`, it is a task if it measures something and nothing measures it."""

    name: str
    kind: Literal["concept", "task"] | None = None
    synonyms: list[str] = field(default_factory=list)
    definition: str | None = None


class Link(NamedTuple):
    """Between two ids."""

    entry: str
    relation: str
    target: str


@dataclass
class Statements:
    """What a source says. `entries` are by their ids."""

    files: list[Path]
    entries: dict[str, Entry] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def link(self, entry: str, relation: str, target: str) -> None:
        name, inverse = known_relation(relation) or ("_".join(relation.lower().split()), False)
        self.links.append(Link(target, name, entry) if inverse else Link(entry, name, target))


@dataclass(frozen=True)
class Ontology:
    tables: dict[str, pa.Table]
    notes: list[str]
    warnings: list[str]


def known_relation(spelling: str) -> tuple[str, bool] | None:
    """The relation's name in a database, and whether this spelling runs the other way."""
    without_namespace = re.split("[:#/]", spelling.lower())[-1]
    return _RELATIONS.get("".join(filter(str.isalnum, without_namespace)))


def entry_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().replace("_", " ").split()).removesuffix(".")


def ontology_of(stated: Statements, name: str) -> Ontology:
    """Entries are known by their names in lower case, so those of one name and kind become one."""
    entries = {key: entry for key, entry in stated.entries.items() if entry_name(entry.name)}
    links = [link for link in stated.links if link.entry in entries and link.target in entries]
    measuring = [link for link in links if link.relation == "measures"]
    tasks = {link.entry for link in measuring} - {link.target for link in measuring}
    keys: dict[str, tuple[str, str]] = {
        key: (entry.kind or ("task" if key in tasks else "concept"), entry_name(entry.name))
        for key, entry in entries.items()
    }
    definitions: dict[tuple[str, str], str | None] = {}
    for key, entry in entries.items():
        definitions[keys[key]] = definitions.get(keys[key]) or entry.definition
    kinds = Counter(kind for kind, _ in definitions)
    if not kinds["concept"]:
        raise Error("it has no concepts", file=str(stated.files[0]))
    named = {
        (*keys[one], relation, keys[other][1]) for one, relation, other in links if keys[one] != keys[other]
    }
    rows: dict[str, list[tuple[str | None, ...]]] = {
        "ontology_entries": [(*key, definitions[key]) for key in sorted(definitions)],
        "ontology_names": sorted(set(_names(entries, keys))),
        "ontology_links": sorted(named),
    }
    tables = {
        table: arrow.from_rows(
            pa.schema(dict.fromkeys(columns, pa.string())), [(name, *row) for row in rows[table]]
        )
        for table, columns in _COLUMNS.items()
    }
    by_relation = [
        f"{count:,} {relation}" for relation, count in Counter(row[2] for row in sorted(named)).most_common()
    ]
    notes = [
        f"Ontology {name}: {counted(kinds['concept'], 'concept')} and {counted(kinds['task'], 'task')}.",
        f"Links: {some(by_relation) or 'none'}.",
        *stated.notes,
    ]
    if shared := sorted(key[1] for key, count in Counter(keys.values()).items() if count > 1):
        notes.append(f"Entries with one name became one: {some([*map(repr, shared)])}.")
    return Ontology(tables, notes, [*_dangling(stated.links, entries), *_cycle(named)])


def spellings(name: str) -> set[str]:
    """The terms by which vocabularies may know a name: "theory of mind" is also "theory mind"."""
    words = re.findall(r"[^\W_]+", re.sub(r"['’]s\b", "", name))
    return {name, " ".join(words), " ".join(word for word in words if word not in SMALL_WORDS)} - {""}


def _names(entries: dict[str, Entry], keys: dict[str, tuple[str, str]]) -> Iterator[tuple[str, str, str]]:
    """A synonym that is the name of another entry stands for that one alone."""
    taken = set(keys.values())
    for key, entry in entries.items():
        kind, name = keys[key]
        synonyms = (one for one in map(entry_name, entry.synonyms) if len(one) >= _LEAST_SYNONYM_LETTERS)
        for text in (name, *(one for one in synonyms if (kind, one) not in taken)):
            yield from ((kind, name, spelling) for spelling in spellings(text))


def _dangling(links: list[Link], entries: dict[str, Entry]) -> Iterator[str]:
    lost = [link for link in links if link.entry not in entries or link.target not in entries]
    if ends := sorted({end for link in lost for end in (link.entry, link.target) if end not in entries}):
        yield f"Left out {counted(len(lost), 'link')} to what the ontology doesn't name: {some(ends, 3)}."


def _cycle(links: set[tuple[str, str, str, str]]) -> Iterator[str]:
    order = TopologicalSorter[str]()
    for kind, entry, relation, target in sorted(links):
        if (kind, relation) == ("concept", "kind_of"):
            order.add(entry, target)
    try:
        order.prepare()
    except CycleError as error:
        names = some([*map(repr, sorted(set(error.args[1])))])
        yield f"The links have a cycle, whose concepts all count as kinds of each other: {names}."
