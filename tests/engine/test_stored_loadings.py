"""A cached matrix of loadings gives the answer of the rows."""

import shutil

import pytest

import probdb
from probdb.arrays import memory
from probdb.engine.operators import products
from probdb.planner.optimize import products as planned_products
from probdb.store import cache
from probdb.store.topic_matrix import read_topic_matrix, store_topic_matrices
from tests.engine.test_speedups import REPORTS, assert_same

PROGRAMS = [
    f"{REPORTS} ans(t, r, PROB) :- TopicAssociation(t, s) // Reports(r, s) & SelectedStudy(s)",
    f"{REPORTS} ans(t, PROB, LRT) :- TopicAssociation(t, s) // Reports('left_insula', s) & SelectedStudy(s)",
    f"{REPORTS} ans(t, r, PROB) :- AboutTopic(t, s) // Reports(r, s) & SelectedStudy(s)",
]


def answers(folder):
    with probdb.connect(folder, resident=False) as db:
        return [*map(db.query, PROGRAMS), db.decode(region="amygdala")]


@pytest.fixture
def folder(demo_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHED_FROM_LOADINGS", 1)
    monkeypatch.setattr(planned_products, "LEAST_KEPT_ROWS", 1)
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        store_topic_matrices(db.store.snapshot())
    return tmp_path / "db"


def test_the_cached_matrix_gives_the_same_answers_and_a_damaged_one_is_not_read(
    folder, demo_folder, monkeypatch
):
    plain, read = answers(demo_folder), []

    def noted(*arguments):
        read.append(read_topic_matrix(*arguments))
        return read[-1]

    monkeypatch.setattr(products, "read_topic_matrix", noted)
    (file,) = folder.glob("cache/*/loadings-*")
    whole = file.read_bytes()
    middle = len(whole) // 2
    for content in (whole, whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], whole[:middle]):
        memory.forget()
        read.clear()
        file.unlink()
        file.write_bytes(content)
        for one, other in zip(answers(folder), plain, strict=True):
            assert_same(one, other)
        assert len(read) >= 2 and {matrix is not None for matrix in read} == {content == whole}


@pytest.mark.parametrize("draws", [{"subsamples": 12}, {"permutations": 19}])
def test_draws_weight_the_cached_matrix_as_they_do_the_rows(folder, demo_folder, draws):
    text = (
        PROGRAMS[1]
        if "permutations" in draws
        else "ans(t, PROB) :- TopicAssociation(t, s) & SelectedStudy(s)"
    )
    with probdb.connect(folder) as cached, probdb.connect(demo_folder) as plain:
        assert_same(cached.query(text, **draws), plain.query(text, **draws))


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_a_load_leaves_only_the_matrices_of_the_present_loadings(folder):
    with probdb.connect(folder) as db:
        names = []
        for _ in range(2):
            db.load_terms(topics=2, replace=True)
            names.append({file.name for file in folder.glob("cache/*/loadings-*")})
            (next(folder.glob("cache/*")) / "loadings-1-old.arrow").touch()
        assert names[0] == names[1] == set(cache.topic_matrix_names(db.store.snapshot().manifest).values())
