"""What every reader of studies gives, whatever the format."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from probdb.arrays import arrow
from probdb.data_loaders.spaces import SPACES, TO_MNI
from probdb.data_loaders.wording import some
from probdb.errors import Error

_TEXT = pa.string()
_CODED = pa.dictionary(pa.int32(), _TEXT)

# The keys of the annotation with which a studyset's maker takes an analysis in or leaves it out.
INCLUDED = ("included", "include")

STUDIES = pa.schema(
    {
        "study": _TEXT,
        "title": _TEXT,
        "authors": _TEXT,
        "year": pa.int64(),
        "journal": _TEXT,
        "doi": _TEXT,
        "subjects": pa.int64(),
        "paper": _TEXT,
        "subject_group": _TEXT,
    }
)
PEAKS = pa.schema(
    {
        "study": _TEXT,
        "analysis": _TEXT,
        **dict.fromkeys(["x", "y", "z"], pa.float64()),
        "space": _TEXT,
        **dict.fromkeys(["reported_x", "reported_y", "reported_z"], pa.float64()),
        "line": pa.int64(),
        "flag": _TEXT,  # "seed" or "deactivation"; a database has it in the relation FlaggedPeak
    }
)
ABSTRACTS = pa.schema({"study": _TEXT, "text": _TEXT})
TOPICS = pa.schema({"model": _TEXT, "topic": _TEXT, "words": _TEXT})
TOPIC_LOADINGS = pa.schema({"model": _CODED, "topic": _CODED, "study": _CODED, "prob": pa.float64()})
TERM_WEIGHTS = pa.schema({"vocabulary": _CODED, "term": _CODED, "study": _CODED, "weight": pa.float64()})
UNSCORED = pa.schema({"source": _TEXT, "study": _TEXT})


@dataclass(frozen=True)
class Corpus:
    """Studies with their peaks and features.

    `study` is unique. Experiments with the same `subject_group` are of one paper and have the same number
    of subjects. `relations` holds tags and annotations, each with a `study` column. `notes` are the lines of
    the load report, and `warnings` tell of what was dropped or assumed. `unscored` has, for each topic model
    and vocabulary, the studies that came from a source without it.
    """

    studies: pa.Table
    peaks: pa.Table
    unit: Literal["article", "experiment"] = "experiment"
    topics: pa.Table = field(default_factory=lambda: arrow.table(TOPICS, {}))
    topic_loadings: pa.Table = field(default_factory=lambda: arrow.table(TOPIC_LOADINGS, {}))
    term_weights: pa.Table = field(default_factory=lambda: arrow.table(TERM_WEIGHTS, {}))
    unscored: pa.Table = field(default_factory=lambda: arrow.table(UNSCORED, {}))
    relations: dict[str, pa.Table] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()


def peaks_table(reported: NDArray[np.float64], spaces: NDArray[Any], **columns: Any) -> pa.Table:
    """Peaks from their reported coordinates, as three rows, and each one's index in SPACES."""
    mni = reported.copy()
    for space, to_mni in TO_MNI.items():
        chosen = spaces == SPACES.index(space)
        mni[:, chosen] = to_mni(reported[:, chosen].T).T
    for axis, name in enumerate("xyz"):
        columns |= {name: mni[axis], f"reported_{name}": reported[axis]}
    return arrow.table(PEAKS, {"space": arrow.coded(spaces, SPACES), **columns})


def features_table(
    schema: pa.Schema, source: str, features: pa.Array, studies: pa.Array, values: NDArray[np.float64]
) -> pa.Table:
    """The loadings of the topic model, or the weights of the vocabulary, that is named `source`."""
    columns = [arrow.repeated(source, len(values)), features, studies, arrow.from_numpy(values)]
    return pa.Table.from_arrays(columns, schema=schema)


def abstracts_relation(studies: pa.ChunkedArray, texts: pa.ChunkedArray) -> dict[str, pa.Table]:
    """The relation Abstract, of the studies whose text is not blank; or nothing, if there is none."""
    rows = pa.Table.from_arrays([studies, texts], schema=ABSTRACTS).filter(
        pc.match_substring_regex(texts, r"\S")
    )
    return {"Abstract": rows} if len(rows) else {}


def distinct_names(names: Iterable[str], taken: Collection[str] = ()) -> list[str]:
    """The names, with " (2)", " (3)" and so on after any that came before or is taken."""
    names = list(names)
    used, reserved = set(taken), set(names)
    copies: Counter[str] = Counter()
    distinct = []
    for name in names:
        candidate = name
        while candidate in used or (candidate != name and candidate in reserved):
            copies[name] += 1
            candidate = f"{name} ({copies[name] + 1})"
        used.add(candidate)
        distinct.append(candidate)
    return distinct


def apart_from(corpus: Corpus, taken: Collection[str]) -> Corpus:
    """The corpus, fit to stand beside the studies `taken`.

    An experiment whose name is taken gets a suffix. An article's id means the same in every source, so a
    second copy is refused.
    """
    names = corpus.studies["study"].to_pylist()
    clashes = sorted(set(names).intersection(taken))
    if not clashes:
        return corpus
    if corpus.unit == "article":
        raise Error(
            f"{len(clashes):,} of its articles, such as {clashes[0]}, are also in another source, "
            "and would count twice",
            file=str(corpus.files[0]) if corpus.files else None,
            hint="Load corpora that overlap into a database each.",
        )
    warning = f"Names that another source has too got a suffix: {some([repr(name) for name in clashes], 3)}."
    return replace(renamed(corpus, distinct_names(names, taken)), warnings=(*corpus.warnings, warning))


def renamed(corpus: Corpus, names: Sequence[str]) -> Corpus:
    """The corpus with a new name for each of its studies, in their order."""
    old, new = corpus.studies["study"].combine_chunks(), arrow.from_values(names, _TEXT)

    def rename(table: pa.Table) -> pa.Table:
        column = new.take(pc.index_in(table["study"], value_set=old))
        return table.set_column(table.column_names.index("study"), "study", column)

    relations = {name: rename(table) for name, table in corpus.relations.items()}
    studies, peaks, unscored = map(rename, (corpus.studies, corpus.peaks, corpus.unscored))
    return replace(corpus, studies=studies, peaks=peaks, unscored=unscored, relations=relations)


def scored_studies(corpus: Corpus) -> dict[str, set[str]]:
    """The studies that each of its topic models and vocabularies covers."""
    sources = {*corpus.topics["model"].to_pylist(), *corpus.term_weights["vocabulary"].unique().to_pylist()}
    scored = {source: set(corpus.studies["study"].to_pylist()) for source in sorted(sources)}
    for source, study in arrow.tuples(corpus.unscored):
        scored[source].discard(study)
    return scored


def unscored_among(studies: Collection[str], *scorings: Mapping[str, set[str]]) -> dict[str, list[str]]:
    """For each source of any of the scorings, the studies that none of them has for it."""
    return {
        source: sorted(set(studies).difference(*(each.get(source, ()) for each in scorings)))
        for scoring in scorings
        for source in scoring
    }


def without_repeats(table: pa.Table, *key: str) -> pa.Table:
    """The first of the rows that agree in these columns."""
    first: dict[tuple[Any, ...], int] = {}
    for row, values in enumerate(arrow.tuples(table.select(key))):
        first.setdefault(values, row)
    return table.take(arrow.from_values(list(first.values()), pa.int64()))


def merge(corpora: Sequence[Corpus]) -> Corpus:
    """One corpus with the studies of all."""
    if len(corpora) == 1:
        return corpora[0]
    parts, taken = [], set[str]()
    for corpus in corpora:
        parts.append(apart_from(corpus, taken))
        taken.update(parts[-1].studies["study"].to_pylist())
    relations: dict[str, list[pa.Table]] = {}
    for part in parts:
        for name, table in part.relations.items():
            relations.setdefault(name, []).append(table)
    unscored = unscored_among(taken, *map(scored_studies, parts))
    return Corpus(
        studies=pa.concat_tables(part.studies for part in parts),
        peaks=pa.concat_tables(part.peaks for part in parts),
        unit="article" if any(part.unit == "article" for part in parts) else "experiment",
        topics=without_repeats(pa.concat_tables(part.topics for part in parts), "model", "topic"),
        topic_loadings=pa.concat_tables(part.topic_loadings for part in parts),
        term_weights=pa.concat_tables(part.term_weights for part in parts),
        unscored=arrow.from_rows(UNSCORED, [(name, study) for name in unscored for study in unscored[name]]),
        relations={name: pa.concat_tables(tables) for name, tables in relations.items()},
        notes=tuple(note for part in parts for note in part.notes),
        warnings=tuple(warning for part in parts for warning in part.warnings),
        files=tuple(file for part in parts for file in part.files),
    )
