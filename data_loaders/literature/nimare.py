"""A NiMARE dataset as JSON: studies by id, each with its contrasts."""

from pathlib import Path
from typing import Any

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.literature.nimads import Document, structure_of, studies_corpus


def is_dataset(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(study, dict) and "contrasts" in study for study in document.values()
    )


def read_nimare(path: Path, dataset: Document) -> Corpus:
    with structure_of(path, "a NiMARE dataset"):
        studies = [_study(name, study) for name, study in dataset.items()]
        return studies_corpus(studies, path.name, "A NiMARE dataset", [path])


def _study(name: str, study: Document) -> Document:
    contrasts = study["contrasts"]
    metadata = {**(study.get("metadata") or {}), **study}
    for contrast in contrasts.values():
        described = contrast.get("metadata") or {}
        metadata = {
            key: described.get(key) for key in ("title", "authors", "year", "journal", "doi")
        } | metadata
    return {
        **{key: metadata.get(key) for key in ("authors", "year", "doi")},
        "id": name,
        "name": metadata.get("title"),
        "publication": metadata.get("journal"),
        "metadata": metadata,
        "analyses": [_analysis(name, key, contrast) for key, contrast in contrasts.items()],
    }


def _analysis(study: str, name: str, contrast: Document) -> Document:
    coordinates = contrast.get("coords") or {}
    x, y, z = (coordinates.get(axis) or [] for axis in "xyz")
    space = coordinates.get("space")
    spaces = space if isinstance(space, list) else [space] * len(x)
    if not len(x) == len(y) == len(z) == len(spaces):
        raise ValueError(f"x, y, z and space differ in length in the contrast {name!r} of {study!r}")
    return {
        "id": name,
        "metadata": {**contrast, **(contrast.get("metadata") or {})},
        "annotations": contrast.get("labels"),
        "points": [{"space": row[0], "coordinates": row[1:]} for row in zip(spaces, x, y, z, strict=True)],
    }
