"""A folder of a Neurosynth or NeuroQuery release, with every topic model and vocabulary in it."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb import settings
from probdb.arrays import arrow
from probdb.data_loaders.corpus import STUDIES, TERM_WEIGHTS, TOPIC_LOADINGS, TOPICS, Corpus, features_table
from probdb.data_loaders.files import read_bytes, reading
from probdb.data_loaders.literature.articles import (
    COORDINATES,
    check_ids,
    join_peaks,
    read_columns,
    space_codes,
)
from probdb.data_loaders.literature.checksums import has_checksum, published_checksums
from probdb.errors import Error

_FILE = re.compile(r"(data-.+?_version-[^_]+)_(coordinates\.tsv|metadata\.tsv|vocab-).*")
_FEATURES = re.compile(
    r"(?P<stem>.+_vocab-(?P<vocabulary>.+))_source-(?P<source>.+)_type-(?P<type>.+)_features"
)
_METADATA = {
    **dict.fromkeys(["id", "space", "title", "authors", "journal", "doi"], pa.string()),
    "year": pa.float64(),
}
_PEAKS = {"id": pa.string(), "table_id": pa.string(), **COORDINATES}


@dataclass(frozen=True)
class _Features:
    """A feature matrix, as the row, column and value of each entry that is not zero."""

    name: str
    files: list[Path]
    labels: list[str]
    words: list[str | None] | None
    studies: int
    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[np.float64]


def is_release_file(path: Path) -> bool:
    return bool(_FILE.fullmatch(path.name))


def releases(folder: Path) -> list[str]:
    """The prefixes, such as data-neurosynth_version-7, of the release files in a folder."""
    return sorted({match[1] for path in folder.iterdir() if (match := _FILE.fullmatch(path.name))})


def read_neurosynth(folder: Path) -> Corpus:
    release, *others = releases(folder)
    spaces_files = _spaces_files(folder, release, others)
    others = [] if spaces_files else others
    if others:
        message = f"it holds more than one release: {release} and {others[0]}"
        raise Error(message, file=str(folder), hint="Give each a folder of its own.")
    metadata_file, peaks_file = (
        _table_file(folder, f"{release}_{kind}") for kind in ("metadata", "coordinates")
    )
    with ThreadPoolExecutor(settings.threads()) as pool:
        coordinates = pool.submit(read_columns, peaks_file, _PEAKS, ["id", *COORDINATES])
        metadata_read = pool.submit(read_columns, metadata_file, _METADATA, ["id"])
        matrices = [pool.submit(_read_features, *found) for found in _feature_files(folder, release)]
        metadata = metadata_read.result()
        ids = metadata["id"].combine_chunks()
        check_ids(ids, metadata_file)
        spaces = space_codes(_spaces(metadata, spaces_files))
        peaks, _ = join_peaks(coordinates.result(), ids, spaces, peaks_file)
        features = [matrix.result() for matrix in matrices]
    for matrix in features:
        if matrix.studies != len(ids):
            message = (
                f"the matrix has {matrix.studies:,} rows, but {metadata_file.name} has {len(ids):,} studies"
            )
            raise Error(message, file=str(matrix.files[0]), hint="Use files of one and the same release.")
    models = [matrix for matrix in features if matrix.words is not None]
    vocabularies = [matrix for matrix in features if matrix.words is None]
    described = {name: metadata[name] for name in ("title", "authors", "year", "journal", "doi")}
    with reading(metadata_file, "a table of studies"):
        studies = arrow.table(STUDIES, {"study": ids, "paper": ids, "subject_group": ids, **described})
    return Corpus(
        studies=studies,
        peaks=peaks,
        unit="article",
        topics=arrow.table(
            TOPICS,
            {
                "model": [model.name for model in models for _ in model.labels],
                "topic": [topic for model in models for topic in model.labels],
                "words": [words for model in models for words in model.words or ()],
            },
        ),
        topic_loadings=_long_table(TOPIC_LOADINGS, models, ids),
        term_weights=_long_table(TERM_WEIGHTS, vocabularies, ids),
        notes=(
            f"{folder.name}: the release {release.removeprefix('data-').replace('_version-', ' ')}.",
            *(f"The spaces of its studies are those in {path.name}, by PubMed id." for path in spaces_files),
            *(f"Topic model {model.name}: {len(model.labels):,} topics." for model in models),
            *(f"Vocabulary {terms.name}: {len(terms.labels):,} terms." for terms in vocabularies),
        ),
        warnings=tuple(_changed([peaks_file, metadata_file])),
        files=tuple(
            dict.fromkeys(
                [peaks_file, metadata_file, *spaces_files, *(f for matrix in features for f in matrix.files)]
            )
        ),
    )


def _spaces_files(folder: Path, release: str, others: list[str]) -> list[Path]:
    """Neurosynth's metadata, if it alone stands beside NeuroQuery, which gives no spaces of its own."""
    if "neuroquery" not in release or len(others) != 1 or "neurosynth" not in others[0]:
        return []
    files = list(folder.glob(f"{others[0]}_*"))
    return files if len(files) == 1 and "_metadata.tsv" in files[0].name else []


def _spaces(metadata: pa.Table, spaces_files: list[Path]) -> list[str | None]:
    """Each study's own space, or else the one that these files of metadata give to its id."""
    known: dict[str, str | None] = {}
    for path in spaces_files:
        table = read_columns(path, {"id": pa.string(), "space": pa.string()}, ["id", "space"])
        known |= zip(table["id"].to_pylist(), table["space"].to_pylist(), strict=True)
    own = zip(metadata["id"].to_pylist(), metadata["space"].to_pylist(), strict=True)
    return [space or known.get(study) for study, space in own]


def _changed(paths: list[Path]) -> list[str]:
    checksums = published_checksums()
    return [
        f"{path.name} is not the file that was published under this name: it may be cut short or edited."
        for path in paths
        if path.name in checksums and not has_checksum(path, checksums[path.name])
    ]


def _table_file(folder: Path, stem: str) -> Path:
    for suffix in (".tsv.gz", ".tsv"):
        if (path := folder / (stem + suffix)).exists():
            return path
    raise Error(f"{stem}.tsv.gz is missing", file=str(folder))


def _feature_files(folder: Path, release: str) -> list[tuple[str, Path, str]]:
    """The name, the matrix and the stem of the other files, of each topic model and vocabulary."""
    found = {
        path: match for path in sorted(folder.glob("*.npz")) if (match := _FEATURES.fullmatch(path.stem))
    }
    matrices = Counter(match["vocabulary"] for match in found.values())
    stems = {match["stem"] for match in found.values()}
    for labels in sorted(folder.glob("*_vocabulary.txt")):
        if labels.name.startswith(release) and labels.name.removesuffix("_vocabulary.txt") not in stems:
            raise Error(
                "the feature matrix of this vocabulary (a _features.npz file) is missing",
                file=str(labels),
                hint="Add the matrix to the folder, or take the vocabulary out.",
            )

    def name(match: re.Match[str]) -> str:
        alone = matrices[match["vocabulary"]] == 1
        return match["vocabulary"] if alone else "_".join(match.group("vocabulary", "source", "type"))

    return [(name(match), path, match["stem"]) for path, match in found.items()]


def _read_features(name: str, path: Path, stem: str) -> _Features:
    files = [path, path.with_name(f"{stem}_vocabulary.txt")]
    labels = _lines(files[1])
    if len(set(labels)) < len(labels):
        raise Error(f"{Counter(labels).most_common(1)[0][0]!r} is listed more than once", file=str(files[1]))
    (studies, width), rows, columns, values = _read_sparse(path)
    if width != len(labels):
        message = f"the matrix has {width:,} columns, but {files[1].name} has {len(labels):,} lines"
        raise Error(message, file=str(path), hint="Use files of one and the same release.")
    words: list[str | None] | None = None
    if (keys := path.with_name(f"{stem}_keys.tsv")).exists():
        files.append(keys)
        words = [line.rpartition("\t")[2] for line in _lines(keys)]
        if len(words) != width:
            raise Error(f"it has {len(words):,} lines, but the model has {width:,} topics", file=str(keys))
    elif name.upper().startswith("LDA"):
        words = [None] * width
    if words is not None and not np.all((values >= 0) & (values <= 1)):
        raise Error("a topic loading is outside 0 to 1", file=str(path))
    return _Features(name, files, labels, words, studies, rows, columns, values)


def _lines(path: Path) -> list[str]:
    with reading(path, "UTF-8 text"):
        return [line.strip() for line in read_bytes(path).decode("utf-8-sig").rstrip().splitlines()]


def _read_sparse(path: Path) -> tuple[list[int], NDArray[Any], NDArray[Any], NDArray[np.float64]]:
    """The shape and entries of what scipy.sparse.save_npz wrote, without the cost of importing SciPy."""
    with reading(path, "a sparse matrix"), path.open("rb") as file:
        stored = np.lib.npyio.NpzFile(file)
        try:
            layout, (height, width) = stored["format"].astype(str).item(), stored["shape"].tolist()
            values = stored["data"].astype(np.float64, copy=False)
            if layout in ("csr", "csc"):
                lengths = np.diff(stored["indptr"])
                outer, inner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), stored["indices"]
                rows, columns = (outer, inner) if layout == "csr" else (inner, outer)
            else:
                rows, columns = stored["row"], stored["col"]
        except KeyError as error:
            raise ValueError(error.args[0]) from None
        for index, size in ((rows, height), (columns, width)):
            if index.shape != values.shape or index.min(initial=0) < 0 or index.max(initial=-1) >= size:
                raise ValueError("its entries don't fit its shape")
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinity")
    kept = slice(None) if values.all() else values != 0
    return [height, width], rows[kept], columns[kept], values[kept]


def _long_table(schema: pa.Schema, matrices: list[_Features], ids: pa.Array) -> pa.Table:
    def entries(matrix: _Features) -> pa.Table:
        features, studies = arrow.coded(matrix.columns, matrix.labels), arrow.coded(matrix.rows, ids)
        return features_table(schema, matrix.name, features, studies, matrix.values)

    return pa.concat_tables(map(entries, matrices)) if matrices else arrow.table(schema, {})
