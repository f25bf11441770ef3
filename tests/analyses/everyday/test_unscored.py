"""Studies that came without terms and topics change no answer about those. The data is synthetic."""

import shutil

import numpy as np
import pandas as pd
import pytest

import probdb
from probdb.errors import Error
from tests.data_loaders.writing import write

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* does not cover|No text for|Outside the mask|.* is taken as the"
)
SEED = (-42, -56, -16)


@pytest.fixture(scope="module")
def foci(tmp_path_factory):
    """Many studies that all report the seed."""
    blocks = (f"// Extra{n} 2020\n// Subjects=9\n-42 -56 -16\n{n % 40} 0 0\n90 90 90\n\n" for n in range(300))
    return write(tmp_path_factory.mktemp("extra"), "extra.txt", "// Reference=MNI\n" + "".join(blocks))


@pytest.fixture(scope="module", params=["after", "before", "together"])
def mixed(request, folder, foci, tmp_path_factory):
    corpus = folder.parent / "corpus"
    with probdb.connect(shutil.copytree(folder, tmp_path_factory.mktemp("mixed") / "db")) as db:
        if request.param == "together":
            db.load_corpus(foci, corpus, replace=True)
        else:
            first, second = (corpus, foci) if request.param == "after" else (foci, corpus)
            db.load_corpus(first, replace=True)
            db.load_corpus(second, append=True)
        yield db


def assert_same(found, expected):
    keys = [name for name in ("x", "y", "z", "kind", "name") if name in expected.columns]
    pd.testing.assert_frame_equal(
        *(result.to_pandas().sort_values(keys, ignore_index=True) for result in (found, expected)), atol=1e-6
    )


def test_maps_and_decodings_are_those_without_them(db, mixed):
    topic = db.query("ans(min(t)) :- Topic(t)").to_arrow()[0][0].as_py()
    for ask in (
        lambda each: each.map("words"),
        lambda each: each.map(topic),
        lambda each: each.decode(SEED),
        lambda each: each.decode(SEED, versus=(42, -56, -16)),
        lambda each: each.coactivation(SEED, versus={"name": "words"}),
    ):
        found, expected = ask(mixed), ask(db)
        assert_same(found, expected)
        assert found.provenance["question"].startswith(
            f"{expected.provenance['question']}, among the studies"
        )
        assert "were left out" in found.provenance["design"]


def test_an_image_is_decoded_as_without_them(db, mixed, tmp_path):
    db.map("words").save(image := tmp_path / "words.nii.gz")
    assert_same(mixed.decode(image=image), db.decode(image=image))


def test_a_question_without_terms_counts_them(db, mixed):
    first, second = (each.coactivation(SEED).to_arrow()["count_given"][0].as_py() for each in (db, mixed))
    assert second == first + 300


def test_a_seed_that_only_they_report_is_explained(mixed):
    with pytest.raises(Error, match=r"no study has a peak within .*, among the studies covered by synthetic"):
        mixed.decode((90, 90, 90))


def test_a_table_named_like_the_relation_changes_nothing(db, mixed):
    with probdb.connect(mixed.store.snapshot().root) as own:
        own.add_table("Unscored", {"study": ["a"]})
        assert_same(own.decode(SEED), db.decode(SEED))


def test_sources_with_no_study_in_common_are_decoded_apart(folder, foci, tmp_path):
    texts = "".join(f"Extra{n} 2020,{('pain', 'thirst')[n % 2]} {n}\n" for n in range(300))
    with probdb.connect(shutil.copytree(folder, tmp_path / "db")) as db:
        db.load_corpus(foci, replace=True)
        db.load_terms(write(tmp_path, "abstracts.csv", f"study,abstract\n{texts}"))
        db.load_corpus(folder.parent / "corpus", append=True)
        with pytest.raises(Error, match="no study is covered by all of"):
            db.decode(SEED)
        tested = db.decode((0, 0, 0), source="text", negative=True).to_arrow()
        assert set(tested["count_event"].to_pylist()) == {150}
        grid = db.space.grid()
        found = probdb.ale(
            foci, mask=grid.image(np.ones(len(grid.coordinates()))), permutations=20, decode=db
        ).table("decoding")
        assert "words" in set(found["name"])
        with pytest.raises(Error, match="can't share a name"):
            db.load_terms(name="synthetic-topics", replace=True)
