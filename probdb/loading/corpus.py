"""Storing a corpus: its studies and peaks, topic models, vocabularies, tags and annotations."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as with_fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.corpus import Corpus, apart_from, scored_studies, unscored_among
from probdb.data_loaders.sources import read_corpus
from probdb.data_loaders.wording import counted
from probdb.errors import Error
from probdb.loading.features import add_features, index_topics
from probdb.loading.report import Report, finish, source_rows
from probdb.loading.unscored import record_unscored, stored_scoring, stored_studies
from probdb.progress import progress
from probdb.publishing.upkeep import keep_live
from probdb.store import Source, Store, TableInfo, parquet
from probdb.store.cache import worth_caching
from probdb.store.change import Change
from probdb.store.manifest import UNSCORED

Location = str | os.PathLike[str]

_CORPUS_TABLES = ("studies", "peaks", "reported_peaks", "topics", "topic_loadings", "term_weights", UNSCORED)


def load_corpus(
    store: Store,
    sources: Location | Sequence[Location],
    *,
    space: str | None = None,
    append: bool = False,
    replace: bool = False,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    annotations: Location | None = None,
) -> Report:
    paths = [Path(s).expanduser() for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    if not paths:
        raise Error("name at least one file or folder to load")
    _check_room(store.snapshot().tables["studies"].rows, append, replace)

    def read() -> Corpus:
        with progress("Reading", None):
            return read_corpus(paths, space=space, sheet=sheet, columns=columns, annotations=annotations)

    name = ", ".join(path.absolute().name for path in paths[:3]) + (", …" if len(paths) > 3 else "")
    options = {"space": space, "sheet": sheet, "columns": columns}
    return store_corpus(store, read(), name=name, append=append, replace=replace, options=options)


def store_corpus(
    store: Store,
    corpus: Corpus,
    *,
    name: str = "corpus",
    append: bool = False,
    replace: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Report:
    """Appending articles that are all there already adds just their new topic models and vocabularies."""
    sources = source_rows("corpus", name, corpus.files, {**(options or {}), "append": append}, {})
    with progress("Storing", None), store.commit() as change:
        _check_room(change.tables["studies"].rows, append, replace)
        if replace:
            _remove_corpus(change)
        is_added, earlier = bool(change.tables["studies"].rows), stored_scoring(change)
        if only_features := is_added and _has_studies(change, corpus):
            counts = add_features(change, corpus, only_new=True)
            lines = _new_features(change, sources)
        else:
            corpus = _with_flags(change, _beside_stored(change, corpus, sources))
            counts = (
                _add_studies(change, corpus) | add_features(change, corpus) | _add_relations(change, corpus)
            )
            lines = [*corpus.notes, *_notes(change, corpus)]
        warnings = list(corpus.warnings)
        if is_added or len(corpus.unscored):
            scored = scored_studies(corpus)
            new = {name: scored[name] for name in scored if not (only_features and name in earlier)}
            warnings += record_unscored(change, unscored_among(stored_studies(change), earlier, new))
        change.record(with_fields(source, counts=counts) for source in _not_loaded(change, sources))
        del corpus  # what follows needs as much memory again
        pa.default_memory_pool().release_unused()
        keep_live(change)
    if worth_caching((snapshot := store.snapshot()).manifest):
        with progress("Indexing the peaks", None):
            from probdb.store.study_matrix import store_runs  # which imports numba

            store_runs(snapshot)
    index_topics(snapshot)
    return finish(lines, counts, warnings)


def _check_room(studies: int, append: bool, replace: bool) -> None:
    if append and replace:
        raise Error("choose one of append and replace")
    if studies and not (append or replace):
        raise Error(
            f"the database already holds a corpus of {counted(studies, 'study', 'studies')}",
            hint="Use --append to add to it, or --replace to start again.",
        )


def _remove_corpus(change: Change) -> None:
    for name in _CORPUS_TABLES:
        change.clear(name)
    for table in list(change.tables.values()):
        if table.kind == "corpus":
            change.drop(table.name)
    change.forget("corpus")
    change.forget("terms")


def _has_studies(change: Change, corpus: Corpus) -> bool:
    """Whether the corpus's articles are all stored, and with the same peaks."""
    if corpus.unit != "article":
        return False
    peak = "SELECT study, reported_x, reported_y, reported_z"
    [stored_studies], [stored_peaks] = change.stored("studies"), change.stored("peaks")
    differences = [
        f"SELECT study {change.query(corpus.studies)} EXCEPT SELECT study {stored_studies}",
        f"{peak} {change.query(corpus.peaks)} EXCEPT {peak} {stored_peaks}",
    ]
    return not any(change.connection.execute(f"{query} LIMIT 1").fetchall() for query in differences)


def _beside_stored(change: Change, corpus: Corpus, sources: Sequence[Source]) -> Corpus:
    if not change.tables["studies"].rows:
        return corpus
    if not _not_loaded(change, sources):
        raise _loaded_already(sources)
    taken = change.connection.execute(f"SELECT study {change.stored('studies')[0]}").fetchall()
    return apart_from(corpus, {study for (study,) in taken})


def _with_flags(change: Change, corpus: Corpus) -> Corpus:
    """The corpus with the relation FlaggedPeak. A place that a study also reports plainly is not in it."""
    if corpus.peaks["flag"].null_count == len(corpus.peaks):
        return corpus
    flagged = change.connection.execute(
        f"SELECT DISTINCT study, x, y, z, flag {change.query(corpus.peaks)} "
        "QUALIFY bool_and(flag IS NOT NULL) OVER (PARTITION BY study, x, y, z)"
    ).fetchall()
    schema = pa.schema(corpus.peaks.field(name) for name in ("study", "x", "y", "z", "flag"))
    return with_fields(corpus, relations=corpus.relations | {"FlaggedPeak": arrow.from_rows(schema, flagged)})


def _not_loaded(change: Change, sources: Sequence[Source]) -> list[Source]:
    known = {source.checksum for source in change.sources if source.kind == "corpus"} - {None}
    return [source for source in sources if source.checksum not in known]


def _loaded_already(sources: Sequence[Source]) -> Error:
    return Error(
        f"{sources[0].name} is already in the database, and its studies would count twice",
        hint="Use --replace to load it in place of the present corpus.",
    )


def _new_features(change: Change, sources: Sequence[Source]) -> list[str]:
    before, after = change.before.sources, change.snapshot().sources
    added = [f"Added the topic model {name}." for name in after.topics if name not in before.topics]
    added += [f"Added the vocabulary {name}." for name in after.terms if name not in before.terms]
    if not added:
        raise _loaded_already(sources)
    return ["Its studies and peaks are in the database already.", *added]


def _with_stored(change: Change, name: str, rows: Any) -> str:
    return " UNION ALL BY NAME ".join([*change.stored(name), change.query(rows)])


def _add_studies(change: Change, corpus: Corpus) -> dict[str, int]:
    change.put("studies", _with_stored(change, "studies", corpus.studies))
    change.put("peaks", _with_stored(change, "peaks", corpus.peaks))
    schema = pa.schema(corpus.peaks.field(name) for name in ("study", "x", "y", "z"))
    batches = (
        pa.record_batch(
            [peaks["study"], *map(arrow.from_numpy, change.grid.snap(arrow.points(peaks)).T)], schema
        )
        for peaks in corpus.peaks.to_batches(parquet.ROW_GROUP)
    )
    snapped = parquet.stream(schema, batches)
    distinct = f"SELECT DISTINCT * FROM ({_with_stored(change, 'reported_peaks', snapped)})"
    change.put("reported_peaks", distinct, order=schema.names)
    return {"studies": corpus.studies.num_rows, "peaks": corpus.peaks.num_rows}


def _add_relations(change: Change, corpus: Corpus) -> dict[str, int]:
    for name, rows in corpus.relations.items():
        table = TableInfo(
            name, "corpus", (), description="Marks on the studies, from the corpus's own files."
        )
        ours = name in change.tables and change.tables[name].kind == "corpus"
        query = _with_stored(change, name, rows) if ours else change.query(rows)
        change.add_table(
            table, f"SELECT DISTINCT * FROM ({query})", replace_old=ours, order=rows.column_names
        )
    return {name: rows.num_rows for name, rows in corpus.relations.items()}


def _notes(change: Change, corpus: Corpus) -> Iterator[str]:
    batches = corpus.peaks.to_batches(parquet.ROW_GROUP)
    if outside := sum(int(np.count_nonzero(~change.grid.contains(arrow.points(each)))) for each in batches):
        yield f"Outside the mask, and kept: {counted(outside, 'peak')}."
    for name, rows in corpus.relations.items():
        yield f"Relation {name}({', '.join(rows.column_names)}): {counted(rows.num_rows, 'row')}."
    studies, peaks = change.tables["studies"].rows, change.tables["peaks"].rows
    yield f"The database holds {counted(studies, 'study', 'studies')} with {counted(peaks, 'peak')}."
    has_titles = corpus.studies["title"].null_count < len(corpus.studies)
    if has_titles and not (change.tables["term_weights"].rows or change.tables["topics"].rows):
        yield "It has no terms: `probdb load DB terms --topics 50` makes some from its titles and abstracts."
