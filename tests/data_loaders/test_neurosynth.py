import gzip

import numpy as np
import pytest
from scipy import sparse

from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error
from tests.data_loaders.writing import rows, write

RELEASE = "data-neurosynth_version-7"
METADATA = 'id\tspace\ttitle\tyear\n01\tMNI\t"Two\nlines"\t1999\n2\tTAL\tB\t\n3\tUNKNOWN\tC\t2001\n'
COORDINATES = "id\ttable_id\tx\ty\tz\n01\t7\t1\t2\t3\n2\t8\t4\t5\t6\n3\t9\t7\t8\t9\n"
WEIGHTS = np.array([[0.5, 0], [0, 0.25], [0.125, 1]])


def features(folder, vocabulary, matrix, source="abstract"):
    write(folder, f"{RELEASE}_vocab-{vocabulary}_vocabulary.txt", "null\n001\n")
    path = folder / f"{RELEASE}_vocab-{vocabulary}_source-{source}_type-tfidf_features.npz"
    sparse.save_npz(path, matrix)
    return path


def table(folder, kind, text):
    (folder / f"{RELEASE}_{kind}.tsv.gz").write_bytes(gzip.compress(text.encode()))


@pytest.fixture
def folder(tmp_path):
    table(tmp_path, "metadata", METADATA)
    table(tmp_path, "coordinates", COORDINATES)
    features(tmp_path, "terms", sparse.csc_matrix(WEIGHTS))
    features(tmp_path, "LDA2", sparse.csr_matrix(WEIGHTS))
    write(tmp_path, f"{RELEASE}_vocab-LDA2_keys.tsv", "0\t0.1\tred green \n1\t0.2\tup down\n")
    return tmp_path


def test_everything_in_the_folder_is_read(folder):
    corpus = read_corpus([folder])
    entries = {("null", "01", 0.5), ("001", "2", 0.25), ("null", "3", 0.125), ("001", "3", 1)}
    assert rows(corpus.studies, "study", "title", "year")[:2] == [
        ("01", "Two\nlines", 1999),
        ("2", "B", None),
    ]
    assert rows(corpus.peaks, "analysis", "space") == [("7", "MNI"), ("8", "TAL"), ("9", "UNKNOWN")]
    assert [x == reported for x, reported in rows(corpus.peaks, "x", "reported_x")] == [True, False, True]
    assert rows(corpus.topics) == [("LDA2", "null", "red green"), ("LDA2", "001", "up down")]
    assert set(rows(corpus.topic_loadings)) == {("LDA2", *entry) for entry in entries}
    assert set(rows(corpus.term_weights)) == {("terms", *entry) for entry in entries}
    assert "1 of UNKNOWN space" in corpus.notes[-1]
    assert set(corpus.files) == set(folder.iterdir())


def test_several_matrices_of_one_vocabulary_stay_apart_without_zeros(folder):
    features(folder, "terms", sparse.coo_matrix(([0.0, 2.0], ([0, 1], [0, 1])), shape=(3, 2)), source="body")
    weights = rows(read_corpus([folder]).term_weights)
    assert [row for row in weights if row[0] != "terms_abstract_tfidf"] == [
        ("terms_body_tfidf", "001", "2", 2)
    ]


@pytest.mark.parametrize("pattern", ["*coordinates*", "*metadata*", "*terms*.npz", "*terms_vocabulary*"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_truncated_file_is_named(folder, pattern, kept):
    (path,) = folder.glob(pattern)
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(Error) as caught:
        read_corpus([folder])
    assert path.name in str(caught.value) or "_features.npz file) is missing" in str(caught.value)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (WEIGHTS[:2], "2 rows"),
        (WEIGHTS[:, :1], "1 columns"),
        (WEIGHTS * 2, "0 to 1"),
        (WEIGHTS * np.nan, "NaN"),
    ],
)
def test_a_wrong_matrix(folder, matrix, cause):
    features(folder, "LDA2", sparse.csr_matrix(matrix))
    with pytest.raises(Error, match=cause):
        read_corpus([folder])


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("coordinates", COORDINATES + "4\t1\t0\t0\t0\n", "metadata lacks"),
        ("coordinates", COORDINATES + "3\t1\t0\t\t0\n", "line 5: a peak has no y"),
        ("coordinates", COORDINATES.replace("\tx\t", "\tw\t"), "no column 'x'"),
        ("metadata", METADATA.replace("\n3\t", "\n2\t"), "2 has more than one row"),
    ],
)
def test_tables_that_do_not_fit(folder, kind, text, cause):
    table(folder, kind, text)
    with pytest.raises(Error, match=cause):
        read_corpus([folder])


def test_articles_are_never_counted_twice(folder, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    table(other, "metadata", METADATA)
    table(other, "coordinates", COORDINATES)
    with pytest.raises(Error, match="would count twice"):
        read_corpus([folder, other])
