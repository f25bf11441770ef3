"""Estimates from sampled worlds."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import probdb
from probdb.cli import application
from tests.engine.lineage.coverage import coverage

pytestmark = pytest.mark.long

GRAPH = """
0.6 :: Link('a', 'b')  0.5 :: Link('b', 'c')  0.9 :: Link('c', 'a')  0.3 :: Link('a', 'c')
0.000000001 :: Link('c', 'd')  0.2 :: Link('b', 'a')
Reach(x, y) :- Link(x, y)
Reach(x, z) :- Reach(x, y) & Link(y, z)
"""
FROM_A = GRAPH + "ans(y, PROB) :- Reach('a', y)"


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as connection:
        yield connection


def frame(db, text, **options):
    found = db.query(text, **options).to_pandas()
    return found.sort_values(found.columns[0], ignore_index=True)


def test_intervals_cover_the_answers_of_random_programs():
    tallies = coverage(30, 1000, summed_every=10)
    assert len(tallies) == 2 and all(tally.holds for tally in tallies.values()), tallies


@pytest.mark.parametrize("worlds", [1, 63, 64, 1025])
def test_an_interval_is_binomial_in_the_number_of_worlds(db, worlds):
    for row in frame(db, FROM_A, worlds=worlds).itertuples():
        hits = round(row.prob * worlds)
        assert row.prob == hits / worlds
        assert (row.prob_low, row.prob_high) == pytest.approx(
            stats.binomtest(hits, worlds).proportion_ci(), abs=1e-9
        )


@pytest.mark.parametrize(
    "rules",
    [
        "ans(y) :- Reach('a', y)",
        "ans(y, p) :- PROB[Reach('a', y) // ~Reach('b', 'a')] = p",
        "ans(y, PROB_WITH_ZEROS) :- Reach('a', y) // ~Link('a', 'b')",
        "0.2 :~: Start('a')  0.7 :~: Start('b')  ans(y, PROB) :- Start(x) & Reach(x, y)",
        "Next(x; y) :~: uniform :- x in (1, 2, 3) & y in (1, 2, 3, 4)  At(1)  At(y) :- At(x) & Next(x, y)"
        " ans(y, PROB) :- At(y)",
        "P(y, PROB) :- Reach('a', y)  ans(y, p - q) :- P(y, p) & P('b', q)",
        "P(y, PROB) :- Reach('a', y)  C(y) :: p :- P(y, p)  ans(y, PROB) :- C(x) & Reach(x, y)",
        "Any(s) :~: uniform :- s in ('a', 'b', 'c')"
        " ans(y, PROB, COUNT_BOTH) :- Reach(s, y) & y != 'd' // s < 'c' & Any(s)",
    ],
)
def test_many_worlds_come_close_to_the_exact_answer(db, rules):
    exact, found = frame(db, GRAPH + rules), frame(db, GRAPH + rules, worlds=200_000)
    name = exact.columns[1]
    assert list(found.columns) == [*exact.columns, f"{name}_low", f"{name}_high"]
    width = found[f"{name}_high"] - found[f"{name}_low"]
    assert (width < 0.02).all() and (abs(found[name] - exact[name]) <= width).all()


def test_a_map_keeps_its_kernel_and_samples_its_condition(demo_folder):
    program = """
        Leads(t, u) :: 0.5 :- Topic(t) & Topic(u) & t < u & length(u) > 7
        About(t, s) :- TopicAssociation(t, s) & AboutTopic(t, s) & starts_with(t, 'f')
        About(u, s) :- About(t, s) & Leads(t, u)
        ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & z == 0
            // About(t, s) & t > 'l' & SelectedStudy(s)"""
    with probdb.connect(demo_folder) as db:
        exact = db.query(program).to_pandas()
        both = exact.merge(db.query(program, worlds=2000).to_pandas(), on=["x", "y", "z"])
    width = both.prob_high - both.prob_low
    assert len(both) == len(exact) > 100 and width.max() < 0.02
    assert (abs(both.prob_x - both.prob_y) <= width + 1e-12).all()


def test_the_result_says_what_is_an_estimate(db):
    result = db.query(FROM_A, worlds=500, seed=3)
    assert "Estimate: from 500 sampled worlds with seed 3" in repr(result)
    assert result.roles.interval("prob") == ["prob_low", "prob_high"]
    assert db.sql("FROM datalog($text, worlds := 500, seed := 3)", {"text": FROM_A}).notes() == result.notes()
    db.publish(FROM_A, "estimated", worlds=500)
    assert "500 sampled worlds" in db.store.snapshot().tables["estimated"].columns[1].description
    printed = CliRunner().invoke(application, ["run", ":memory:", "-", "--worlds", "500"], input=FROM_A)
    assert "prob_low" in printed.stdout and "500 sampled worlds" in printed.stderr


def test_a_safe_plan_stays_exact(db):
    result = db.query(GRAPH + "ans(PROB) :- Link('a', _)", worlds=10)
    assert [*result.to_pandas().iloc[0]] == pytest.approx([0.72] * 3) and not result.notes()


def test_the_seed_alone_fixes_the_worlds(db, monkeypatch):
    first = frame(db, FROM_A, worlds=5000)
    monkeypatch.setenv("PROBDB_THREADS", "1")
    assert first.equals(frame(db, FROM_A, worlds=5000, seed=0))
    assert not first.equals(frame(db, FROM_A, worlds=5000, seed=1))


def test_a_condition_that_no_world_meets_is_reported(db):
    with pytest.warns(probdb.ProbdbWarning, match="for 1 of its rows.*none of the 900 sampled worlds meets"):
        assert list(frame(db, GRAPH + "ans(y, PROB) :- Link('a', 'b') // Reach('a', y)", worlds=900).y) == [
            *"abc"
        ]
    with pytest.raises(probdb.Error, match=r"line 6.*none of the 900 sampled worlds meets"):
        db.query(GRAPH + "ans(PROB) :- Link('a', 'b') // Reach('a', 'd')", worlds=900)


RARE = GRAPH + "About(t, s) :- Reach('a', t) & AboutTopic('reading', s)\n"
AT_A_VOXEL = "VoxelReported(x, y, z, s) & x == -42 & y == -56 & z == -16"


@pytest.mark.parametrize(
    ("rules", "effect"),
    [
        (
            f"ans(t, x, y, z, PROB) :- {AT_A_VOXEL} // About(t, s) & SelectedStudy(s)",
            "1 of the result's 4 rows",
        ),
        (
            f"ans(x, y, z, PROB) :- {AT_A_VOXEL} // About('d', s) & SelectedStudy(s)",
            "1 of the result's 1 rows",
        ),
        (
            "ans(t, PROB, LRT) :- About(t, s) // AboutTopic('faces', s) & SelectedStudy(s)",
            "1 of the result's 4",
        ),
        (
            "T(t, PROB, LRT) :- AboutTopic('faces', s) // About(t, s) & SelectedStudy(s)"
            " ans(count(t)) :- T(t, _, _)",
            "the result lacks",
        ),
    ],
)
def test_maps_and_tests_report_what_no_world_meets(demo_folder, rules, effect):
    with (
        probdb.connect(demo_folder) as db,
        pytest.warns(probdb.ProbdbWarning, match=f"line 7: none of the 900 sampled worlds .* so {effect}"),
    ):
        db.query(RARE + rules, worlds=900)


@pytest.mark.filterwarnings("error::probdb.ProbdbWarning")
def test_a_rare_part_that_changes_nothing_is_not_reported(demo_folder):
    rules = "ans(PROB, LRT) :- AboutTopic('faces', s) // Either(s) & SelectedStudy(s)"
    rules += " Either(s) :- About('b', s) | Reach('a', 'd') & AboutTopic('pain', s)"
    with probdb.connect(demo_folder) as db:
        assert len(db.query(RARE + rules, worlds=900)) == 1


def test_a_bound_at_which_a_filter_drops_the_row_is_null(db):
    least = frame(db, FROM_A, worlds=1000).prob[1]
    rules = "ans(y, p) :- PROB[Reach('a', y)] = p & p >= $least & y == 'b'"
    row = frame(db, GRAPH + rules, params={"least": least}, worlds=1000).iloc[0]
    assert np.isnan(row.p_low) and row.p_high > row.p == least


def test_a_refusal_offers_worlds(db, monkeypatch):
    monkeypatch.setenv("PROBDB_MAX_CIRCUIT", "100")
    db.add_table(
        "E", [(a, b, 0.2) for a in range(7) for b in range(7)], columns=["a", "b", "p"], probability="p"
    )
    program = "R(y) :- E(0, y)  R(z) :- R(y) & E(y, z)  ans(PROB) :- R(6)"
    with pytest.raises(probdb.LimitError, match="--worlds"):
        db.query(program)
    assert len(db.query(program, worlds=100)) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"worlds": 0},
        {"worlds": 2.5},
        {"worlds": 10**9},
        {"worlds": 9, "seed": -1},
        {"worlds": 9, "subsamples": 9},
    ],
)
def test_bad_options_are_refused(db, options):
    with pytest.raises(probdb.Error, match=r"worlds|seed"):
        db.query(FROM_A, **options)
