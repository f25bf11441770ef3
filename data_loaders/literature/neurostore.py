"""A NeuroStore studyset: a release of the whole database, or one that somebody curated."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.literature.neurostore_files import KIND, Studyset, open_studyset
from probdb.data_loaders.literature.neurostore_release import read_release
from probdb.data_loaders.literature.nimads import structure_of, studies_corpus

_KEYS = ("id", "study_id", "contrast_id")
_OPTIONAL = ("metadata", "annotations")


def read_neurostore(path: Path) -> Corpus:
    """`path` is a folder or an archive."""
    studyset = open_studyset(path)
    with structure_of(path, KIND):
        return read_release(studyset) if studyset.is_release else _read_curated(studyset)


def _read_curated(studyset: Studyset) -> Corpus:
    """A study is an analysis."""
    tables = {name: _rows(studyset.read(name)) for name in studyset.tables}
    studies = {row["study_id"]: {**row, "id": row["study_id"], "analyses": []} for row in tables["studies"]}
    analyses = {}
    for row in tables["analyses"]:
        analyses[row["id"]] = {**row, "id": row["contrast_id"], "points": []}
        _entry(studies, row["study_id"], "studies")["analyses"].append(analyses[row["id"]])
    for row in tables["coordinates"]:
        _entry(analyses, row["id"], "analyses")["points"].append(row)
    for name in _OPTIONAL:
        for row in tables.get(name, ()):
            _entry(analyses, row["id"], "analyses")[name] = {k: v for k, v in row.items() if k not in _KEYS}
    for row in tables.get("metadata", ()):
        study = _entry(studies, row["study_id"], "studies")
        study |= {key: row[key] for key in ("year", "doi") if key in row and key not in study}
    return studies_corpus(list(studies.values()), studyset.label, "A NeuroStore studyset", studyset.files)


def _rows(table: pa.Table) -> list[dict[str, Any]]:
    """The rows without their nulls, which are nearly all of a table of annotations."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count < len(table):
            for row, value in zip(rows, column.to_pylist(), strict=True):
                if value is not None:
                    row[name] = value
    return rows


def _entry(entries: dict[str, dict[str, Any]], key: str, table: str) -> dict[str, Any]:
    if key not in entries:
        raise ValueError(f"the table of {table} lacks {key!r}, which another table names")
    return entries[key]
