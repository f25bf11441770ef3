import json
import math

import pytest

import probdb
from probdb.errors import Error, ProbdbWarning
from tests.data_loaders.writing import rows, write

TEXTS = ["Theory of mind in <i>children</i>.", "Theory-of-mind stories, children", "Heat pain", "Pain; heat"]


@pytest.fixture
def db(tmp_path):
    """Four synthetic papers without titles. The first has two experiments."""
    names = ["Ito, 2010: a", "Ito, 2010: b", "Li 2011", "Roy 2012", "Sen 2013"]
    text = "// Reference=MNI\n" + "".join(f"// {name}\n// Subjects=9\n1 2 3\n" for name in names)
    db = probdb.connect(None)
    db.load_corpus(write(tmp_path, "foci.txt", text))
    return db


@pytest.fixture
def abstracts(tmp_path):
    papers = ["ITO 2010", "Li, 2011", "Roy 2012", "Sen 2013"]
    lines = [f'{row},"{text}","{paper}"' for row, (paper, text) in enumerate(zip(papers, TEXTS, strict=True))]
    return write(tmp_path, "abstracts.csv", "\n".join(["Our papers", "", "No,Abstract,Source", *lines]))


def answer(db, program):
    return rows(db.query(program).to_arrow())


def test_terms_are_tf_idf_of_words_and_pairs(db, abstracts):
    assert "5 studies had an abstract, and 0 had only a title" in str(db.load_terms(abstracts))
    terms = {"theory", "mind", "theory mind", "children", "heat", "pain"}
    assert set(answer(db, "ans(t) :- TermAssociation(t, s)")) == {(term,) for term in terms}
    assert len(answer(db, "ans(s) :- TermAssociation('theory mind', s)")) == 3
    assert answer(db, "ans(w) :- TermWeight('pain', 'Roy 2012', w)") == [(pytest.approx(math.sqrt(0.5)),)]


def test_topics_tell_the_themes_apart(db, abstracts):
    db.load_terms(abstracts, topics=2)
    loadings = {study: (topic, p) for topic, study, p in answer(db, "ans(t, s, w) :- TopicLoading(t, s, w)")}
    assert "pain" in loadings["Sen 2013"][0] and "mind" in loadings["Ito, 2010: b"][0]
    assert [p for _, p in loadings.values()] == pytest.approx([1] * 5)
    with pytest.raises(Error, match="--replace"):
        db.load_terms(abstracts)
    db.load_terms(abstracts, topics=2, replace=True)
    assert len(answer(db, "ans(t, s, w) :- TopicLoading(t, s, w)")) == 5


def test_a_second_vocabulary_or_model_can_be_dropped_again(db, abstracts):
    db.load_terms(abstracts, topics=2)
    assert "terms = 'more', topics = 'more-2'" in str(db.load_terms(abstracts, topics=2, name="more"))
    db.publish(".use(topics = 'more-2')\nans(t) :- Topic(t)", "listed", live=True)
    with pytest.raises(Error, match="'listed' reads the topic model 'more-2'"):
        db.drop("more-2")
    db.drop("listed", "more", "more-2")
    assert len(answer(db, "ans(t, s) :- Topic(t) & TermAssociation('pain', s)")) == 4
    assert answer(db, "ans(name) :- sources(kind: 'terms', name: name)") == [("text",)]


def test_studies_without_terms_are_recorded_until_they_have_some(db, abstracts, tmp_path):
    unscored = "ans(source, s) :- Unscored(source, s)"
    db.load_terms(abstracts, topics=2)
    assert answer(db, unscored) == []
    later = write(tmp_path, "later.txt", "// Reference=MNI\n// Wu 2014\n// Subjects=9\n1 2 3\n")
    with pytest.warns(ProbdbWarning, match="text-2 does not cover 1 study; text does not cover 1 study"):
        db.load_corpus(later, append=True)
    assert sorted(answer(db, unscored)) == [("text", "Wu 2014"), ("text-2", "Wu 2014")]
    with pytest.warns(ProbdbWarning, match="No text for 1 study|more does not cover 1 study"):
        db.load_terms(abstracts, name="more")
    db.load_terms(write(tmp_path, "all.csv", abstracts.read_text() + "\n4,Pain,Wu 2014"), replace=True)
    assert sorted(answer(db, unscored)) == [("more", "Wu 2014"), ("text-2", "Wu 2014")]
    db.drop("text-2")
    assert answer(db, unscored) == [("more", "Wu 2014")]
    db.load_corpus(later, replace=True)
    assert answer(db, unscored) == []


def test_what_cannot_give_terms_changes_nothing(db, abstracts, tmp_path):
    before = db.store.snapshot().version
    cases = {
        "title or an abstract": {},
        "fewer --topics": {"abstracts": abstracts, "topics": 9},
        "whole number of at least 2": {"topics": 0},
        "pass the limit of 1,000": {"topics": 1001},
        "no column of abstracts": {"abstracts": write(tmp_path, "a.csv", "study,age\nLi 2011,3\n")},
        "no column names a study": {"abstracts": write(tmp_path, "b.csv", "study,abstract\nX,pain\n")},
        "no word is in": {"abstracts": write(tmp_path, "c.csv", "study,abstract\nLi 2011,pain\n")},
    }
    for cause, options in cases.items():
        with pytest.raises(Error, match=cause):
            db.load_terms(**options)
    assert db.store.snapshot().version == before


def test_rows_and_studies_that_find_no_partner_are_reported(db, tmp_path):
    table = write(tmp_path, "a.csv", "study,title\nLi 2011,pain\nRoy 2012,hot pain\nX 2020,pain\n")
    with pytest.warns(ProbdbWarning) as caught:
        db.load_terms(table)
    assert "line 4" in str(caught[0].message) and "No text for 3 studies" in str(caught[1].message)


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
@pytest.mark.parametrize("source", ["pubget", "set.json"])
def test_a_corpus_brings_its_own_abstracts(tmp_path, source):
    write(tmp_path, "pubget/coordinates.csv", "pmcid,x,y,z\n1,1,2,3\n2,1,2,3\n")
    write(tmp_path, "pubget/metadata.csv", "pmcid,title\n1,Faces\n2,Pain\n")
    write(tmp_path, "pubget/coordinate_space.csv", "pmcid,coordinate_space\n1,MNI\n2,MNI\n")
    write(tmp_path, "pubget/text.csv", 'pmcid,abstract,body\n3,Other,\n2,,faces\n1,"Faces in\npain",\n')
    analyses = [{"id": "a", "points": [{"coordinates": [1, 2, 3], "space": "MNI"}]}]
    papers = [{"name": "Faces", "description": "Faces in pain"}, {"name": "Pain"}]
    write(tmp_path, "set.json", json.dumps({"studies": [paper | {"analyses": analyses} for paper in papers]}))
    db = probdb.connect(None)
    db.load_corpus(tmp_path / source)
    assert "1 study had an abstract, and 1 had only a title" in str(db.load_terms())
    assert answer(db, "ans(t, count(s)) :- TermAssociation(t, s)") == [("pain", 2)]
