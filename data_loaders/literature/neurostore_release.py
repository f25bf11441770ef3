"""A release of all NeuroStore. A study is a paper, since the analyses of one paper are not independent."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probdb.arrays import arrow
from probdb.data_loaders.corpus import STUDIES, Corpus, abstracts_relation, peaks_table
from probdb.data_loaders.literature.articles import COORDINATES, check_ids, space_codes
from probdb.data_loaders.literature.neurostore_files import Studyset
from probdb.data_loaders.literature.nimads import DEMOGRAPHICS, imaged_groups, year_of
from probdb.data_loaders.wording import counted

_TEXT = pa.string()
_PAPERS = pa.schema(dict.fromkeys(["study_id", "name", "description", "authors", "publication"], _TEXT))
_POINTS = pa.schema({"study_id": _TEXT, "contrast_id": _TEXT, **COORDINATES, "space": _TEXT})
_DETAILS = ("year", "doi")


def read_release(studyset: Studyset) -> Corpus:
    """The papers that have foci. It works column by column, as a release has near a million of them."""
    papers = _typed(studyset, "studies", _PAPERS, ["study_id"])
    points = _typed(studyset, "coordinates", _POINTS, ["study_id", *COORDINATES])
    ids = papers["study_id"].combine_chunks()
    check_ids(ids, studyset.path)
    complete = points.filter(pc.is_finite(pc.add(pc.add(points["x"], points["y"]), points["z"])))
    owners = pc.index_in(complete["study_id"], value_set=ids)
    if owners.null_count:
        stray = complete["study_id"].filter(owners.is_null())[0].as_py()
        raise ValueError(f"the table of studies lacks {stray!r}, which the coordinates name")
    kept = papers.take(arrow.from_numpy(np.flatnonzero(np.bincount(arrow.to_numpy(owners)))))
    features = _features_by_paper(studyset, kept["study_id"].to_pylist())
    subjects = [sum(imaged_groups(own)) or None for own in features]
    studies = {
        **dict.fromkeys(["study", "paper", "subject_group"], kept["study_id"]),
        "title": kept["name"],
        "authors": kept["authors"],
        "journal": kept["publication"],
        "year": list(map(year_of, features)),
        "doi": [str(own["doi"]) if own.get("doi") else None for own in features],
        "subjects": subjects,
    }
    space_names = pc.unique(complete["space"])
    spaces = space_codes(space_names.to_pylist())[arrow.to_numpy(pc.index_in(complete["space"], space_names))]
    peaks = peaks_table(
        arrow.points(complete).T, spaces, study=complete["study_id"], analysis=complete["contrast_id"]
    )
    notes = [
        f"{studyset.label}: a release of NeuroStore, in which a study is a paper with all its analyses.",
        f"Its demographics give the number of subjects for {counted(sum(map(bool, subjects)), 'paper')}.",
    ]
    if dropped := len(papers) - len(kept):
        notes.append(f"Dropped {counted(dropped, 'paper')} without foci.")
    if incomplete := len(points) - len(complete):
        notes.append(f"Dropped {counted(incomplete, 'point')} without coordinates.")
    return Corpus(
        studies=arrow.table(STUDIES, studies),
        peaks=peaks,
        unit="article",
        relations=abstracts_relation(kept["study_id"], kept["description"]),
        notes=tuple(notes),
        files=tuple(studyset.files),
    )


def _typed(studyset: Studyset, name: str, schema: pa.Schema, required: list[str]) -> pa.Table:
    table = studyset.read(name, schema.names.__contains__)
    if missing := [column for column in required if column not in table.column_names]:
        raise ValueError(f"the table of {name} has no column {missing[0]!r}")
    if not len(table):
        raise ValueError(f"the table of {name} is empty")
    return arrow.table(schema, dict(zip(table.column_names, table.columns, strict=True)))


def _features_by_paper(studyset: Studyset, ids: list[str]) -> list[dict[str, Any]]:
    """Each paper's year, DOI and groups of subjects, which the tables repeat for each of its analyses."""
    features: dict[str, dict[str, Any]] = {paper: {} for paper in ids}
    for name in ("annotations", "metadata", "studies"):
        table = studyset.read(name, lambda key: key in ("study_id", *_DETAILS) or DEMOGRAPHICS.fullmatch(key))
        for key in set(table.column_names) - {"study_id"}:
            present = table.select(["study_id", key]).drop_null()
            for paper, value in arrow.tuples(present):
                if paper in features:
                    features[paper][key] = value
    return list(features.values())
