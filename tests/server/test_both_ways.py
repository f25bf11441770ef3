"""One suite for a local database and for the same one over HTTP."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import probdb
from probdb.cli import application
from probdb.language import Untyped
from tests.server.running import MAP, TOPICS

pytestmark = pytest.mark.long


@pytest.fixture(params=["local", "remote"])
def db(request, demo_folder, served):
    with probdb.connect(demo_folder if request.param == "local" else served.address) as database:
        yield database


@pytest.fixture
def pair(demo_folder, served):
    with probdb.connect(demo_folder) as local, probdb.connect(served.address) as remote:
        yield local, remote


def rows(result):
    return sorted(tuple(row.values()) for row in result.to_arrow().to_pylist())


def test_marginals(db):
    result = db.query("0.5 :: F('a')  0.25 :: F('b')  ans(x) :- F(x)")
    assert type(result) is probdb.Result and result.probabilistic
    assert rows(result) == [("a", 0.5), ("b", 0.25)]
    assert result.to_arrow().schema.metadata is None


def test_an_empty_result_has_its_columns(db):
    result = db.query("ans(s) :- Study(s) & 1 > 2")
    assert (len(result), result.columns, result.probabilistic) == (0, ["s"], False)


@pytest.mark.parametrize(
    "value", [1, 1.0, True, "1", "it's “é” 🧠", -(2**63), math.inf, np.int64(3), np.float32(0.5)], ids=repr
)
def test_a_parameter_keeps_its_type(db, value):
    [(found,)] = rows(db.query("ans(v) :- v == $v", {"v": value}))
    expected = value.item() if isinstance(value, np.generic) else value
    assert (found, type(found)) == (expected, type(expected))


def test_untyped_text_takes_the_type_that_is_needed(db):
    assert rows(db.query("ans(v) :- v == $v + 1", {"v": Untyped("2")})) == [(3,)]


def test_evidence_finds_the_planted_topic(db):
    best = db.query(TOPICS, evidence=True).to_pandas().iloc[0]
    assert (best["t"], best["grade"]) == ("reading", "decisive")


def test_an_error_has_its_place(db):
    with pytest.raises(probdb.Error) as caught:
        db.query("A(1)\nans(s) :- Studdy(s)", file="mine.dl")
    error = caught.value
    assert (error.file, error.line, error.column) == ("mine.dl", 2, 11)
    assert error.source_line == "ans(s) :- Studdy(s)" and "'Study'" in error.hint


def test_a_limit_is_a_limit_error(db):
    with pytest.raises(probdb.LimitError):
        db.query(f"ans(v) :- v == {'(' * 500}1{')' * 500}")


def test_a_warning_comes_every_time(db):
    for _ in range(2):
        with pytest.warns(probdb.ProbdbWarning, match="Did you mean 'reading'"):
            db.query("ans(s) :- TopicLoading('raeding', s, _)")


def test_sql_with_parameters_and_datalog(db):
    assert rows(db.sql("SELECT count(*) > $least FROM studies", {"least": 1499})) == [(True,)]
    assert rows(db.sql("SELECT ? + 1", [1])) == [(2,)]
    assert rows(db.sql("FROM datalog('0.5 :: ans(1)  0.1 :: ans(2)') WHERE prob > 0.2")) == [(1, 0.5)]


def test_own_tables(db, tmp_path):
    (tmp_path / "picks.csv").write_text("name,w\na,0.25\nb,0.5\n")
    db.add_table("Coin", pd.DataFrame({"name": ["a", "b"], "p": [0.5, 0.5]}), probability="p")
    db.add_table("Pick", tmp_path / "picks.csv", choice="w")
    assert rows(db.query("ans(PROB) :- Coin(n) & Pick(n)")) == [(0.375,)]
    db.add_table("Coin", [("b", 1.0)], "p", columns=["name", "p"])
    assert rows(db.query("ans(PROB) :- Coin(n) & Pick(n)")) == [(0.5,)]
    assert rows(db.sql("FROM Coin")) == [("b", 1.0)]


def test_lineage_is_counted(db):
    program = """0.5 :: E(1, 2)  0.5 :: E(2, 3)  0.5 :: E(1, 3)  0.5 :: E(3, 1)
        R(x, y) :- E(x, y)  R(x, z) :- R(x, y) & E(y, z)  ans(PROB) :- R(1, 3)"""
    assert rows(db.query(program)) == [(pytest.approx(0.625),)]


def test_a_closed_database_says_so(db):
    db.close()
    with pytest.raises(probdb.Error, match="closed"):
        db.query("ans(1)")


@pytest.mark.parametrize(
    "program",
    [MAP, "ans(r, count(x, y, z)) :- RegionVoxel(r, x, y, z) & Topic($topic)"],
    ids=["voxels", "regions"],
)
def test_images_are_the_same_even_after_closing(pair, program):
    results = [db.query(program, {"topic": "faces"}) for db in pair]
    for db in pair:
        db.close()
    local, remote = (result.to_nifti() for result in results)
    assert results[0].provenance == results[1].provenance
    assert results[0].to_arrow().schema == results[1].to_arrow().schema
    assert np.array_equal(local.affine, remote.affine) and local.get_fdata().any()
    np.testing.assert_allclose(remote.get_fdata(), local.get_fdata(), rtol=1e-12)


def test_subsamples_are_the_same(pair):
    local, remote = (db.query(TOPICS, subsamples=16, fraction=0.5, seed=3).to_pandas() for db in pair)
    assert "prob_low" in local
    pd.testing.assert_frame_equal(local, remote)


def test_permutations_are_the_same(pair):
    local, remote = (db.map("words", permutations=19, cluster_p=0.01, seed=3) for db in pair)
    assert local.notes() == remote.notes() and "permuted conditions" in remote.notes()[-1]
    pd.testing.assert_frame_equal(local.clusters.to_pandas(), remote.clusters.to_pandas())


def test_sampled_worlds_are_the_same(pair):
    program = "0.5 :: E(1, 2)  0.5 :: E(2, 3)  R(1)  R(y) :- R(x) & E(x, y)  ans(y, PROB) :- R(y)"
    local, remote = (db.query(program, worlds=100, seed=3) for db in pair)
    assert "prob_low" in local.columns and local.notes() == remote.notes() != []
    pd.testing.assert_frame_equal(local.to_pandas(), remote.to_pandas())


def seed_mask(db):
    grid = db.space.grid()
    return grid.image(np.linalg.norm(grid.coordinates() - (-44, -56, -14), axis=1) < 8)


EVERYDAY = {
    "map": lambda db: db.map("words", alpha=0.01).clusters,
    "coactivation": lambda db: db.coactivation((-44, -56, -14), strata=False).clusters,
    "decode": lambda db: db.decode(mask=seed_mask(db)),
    "versus": lambda db: db.decode((-44, -56, -14), versus="left_amygdala"),
    "image": lambda db: db.add_image("Blob", seed_mask(db)) or db.query("ans(sum(v)) :- Blob(x, y, z, v)"),
    "search": lambda db: db.search("read"),
    "comparison": lambda db: db.decode(region="left_insula", versus=(-44, -56, -14), permutations=20),
    "studies": lambda db: db.studies(
        db.query(TOPICS.replace("-42", "$x"), {"x": Untyped("-42")}), {"t": "pain"}
    ),
    "studies of a mask": lambda db: db.studies(db.decode(mask=seed_mask(db))),
}


@pytest.mark.parametrize("question", EVERYDAY.values(), ids=list(EVERYDAY))
def test_the_everyday_questions_have_the_same_answers(pair, question):
    local, remote = map(question, pair)
    made = dict(local.provenance)
    if "largest_beyond_seed" in made:  # the last bit of a sum depends on the order of DuckDB's threads
        made["largest_beyond_seed"] = pytest.approx(made["largest_beyond_seed"])
    assert len(local) and made == remote.provenance
    pd.testing.assert_frame_equal(local.to_pandas(), remote.to_pandas())


def test_an_image_is_decoded_alike_from_a_file_and_from_memory(pair, tmp_path):
    (image := seed_mask(pair[0])).to_filename(path := tmp_path / "seed.nii")
    local, remote = (db.decode(image=path, source="synthetic-topics") for db in pair)
    assert type(local) is type(remote) and local.provenance == remote.provenance
    for result in (remote, pair[1].decode(image=image, source="synthetic-topics")):
        pd.testing.assert_frame_equal(local.to_pandas(), result.to_pandas())


ACTIONS = {
    "unknown source": lambda db: db.decode((0, 0, 0), source="none"),
    "unknown topic number": lambda db: db.map(99, min_studies=2.5),
    "explain": lambda db: db.explain(TOPICS, evidence=True),
    "explain as SQL": lambda db: db.explain(TOPICS, sql=True),
    "info": lambda db: db.info(),
    "another relation": lambda db: rows(db.query("A(1) ans(2)", relation="A", pure_sql=True)),
    "syntax": lambda db: db.query("ans(x) :- "),
    "missing parameter": lambda db: db.query(MAP),
    "list as a parameter": lambda db: db.query(MAP, {"topic": ["a"]}),
    "NaN as a parameter": lambda db: repr(rows(db.query("ans(v) :- v == $v + 1", {"v": math.nan}))),
    "bad probability": lambda db: db.query("A(2.0)\nans(p) :: p :- A(p)"),
    "warning before an error": lambda db: db.query("ans(w) :: w :- ~Topic('x') & w == 2.0"),
    "SQL error": lambda db: db.sql("SELECT 1,\n  yeer FROM studies"),
    "bad weight": lambda db: db.add_table("T", {"a": [1], "p": [2.0]}, probability="p"),
    "repeated row": lambda db: db.add_table("T", {"a": [1, 1], "p": [0.5, 0.5]}, probability="p"),
    "standard name": lambda db: db.add_table("Peaks", [1]),
    "names that clash": lambda db: (db.add_table("T", [1]), db.add_table("t", [1])),
    "no table": lambda db: db.add_table("T", 7),
}


@pytest.mark.parametrize("action", ACTIONS.values(), ids=list(ACTIONS))
def test_the_same_words_come_back(pair, action):
    def outcome(db):
        with warnings.catch_warnings(record=True, action="always", category=probdb.ProbdbWarning) as caught:
            try:
                answer = action(db)
            except probdb.Error as error:
                answer = type(error), str(error)
        return answer, [str(warning.message) for warning in caught]

    local, remote = map(outcome, pair)
    assert local == remote and local != (None, [])


def test_roles_are_the_same(pair):
    program = "ans(a, b, c, r, count(s)) :- PeakReported(a, b, c, s) & RegionVoxel(r, a, b, c)"
    local, remote = (db.query(program) for db in pair)
    assert local.to_arrow().schema.equals(remote.to_arrow().schema, check_metadata=True)
    assert remote.roles.coordinates() == ["a", "b", "c"]


def test_every_option_reaches_every_interface(db):
    program = "R(t, PROB) :- TopicAssociation(t, s) & SelectedStudy(s) & t != $seed"
    direct = db.query(program, {"seed": "pain"}, relation="R", subsamples=4, seed=3)
    options = "relation := 'R', subsamples := 4, seed := 3, \"$seed\" := 'pain'"
    inside = db.sql(f"FROM datalog($${program}$$, {options})")
    pd.testing.assert_frame_equal(direct.to_pandas(), inside.to_pandas())
    assert len(db.sql(f"FROM datalog($${program}$$, relation := 'R', seed := 'pain')")) == len(direct)
    with pytest.raises(probdb.Error, match="Did you mean 'subsamples'"):
        db.query(program, subsample=4)


def test_a_command_lists_the_same_studies(demo_folder, served):
    local, remote = (
        CliRunner().invoke(application, ["decode", str(where), "--at=-42,-56,-16", "--studies=words"]).stdout
        for where in (demo_folder, served.address)
    )
    assert "Synthetic study" in local and local == remote
