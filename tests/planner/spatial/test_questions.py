"""The benchmark's questions agree with their NumPy counterparts, and make no pairs, on synthetic data."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import probdb
from probdb.compilation import Question, checked_program, planned
from probdb.data_loaders.atlases.labels_table import Labels
from probdb.data_loaders.synthetic import Size, synthetic_corpus
from probdb.data_loaders.synthetic_anatomy import PLACES, synthetic_atlas
from probdb.loading.atlas import load_atlas
from probdb.loading.corpus import store_corpus
from probdb.planner.target import Target
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.planner.golden import check_golden

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
NAMES = sorted(path.stem for path in (BENCHMARKS / "questions").glob("*/*.dl"))
AS_FOR_A_CORPUS = Target(least_volume=0)
PARAMETERS = {
    "topic": "reading",
    "term": "pain",
    "other_term": "reward",
    "region": "left_fusiform",
    "scheme": "network",
    "network": "default",
}


@pytest.fixture(scope="module")
def questions():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield importlib.import_module("questions")


@pytest.fixture(scope="module")
def synthetic(questions, tmp_path_factory):
    """A database on a 4 mm grid, and its tables as arrays."""
    folder, fine = tmp_path_factory.mktemp("questions") / "synthetic", Grid.default()
    matrix = np.column_stack([4 * np.eye(3), np.add(fine.origin, (0, 2, 0))])
    mask = fine.world_view(fine.mask)[::2, 1::2, ::2]
    store = Store.create(folder, Grid(tuple(map(tuple, matrix.tolist())), mask.shape, lambda: mask))
    store_corpus(
        store, synthetic_corpus(Size(studies=150, peaks=2500, topics=12, terms=60), 0), name="synthetic"
    )
    networks = {"network": [place.network for place in PLACES.values()]}
    labels = Labels(names=list(PLACES), numberings=[list(range(1, len(PLACES) + 1))], networks=networks)
    load_atlas(store, synthetic_atlas(store.snapshot().grid), labels, "synthetic")
    with probdb.connect(folder) as db:
        questions.add_sample_sizes(db)
        yield db, questions.Arrays(folder)


@pytest.mark.parametrize("name", NAMES)
def test_question(name, questions, synthetic):
    db, data = synthetic
    asked = replace(questions.question(name, PARAMETERS), target=AS_FOR_A_CORPUS)
    assert not asked.makes_pairs(db)
    asked.check(db, data)


def test_golden_plans(questions, synthetic):
    plans = []
    with synthetic[0].session() as session:
        for asked in (questions.question(name, PARAMETERS) for name in NAMES):
            program = checked_program(session, Question(asked.text, asked.params))
            plans += [f"==== {asked.name} ====", *planned(session, program, AS_FOR_A_CORPUS).describe()]
    check_golden(Path(__file__).parents[1] / "plans" / "questions.txt", "\n\n".join(plans) + "\n")
