"""A cached matrix of loadings gives the answer of the rows."""

import shutil

import pytest

import probdb
from probdb.arrays import memory
from probdb.engine.operators import products
from probdb.planner.optimize import products as planned_products
from probdb.store import cache
from probdb.store.topic_matrix import store_topic_matrices, topic_matrix
from tests.engine.test_speedups import REPORTS, assert_same

PROGRAMS = [
    f"{REPORTS} ans(t, r, PROB) :- TopicAssociation(t, s) // Reports(r, s) & SelectedStudy(s)",
    f"{REPORTS} ans(t, PROB, LRT) :- TopicAssociation(t, s) // Reports('left_insula', s) & SelectedStudy(s)",
    f"{REPORTS} ans(t, r, PROB) :- AboutTopic(t, s) // Reports(r, s) & SelectedStudy(s)",
]


def answers(folder):
    with probdb.connect(folder, resident=False) as db:
        return [*map(db.query, PROGRAMS), db.decode(region="amygdala")]


@pytest.fixture(scope="module")
def plain(demo_folder):
    return answers(demo_folder)


@pytest.fixture
def folder(demo_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHED_FROM_LOADINGS", 1)
    monkeypatch.setattr(planned_products, "LEAST_KEPT_ROWS", 1)
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        store_topic_matrices(db.store.snapshot())
    return tmp_path / "db"


@pytest.mark.parametrize("state", ["whole", "flipped", "cut", "outdated"])
def test_the_cached_matrix_gives_the_same_answers_and_an_unfit_one_is_built_again(
    folder, plain, monkeypatch, state
):
    read = []
    monkeypatch.setattr(products, "topic_matrix", lambda *args: read.append(topic_matrix(*args)) or read[-1])
    (file,) = folder.glob("cache/*/loadings-*")
    whole = file.read_bytes()
    middle = len(whole) // 2
    if state == "flipped":
        file.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    elif state == "cut":
        file.write_bytes(whole[:middle])
    elif state == "outdated":
        file.rename(file.with_name(file.name.replace("loadings-2", "loadings-1")))
    memory.forget()
    for one, other in zip(answers(folder), plain, strict=True):
        assert_same(one, other)
    assert read[0].is_mapped == (state == "whole") and read[-1].is_mapped
    assert list(folder.glob("cache/*/loadings-*")) == [file] and file.read_bytes() == whole


def test_a_matrix_that_cannot_be_cached_is_built_in_memory(folder, plain):
    shutil.rmtree(folder / "cache")
    (folder / "cache").touch()
    memory.forget()
    for one, other in zip(answers(folder), plain, strict=True):
        assert_same(one, other)


@pytest.mark.parametrize("draws", [{"subsamples": 12}, {"permutations": 19}])
def test_draws_weight_the_cached_matrix_as_they_do_the_rows(folder, demo_folder, draws, monkeypatch):
    text = (
        PROGRAMS[1]
        if "permutations" in draws
        else "ans(t, PROB) :- TopicAssociation(t, s) & SelectedStudy(s)"
    )
    with probdb.connect(folder) as cached, probdb.connect(demo_folder) as plain:
        found = cached.query(text, **draws)
        monkeypatch.undo()  # or the demo's loadings would be cached too
        assert_same(found, plain.query(text, **draws))


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
def test_a_load_leaves_only_the_matrices_of_the_present_loadings(folder):
    with probdb.connect(folder) as db:
        names = []
        for _ in range(2):
            db.load_terms(topics=2, replace=True)
            names.append({file.name for file in folder.glob("cache/*/loadings-*")})
            (next(folder.glob("cache/*")) / "loadings-1-old.arrow").touch()
        assert names[0] == names[1] == set(cache.topic_matrix_names(db.store.snapshot().manifest).values())
