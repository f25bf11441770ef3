"""Where an ALE's foci come from: files, or the studies of a database that a program chooses."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.compute as pc

import probdb
from probdb.arrays import arrow
from probdb.data_loaders.corpus import INCLUDED, Corpus
from probdb.data_loaders.sources import read_corpus
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error
from probdb.sql.quoting import literal

PathLike = str | os.PathLike[str]
Foci = PathLike | Sequence[PathLike] | Corpus


def from_files(foci: Foci, space: str | None, sheet: str | None, columns: Mapping[str, str] | None) -> Corpus:
    if isinstance(foci, Corpus):
        return foci
    sources: list[Any] = list(foci) if isinstance(foci, list | tuple) else [foci]
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise Error("foci are given as paths of files or folders", hint="Save a DataFrame with to_csv first.")
    for source in sources:
        if Path(source, "catalog.duckdb").is_file():
            raise Error("this is a database, not foci", file=str(source), hint="Name it after --database.")
    return read_corpus(sources, space=space, sheet=sheet, columns=columns)


def from_database(
    database: Any, programs: list[str | None], params: Mapping[str, Any] | None
) -> list[Corpus]:
    if isinstance(database, str | os.PathLike):
        with probdb.connect(database, resident=False) as connection:
            return from_database(connection, programs, params)

    def uses(program: str | None, name: str) -> bool:
        return bool(re.search(rf"\${re.escape(name)}\b", program or ""))

    # A program refuses a parameter that it doesn't have, so it doesn't get those that are for the other.
    def own_params(program: str | None) -> dict[str, Any]:
        return {
            name: value
            for name, value in (params or {}).items()
            if uses(program, name) or not any(uses(other, name) for other in programs)
        }

    return [_chosen_studies(database, program, own_params(program)) for program in programs]


def database_name(database: Any) -> str | None:
    """A summary is passed on, so it must not hold the token in a server's address."""
    if not isinstance(database, str | os.PathLike):
        return None
    address = urlsplit(name := os.fspath(database).strip())
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}" if address.netloc else name


def _chosen_studies(database: Any, program: str | None, params: Mapping[str, Any] | None) -> Corpus:
    """The studies of a database that a Datalog program gives, or all of them."""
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
    if program is not None:
        names = _study_names(database.query(program, params=params), studies["study"].to_pylist())
        wanted = arrow.from_values(names, pa.string())
        studies, peaks = (table.filter(pc.is_in(table["study"], wanted)) for table in (studies, peaks))
    loaded = database.sql("SELECT DISTINCT name FROM sources WHERE kind = 'corpus' ORDER BY ALL").to_arrow()
    origin = some(loaded["name"].to_pylist())
    notes = [f"{counted(len(studies), 'study', 'studies')} from a database of {origin}."]
    if unknown := peaks["space"].to_pylist().count("UNKNOWN"):
        notes.append(f"Of UNKNOWN space, and taken as MNI: {counted(unknown, 'focus', 'foci')}.")
    queries = {
        "SplitFrom": "FROM SplitFrom",
        "Annotation": f"FROM Annotation WHERE key IN ({', '.join(map(literal, INCLUDED))})",
    }
    relations = {name: database.sql(query).to_arrow() for name, query in queries.items() if name in marks}
    unit: Literal["article", "experiment"] = "article" if is_whole_literature(database) else "experiment"
    return Corpus(studies, peaks, unit, relations=relations, notes=tuple(notes))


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
