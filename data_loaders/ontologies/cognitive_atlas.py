"""The Cognitive Atlas, as the JSON files of its concepts and its tasks."""

import html
import re
from pathlib import Path
from typing import Any, Literal

from probdb.data_loaders.files import read_json
from probdb.data_loaders.literature.nimads import structure_of
from probdb.data_loaders.ontologies.ontology import Entry, Statements

CONCEPTS, TASKS = "ConceptCollection.json", "TaskCollection.json"
_LINKS = {"kind_of": "kind_of", "part_of": "part_of", "asserts": "measures"}


def is_collection(document: Any) -> bool:
    return isinstance(document, dict) and "entries" in document


def read_cognitive_atlas(concepts: Path) -> Statements:
    """The tasks are read too, if their file lies beside that of the concepts."""
    files: dict[Literal["concept", "task"], Path] = {"concept": concepts}
    if concepts.with_name(TASKS).exists():
        files["task"] = concepts.with_name(TASKS)
    stated = Statements(list(files.values()))
    for kind, path in files.items():
        with structure_of(path, "a file of the Cognitive Atlas"):
            for item in read_json(path)["entries"]:
                name, aliases, definition = (
                    html.unescape(item.get(key) or "") for key in ("name", "alias", "definition_text")
                )
                synonyms = [alias.strip(" ()") for alias in re.split("[,;]", aliases)]
                stated.entries[str(item["id"])] = Entry(name, kind, synonyms, definition or None)
                for key, relation in _LINKS.items():
                    for target in item.get(key) or ():
                        stated.link(str(item["id"]), relation, str(target))
    return stated
