import numpy as np
import pytest

from probdb.data_loaders.sources import read_corpus
from probdb.data_loaders.synthetic import Size, synthetic_corpus
from probdb.data_loaders.synthetic_anatomy import PLACES, THEMES
from probdb.data_loaders.synthetic_files import write_synthetic_corpus
from probdb.errors import Error
from tests.data_loaders.atlases.images import rows

SMALL = Size(studies=60, peaks=700, topics=20, terms=100)


def test_the_seed_decides_the_corpus():
    assert synthetic_corpus(SMALL, 1) == synthetic_corpus(SMALL, 1)
    assert synthetic_corpus(SMALL, 1).peaks != synthetic_corpus(SMALL, 2).peaks


@pytest.mark.parametrize("size", [Size(1, 1, 1, 1), Size(30, 31, 3, 5), SMALL])
def test_any_size_is_met_and_labelled_synthetic(size):
    corpus = synthetic_corpus(size)
    assert (corpus.peaks.num_rows, corpus.topics.num_rows) == (size.peaks, size.topics)
    assert rows(corpus.peaks, "study") == rows(corpus.studies, "study")
    assert len(rows(corpus.topic_loadings, "study", "topic")) == corpus.topic_loadings.num_rows
    assert len(rows(corpus.term_weights, "study", "term")) == corpus.term_weights.num_rows
    totals = corpus.topic_loadings.to_pandas().groupby("study", observed=True).prob.sum()
    np.testing.assert_allclose(totals, np.ones(size.studies))
    assert all(
        "synthetic" in study and "Synthetic" in title
        for study, title in rows(corpus.studies, "study", "title")
    )


def test_fewer_peaks_than_studies_are_refused():
    with pytest.raises(Error, match="a peak for each study"):
        Size(studies=10, peaks=9)


def test_a_tenth_has_the_same_topics():
    assert synthetic_corpus(Size(6, 70, 20, 100)).topics == synthetic_corpus(SMALL).topics


def test_each_theme_leads_at_its_own_places():
    corpus = synthetic_corpus()
    peaks, loadings = corpus.peaks.to_pandas(), corpus.topic_loadings.to_pandas()
    for topic, theme in THEMES.items():
        for place in theme.places:
            near = peaks.study[
                np.linalg.norm(peaks[["x", "y", "z"]].to_numpy() - PLACES[place].centre, axis=1) < 8
            ]
            reporting = loadings[loadings.study.isin(near)]
            assert reporting.groupby("topic", observed=True).prob.sum().idxmax() == topic


def test_the_folder_reads_back_as_the_same_corpus(tmp_path):
    write_synthetic_corpus(tmp_path, SMALL, seed=3)
    read, made = read_corpus([tmp_path]), synthetic_corpus(SMALL, seed=3)
    assert read.peaks.drop_columns("line") == made.peaks.drop_columns("line")
    assert read.topics == made.topics
    assert rows(read.studies, "study", "title", "year") == rows(made.studies, "study", "title", "year")
    for table in ("topic_loadings", "term_weights"):
        columns = getattr(made, table).column_names
        assert rows(getattr(read, table), *columns) == rows(getattr(made, table), *columns)
