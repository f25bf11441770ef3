"""The folder that `pubget extract_data` writes: articles of PubMed Central with the foci in their tables."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from probdb.arrays import arrow
from probdb.data_loaders.corpus import STUDIES, Corpus, abstracts_relation
from probdb.data_loaders.files import reading
from probdb.data_loaders.literature.articles import (
    COORDINATES,
    check_ids,
    join_peaks,
    read_columns,
    space_codes,
)
from probdb.data_loaders.wording import counted

_TEXT = pa.string()
_LONGEST_ARTICLE_BYTES = 1 << 24
_METADATA = {"pmcid": _TEXT, "title": _TEXT, "journal": _TEXT, "doi": _TEXT, "publication_year": pa.float64()}


def is_pubget(folder: Path) -> bool:
    return (folder / "coordinate_space.csv").exists() or all(
        (folder / name).exists() for name in ("coordinates.csv", "info.json")
    )


def read_pubget(folder: Path) -> Corpus:
    """The articles that have foci, each under its PMC id."""
    files = tuple(folder / name for name in ("coordinates.csv", "metadata.csv", "coordinate_space.csv"))
    coordinates = read_columns(
        files[0], {"pmcid": _TEXT, "table_id": _TEXT, **COORDINATES}, ["pmcid", *COORDINATES]
    )
    metadata = read_columns(files[1], _METADATA, ["pmcid"])
    stated = read_columns(
        files[2], {"pmcid": _TEXT, "coordinate_space": _TEXT}, ["pmcid", "coordinate_space"]
    )
    ids = metadata["pmcid"].combine_chunks()
    check_ids(ids, files[1])
    space_of = dict(arrow.tuples(stated))
    spaces = space_codes([space_of.get(article) for article in ids.to_pylist()])
    peaks, rows = join_peaks(coordinates.rename_columns({"pmcid": "id"}), ids, spaces, files[0])
    kept = metadata.take(arrow.from_numpy(np.unique(rows)))
    columns = {
        **dict.fromkeys(["study", "paper", "subject_group"], kept["pmcid"]),
        **{name: kept[name] for name in ("title", "journal", "doi")},
        "year": kept["publication_year"],
    }
    with reading(files[1], "a table of articles"):
        studies = arrow.table(STUDIES, columns)
    note = f"{folder.name}: pubget data. Dropped {counted(len(ids) - len(kept), 'article')} without foci."
    relations = {}
    if (text_file := folder / "text.csv").exists():
        files += (text_file,)
        relations = _abstracts(text_file, kept["pmcid"].combine_chunks())
    return Corpus(studies, peaks, unit="article", relations=relations, notes=(note,), files=files)


def _abstracts(path: Path, ids: pa.Array) -> dict[str, pa.Table]:
    """The file has the articles' whole bodies too, gigabytes of them, so it is read piece by piece."""
    types = {"pmcid": _TEXT, "abstract": _TEXT}
    with reading(path, "a table of texts"):
        texts = csv.open_csv(
            path,
            csv.ReadOptions(block_size=_LONGEST_ARTICLE_BYTES),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=types, include_columns=list(types), include_missing_columns=True),
        ).read_all()
    return abstracts_relation(
        pa.chunked_array([ids]), texts["abstract"].take(pc.index_in(ids, texts["pmcid"]))
    )
