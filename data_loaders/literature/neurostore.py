"""A NeuroStore studyset as a folder of Parquet tables, which studyset.json lists."""

from pathlib import Path
from typing import Any

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.files import read_json, read_parquet
from probdb.data_loaders.literature.nimads import structure_of, studies_corpus

_KEYS = ("id", "study_id", "contrast_id")
_REQUIRED = ("studies", "analyses", "coordinates")
_OPTIONAL = ("metadata", "annotations")


def is_neurostore(folder: Path) -> bool:
    return (folder / "analyses.parquet").exists() or all(
        (folder / name).exists() for name in ("studyset.json", "coordinates.parquet")
    )


def read_neurostore(folder: Path) -> Corpus:
    manifest = folder / "studyset.json"
    with structure_of(folder, "a NeuroStore studyset"):
        listed = read_json(manifest)["tables"] if manifest.exists() else {}
        paths = {
            name: folder / Path(listed.get(name, f"{name}.parquet")).name for name in _REQUIRED + _OPTIONAL
        }
        paths = {name: path for name, path in paths.items() if name in (*_REQUIRED, *listed) or path.exists()}
        tables = {name: _rows(path) for name, path in paths.items()}
        studies = {
            row["study_id"]: {**row, "id": row["study_id"], "analyses": []} for row in tables["studies"]
        }
        analyses = {}
        for row in tables["analyses"]:
            analyses[row["id"]] = {**row, "id": row["contrast_id"], "points": []}
            _entry(studies, row["study_id"], "studies")["analyses"].append(analyses[row["id"]])
        for row in tables["coordinates"]:
            _entry(analyses, row["id"], "analyses")["points"].append(row)
        for name in _OPTIONAL:
            for row in tables.get(name, ()):
                _entry(analyses, row["id"], "analyses")[name] = {
                    k: v for k, v in row.items() if k not in _KEYS
                }
        for row in tables.get("metadata", ()):
            study = _entry(studies, row["study_id"], "studies")
            study |= {key: row[key] for key in ("year", "doi") if key in row and key not in study}
        return studies_corpus(
            list(studies.values()), folder.name, "A NeuroStore studyset", list(paths.values())
        )


def _rows(path: Path) -> list[dict[str, Any]]:
    """The rows without their nulls, which are nearly all of a table of annotations."""
    table = read_parquet(path)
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
