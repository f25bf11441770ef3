"""Storing an ontology."""

import os
from pathlib import Path

from probdb.data_loaders.ontologies.ontology import ontology_of
from probdb.data_loaders.ontologies.sources import is_cognitive_atlas, read_ontology
from probdb.errors import Error
from probdb.loading.report import Report, finish, source_rows, stem
from probdb.progress import progress
from probdb.publishing.upkeep import keep_live
from probdb.store import Store
from probdb.store.names import check_printable


def load_ontology(
    store: Store,
    source: str | os.PathLike[str],
    *,
    name: str | None = None,
    replace: bool = False,
    sheet: str | None = None,
) -> Report:
    path = Path(source).expanduser()
    if name is None:
        name = "cognitive-atlas" if is_cognitive_atlas(path) else stem(path)
    check_printable(name)
    with progress("Loading the ontology", None):
        stated = read_ontology(path, sheet)
        ontology = ontology_of(stated, name)
    with store.commit() as change:
        if name in change.before.sources.ontologies and not replace:
            hint = "Add --replace, or choose another --name."
            raise Error(f"the ontology {name!r} is already loaded", hint=hint)
        counts = {table: change.put(table, rows, (name,)) for table, rows in ontology.tables.items()}
        change.forget("ontology", name)
        change.record(source_rows("ontology", name, stated.files, {"sheet": sheet}, counts))
        keep_live(change)
    return finish(ontology.notes, counts, ontology.warnings)
