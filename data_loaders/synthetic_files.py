"""The synthetic corpus and atlas as files, laid out as a Neurosynth release is."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from probdb.arrays import arrow
from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.synthetic import DEMO, NAME, Size, synthetic_corpus
from probdb.data_loaders.synthetic_anatomy import PLACES, synthetic_atlas
from probdb.voxels.geometry.grid import Grid

_RELEASE = f"data-{NAME}_version-1"


def write_synthetic_corpus(folder: Path, size: Size = DEMO, seed: int = 0) -> None:
    """Write a release with the topic model `synthetic-topics` and the vocabulary `synthetic-terms`."""
    corpus = synthetic_corpus(size, seed)
    folder.mkdir(parents=True, exist_ok=True)
    peaks = corpus.peaks.select(["study", "analysis", "reported_x", "reported_y", "reported_z"])
    _write_table(peaks.rename_columns(["id", "table_id", "x", "y", "z"]), folder / f"{_RELEASE}_coordinates")
    _write_table(_metadata(corpus), folder / f"{_RELEASE}_metadata")
    topics = _write_features(corpus.topic_loadings, folder, "weight")
    _write_features(corpus.term_weights, folder, "tfidf")
    keys = (f"{number}\t1\t{words}" for number, words in enumerate(corpus.topics["words"].to_pylist()))
    _write_lines(list(keys), folder / f"{topics}_keys.tsv")


def write_synthetic_atlas(folder: Path) -> tuple[Path, Path]:
    """Write the atlas's image and labels, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    image, labels = folder / f"{NAME}.nii.gz", folder / f"{NAME}_labels.tsv"
    synthetic_atlas(Grid.default()).to_filename(image)
    rows = (f"{number}\t{name}\t{place.network}" for number, (name, place) in enumerate(PLACES.items(), 1))
    _write_lines(["index\tname\tnetwork", *rows], labels)
    return image, labels


def _metadata(corpus: Corpus) -> pa.Table:
    studies = corpus.studies
    first_peaks = pc.index_in(studies["study"], value_set=corpus.peaks["study"].combine_chunks())
    described = {name: studies[name] for name in ("title", "authors", "year", "journal", "subjects")}
    return pa.table({"id": studies["study"], "space": corpus.peaks["space"].take(first_peaks), **described})


def _write_table(table: pa.Table, stem: Path) -> None:
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none", batch_size=65536)
    with gzip.GzipFile(f"{stem}.tsv.gz", "wb", compresslevel=1, mtime=0) as file:
        file.write("\t".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, options)


def _write_features(table: pa.Table, folder: Path, kind: str) -> str:
    """Write a long table of features as a sparse matrix and its vocabulary, and return their files' stem."""
    from scipy import sparse

    name, features, studies, values = (column.combine_chunks() for column in table.columns)
    stem = f"{_RELEASE}_vocab-{name[0].as_py()}"
    places = (arrow.to_numpy(studies.indices), arrow.to_numpy(features.indices))
    shape = (len(studies.dictionary), len(features.dictionary))
    matrix = sparse.csc_matrix((np.array(arrow.to_numpy(values)), places), shape=shape)
    sparse.save_npz(folder / f"{stem}_source-abstract_type-{kind}_features.npz", matrix)
    _write_lines(features.dictionary.to_pylist(), folder / f"{stem}_vocabulary.txt")
    return stem


def _write_lines(lines: list[str], path: Path) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
