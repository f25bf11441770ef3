"""Where an ALE's foci come from: files, or the studies of a database that a program chooses."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from probdb.analyses.ale.inputs.codes import RELATIONS
from probdb.arrays import arrow
from probdb.data_loaders.corpus import INCLUDED, Corpus
from probdb.data_loaders.sources import read_corpus
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error, without_secrets
from probdb.sql.quoting import literal

PathLike = str | os.PathLike[str]
Foci = PathLike | Sequence[PathLike] | Corpus


def from_files(foci: Foci, beside: Foci | None = None, **reading: Any) -> Corpus:
    """`beside` is the other group, if there are two. `reading` are the options of `read_corpus`."""
    if isinstance(foci, Corpus):
        return foci
    others = [] if beside is None or isinstance(beside, Corpus) else _paths(beside)
    return read_corpus(_paths(foci), beside=others, **reading)


def _paths(foci: PathLike | Sequence[PathLike]) -> list[PathLike]:
    sources: list[Any] = list(foci) if isinstance(foci, list | tuple) else [foci]
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise Error("foci are given as paths of files or folders", hint="Save a DataFrame with to_csv first.")
    for source in sources:
        if Path(source, "catalog.duckdb").is_file():
            raise Error("this is a database, not foci", file=str(source), hint="Name it after --database.")
    return sources


def from_database(
    database: Any, programs: list[str | None], params: Mapping[str, Any] | None, with_codes: bool
) -> tuple[Corpus, list[Corpus]]:
    """All studies of a database, and those that each Datalog program gives. No program gives all."""

    def uses(program: str | None, name: str) -> bool:
        return bool(re.search(rf"\${re.escape(name)}\b", program or ""))

    # A program refuses a parameter that it doesn't have, so it doesn't get those that are for the other.
    def own_params(program: str | None) -> dict[str, Any]:
        return {
            name: value
            for name, value in (params or {}).items()
            if uses(program, name) or not any(uses(other, name) for other in programs)
        }

    whole, chosen = _all_studies(database, with_codes), []
    known = whole.studies["study"].to_pylist()
    loaded = database.sql("SELECT DISTINCT name FROM sources WHERE kind = 'corpus' ORDER BY ALL").to_arrow()
    origin = some(loaded["name"].to_pylist())
    for program in programs:
        names = (
            known
            if program is None
            else _study_names(database.query(program, params=own_params(program)), known)
        )
        chosen.append(_described(only(whole, names), origin))
    return _described(whole, origin), chosen


def only(corpus: Corpus, studies: Collection[str]) -> Corpus:
    wanted = arrow.from_values(list(studies), pa.string())
    kept, peaks = (table.filter(pc.is_in(table["study"], wanted)) for table in (corpus.studies, corpus.peaks))
    return replace(corpus, studies=kept, peaks=peaks)


def database_name(database: Any) -> str | None:
    """A summary is passed on, so it must not hold the token in a server's address."""
    if not isinstance(database, str | os.PathLike):
        return None
    return without_secrets(name) if "://" in (name := os.fspath(database).strip()) else name


def _described(corpus: Corpus, origin: str) -> Corpus:
    notes = [f"{counted(len(corpus.studies), 'study', 'studies')} from a database of {origin}."]
    if unknown := pc.match_substring(corpus.peaks["space"].combine_chunks(), "UNKNOWN").true_count:
        notes.append(f"Of UNKNOWN space, and taken as MNI: {counted(unknown, 'focus', 'foci')}.")
    return replace(corpus, notes=tuple(notes))


def _all_studies(database: Any, with_codes: bool) -> Corpus:
    studies = database.sql("SELECT study, subjects, subject_group FROM studies ORDER BY study").to_arrow()
    marks = _marks(database)
    flags = "SELECT NULL::VARCHAR"
    if "FlaggedPeak" in marks:
        flags = (
            "SELECT min(flag) FROM FlaggedPeak f WHERE (f.study, f.x, f.y, f.z) = (p.study, p.x, p.y, p.z)"
        )
    peaks = database.sql(
        f"SELECT study, x, y, z, space, ({flags}) AS flag FROM peaks p ORDER BY ALL"
    ).to_arrow()
    if not len(studies):
        raise Error("the database has no studies", hint="Load some with `probdb load DB corpus`.")
    queries = {
        "SplitFrom": "FROM SplitFrom",
        "Annotation": f"FROM Annotation WHERE key IN ({', '.join(map(literal, INCLUDED))})",
        **{name: f"FROM {name}" for name in RELATIONS if with_codes},
    }
    relations = {name: database.sql(query).to_arrow() for name, query in queries.items() if name in marks}
    unit: Literal["article", "experiment"] = "article" if is_whole_literature(database) else "experiment"
    return Corpus(studies, peaks, unit, relations=relations)


def is_whole_literature(database: Any) -> bool:
    """Whether most of its studies are articles of a corpus such as Neurosynth, and not curated experiments.

    Only there is a study its own paper and subject group, with peaks that stand on no line of a file of foci.
    """
    share = database.sql(
        "SELECT avg((study = paper AND study = subject_group AND study NOT IN "
        "(SELECT study FROM peaks WHERE line IS NOT NULL))::INTEGER) FROM studies"
    )
    return bool((share.to_arrow().column(0)[0].as_py() or 0) > 0.5)


def _marks(database: Any) -> set[str]:
    """The names of the relations that came with the database's corpus."""
    counts = database.sql("SELECT counts FROM sources WHERE kind = 'corpus'").to_arrow()["counts"]
    loaded = {name for text in counts.to_pylist() for name in json.loads(text)}
    present = database.sql("SELECT table_name FROM information_schema.tables").to_arrow()["table_name"]
    return loaded.intersection(present.to_pylist())


def _study_names(result: Any, known: list[str]) -> list[str]:
    if result.probabilistic:
        raise Error(
            "the program gives probabilities, but a study is either in an ALE or not",
            hint="Threshold them: `Loading(s, PROB) :- ...`, then `ans(s) :- Loading(s, p) & p > 0.05`.",
        )
    table = result.to_arrow()
    if table.num_columns != 1:
        raise Error(
            f"the program must give one column, of studies, and gives {table.num_columns}",
            hint="End it with a rule such as `ans(s) :- ...`.",
        )
    names = [str(name) for name in table.column(0).to_pylist()]
    if not names:
        raise Error("the program chooses no study")
    if unknown := sorted(set(names).difference(known)):
        raise Error(f"the program gives values that are no studies of the database: {some(unknown)}")
    return names
