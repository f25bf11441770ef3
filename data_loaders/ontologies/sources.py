"""Telling what kind of ontology a path holds, and reading it."""

from pathlib import Path

from probdb.data_loaders.files import read_json, reading
from probdb.data_loaders.ontologies.cognitive_atlas import (
    CONCEPTS,
    TASKS,
    is_collection,
    read_cognitive_atlas,
)
from probdb.data_loaders.ontologies.links_table import read_links
from probdb.data_loaders.ontologies.ontology import Statements
from probdb.errors import Error, LimitError

_RDF_SUFFIXES = (
    ".owl",
    ".rdf",
    ".rdfs",
    ".xml",
    ".owx",
    ".ttl",
    ".turtle",
    ".n3",
    ".nt",
    ".obo",
    ".ofn",
    ".omn",
)
MAX_BYTES = 200 * 10**6


def is_cognitive_atlas(path: Path) -> bool:
    return path.is_dir() or path.name in (CONCEPTS, TASKS)


def read_ontology(path: Path, sheet: str | None = None) -> Statements:
    if is_cognitive_atlas(path):
        concepts = (path if path.is_dir() else path.parent) / CONCEPTS
        if path.exists() and not concepts.exists():
            hint = "Name an OWL or Turtle file, a table of links, or the folder of the Cognitive Atlas."
            raise Error(f"the folder has no {CONCEPTS}", file=str(concepts.parent), hint=hint)
        return read_cognitive_atlas(concepts)
    with reading(path, "an ontology"):
        if path.stat().st_size > MAX_BYTES:
            raise LimitError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB", file=str(path))
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (*_RDF_SUFFIXES, ".json", ".jsonld"):
        return read_links(path, sheet)
    try:
        return _read_document(path, is_json=suffix not in _RDF_SUFFIXES)
    except RecursionError:
        raise LimitError("it is nested too deeply to be read", file=str(path)) from None


def _read_document(path: Path, is_json: bool) -> Statements:
    from probdb.data_loaders.ontologies.owl import read_owl
    from probdb.data_loaders.ontologies.rdf_files import json_graph, read_graph

    if not is_json:
        return read_owl(path, read_graph(path))
    document = read_json(path)
    return (
        read_cognitive_atlas(path) if is_collection(document) else read_owl(path, json_graph(path, document))
    )
